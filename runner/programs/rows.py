"""Tells the rows of a CSV table from the remarks that a program prints between them.

A line is a row if it has two marks of one. A row that cannot be read fails the case.
"""

import re
from dataclasses import dataclass

from runner.programs.numbers import is_number

ROW_MARKS = 2
# How log messages and shell commands begin: [info], WARNING:, host:12:12, a date, $, NAME=value.
is_message = re.compile(
    r"\s*+(?:\[[^\]]*+\]:? |[^,;\t\"]*?:\s|[^\s:]++:\d++:\d++ |\d{4}-\d\d-\d\d[ T][\d:.,Z]++ |[$+] "
    r"|(?:export )?[A-Z]\w*_\w*+=)"
).match
_FAILURE = re.compile(
    r"error|fail|exception|fault\b(?<!default)|crash|abort|killed|\boom\b|out.of.memory|time[d ]*out|skipped"
    r"|unsupported|unavailable|invalid|illegal|mismatch|incorrect|\bwrong\b|cannot|\b(?:could|did) not"
    r"|\bnot (?:supported|available|implemented|run|enough)|^(?:n/?a|none|null|err|-+)$",
    re.IGNORECASE,
)
# "0 errors" and "max error 1e-7" report no failure.
_NO_FAILURE = re.compile(
    r"\b(?:0|no|without|max\w*|rel\w*|abs\w*|mean)\W+(?:err|fail|mism|skip)|[\s:=](?:0\b|\d+[.e]-?\d)",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]|\{[^{}]*+\}")


def reports_failure(cell: str) -> bool:
    return bool(_FAILURE.search(cell)) and not _NO_FAILURE.search(cell)


def is_spaced(line: str, delimiter: str) -> bool:
    """Returns whether a space follows every delimiter, as in a sentence."""
    return line.count(delimiter) == line.count(f"{delimiter} ")


@dataclass(frozen=True)
class Layout:
    """How a table's rows are printed."""

    delimiter: str
    width: int
    spaced: bool


def marks_of_a_row(line: str, cells: list[str], layout: Layout) -> int:
    """Counts the ways in which a line that holds the delimiter looks like a row.

    These are the table's width, no space after a delimiter, one word in the first cell, and each number
    in a later cell. A report of a failure counts twice.
    """
    if line.lstrip().startswith("# "):
        return 0
    fits = len(cells) == layout.width
    if (masked := _BRACKETS.sub("()", line.lstrip())) != line:  # "grid (8,1,1)" is one cell
        line = masked
        cells = [cell.strip() for cell in line.split(layout.delimiter)]
    spaced = is_spaced(line, layout.delimiter)
    numbers = len(list(filter(is_number, cells[1:])))
    failed = any(map(reports_failure, cells[1:]))
    if is_message(line):
        figures = failed or (fits and (numbers or is_number(cells[0])))
        return ROW_MARKS if figures and (not spaced or (fits and layout.spaced)) else 0
    if len(cells) == 1:
        return int(fits)
    # Any sentence with one comma has the width of a table with two columns.
    fits = fits and (layout.width > 2 or layout.spaced or not spaced)
    return fits + (not spaced) + (" " not in cells[0]) + numbers + 2 * failed
