"""Draws a table as text that fits a given width."""

import os
import shutil
import sys
import textwrap
from dataclasses import replace

from prettytable import PrettyTable, TableStyle

from runner.exports.table import Table
from runner.exports.text import printable

_MAX_WORDS_WIDTH = 80  # of a column of words; longer text wraps
_MIN_WORDS_WIDTH = 24
_BORDER_WIDTH = 3  # that each column adds


def terminal_width() -> int | None:
    """Returns the terminal's columns, or None if the output goes elsewhere and COLUMNS is not set."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else None


def draw(table: Table, width: int | None = None) -> str:
    """Draws a table. One that is too wide loses what its rows share, then wraps, then becomes a list."""
    rows = [[printable(cell) for cell in row] for row in table.rows]
    table = replace(table, headings=list(map(printable, table.headings)), rows=rows)
    if width and _total(_widths(table)) > width:
        table = _without_shared_text(table)
    widths = _widths(table, width)
    body = _listed(table, width) if width and _total(widths) > width else _boxed(table, widths)
    above, below = (
        [printable(line) for line in lines if line]
        for lines in ((table.title, table.caption), table.footnotes)
    )
    return "\n".join([*above, body, *below, ""])


def _total(widths: list[int]) -> int:
    return sum(widths) + _BORDER_WIDTH * len(widths) + 1


def _widths(table: Table, most: int | None = None) -> list[int]:
    """Returns each column's width. To fit `most`, the widest columns of words are narrowed."""
    widths = [max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True)]
    # An id stays whole, to be copied.
    wrapping = [index for index in table.words if table.headings[index] != "case"]
    for limit in range(_MAX_WORDS_WIDTH, _MIN_WORDS_WIDTH - 1, -1):
        for index in wrapping:
            widths[index] = max(min(widths[index], limit), len(table.headings[index]))
        if not most or _total(widths) <= most:
            break
    return widths


def _without_shared_text(table: Table) -> Table:
    """Moves each column of words that is the same in every row into the caption."""
    columns = list(zip(*table.rows, strict=True))
    shared = [index for index in sorted(table.words) if len(table.rows) > 1 and len(set(columns[index])) == 1]
    if not shared or len(shared) == len(table.headings):
        return table
    kept = [index for index in range(len(table.headings)) if index not in shared]
    told = "; ".join(f"{table.headings[index]}: {columns[index][0]}" for index in shared)
    return replace(
        table,
        headings=[table.headings[index] for index in kept],
        rows=[[row[index] for index in kept] for row in table.rows],
        words=frozenset(place for place, index in enumerate(kept) if index in table.words),
        caption=" ".join(filter(None, (table.caption, told))),
    )


def _boxed(table: Table, widths: list[int]) -> str:
    headings: list[str] = []
    for heading in table.headings:
        while heading in headings:  # PrettyTable wants them distinct
            heading += " "
        headings.append(heading)
    drawn = PrettyTable(headings, align="r")
    drawn.set_style(TableStyle.SINGLE_BORDER)
    for index in table.words:
        drawn.align[headings[index]] = "l"
        if table.headings[index] != "case":
            drawn.max_width[headings[index]] = widths[index]
    drawn.add_rows([list(row) for row in table.rows])
    return drawn.get_string()


def _listed(table: Table, width: int) -> str:
    """Writes each row as a paragraph of `heading: cell`."""
    pairs = (zip(table.headings, row, strict=True) for row in table.rows)
    texts = ("; ".join(f"{heading}: {cell}" for heading, cell in row if cell) for row in pairs)
    return "\n".join(
        textwrap.fill(text, width, subsequent_indent="    ", break_on_hyphens=False) for text in texts
    )
