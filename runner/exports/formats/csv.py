"""One row for each metric."""

import csv
import io
from functools import lru_cache
from typing import Any

from runner.exports.rows import COLUMNS, rows
from runner.exports.text import printable
from runner.model import Run
from runner.plan.ids import format_value


@lru_cache(maxsize=4096)
def _text(value: str) -> str:
    """Returns a cell's text, with an apostrophe first if a spreadsheet would run it as a formula."""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    return _text(value if isinstance(value, str) else format_value(value))


def render(run: Run) -> str:
    table = list(rows(run))
    columns = [*COLUMNS, *sorted(set().union(*table).difference(COLUMNS))]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_text, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in table)
    return text.getvalue()
