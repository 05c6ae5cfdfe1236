"""Tells the rows of a CSV table from the remarks that a program prints between them.

A line is a row if it has two marks of one. A row that cannot be read fails the case.
"""

import csv
import re
from dataclasses import dataclass

from runner.programs.numbers import is_number

ROW_MARKS = 2
# How log messages and shell commands begin: [info], WARNING:, host:12:12, a date, $, NAME=value.
is_message = re.compile(
    r"\s*+(?:\[[^\]]*+\]:? |[^\s:]++:\d++:\d++ |(?:[^,;\t\":]*+:)+?\s|\d{4}-\d\d-\d\d[ T][\d:.,Z]++ |[$+] "
    r"|(?:export )?[A-Z]\w*_\w*+=)"
).match
_FAILURE = re.compile(
    r"error|fail|exception|fault\b(?<!default)|crash|abort|killed|oom\b(?<!\woom)|out.of.memory|time[d ]*out"
    r"|skipped|unsupported|unavailable|invalid|illegal|mismatch|incorrect|wrong\b|cannot|could not|did not"
    r"|not (?:supported|available|implemented|run|enough)"
)
_NO_VALUE = frozenset(("n/a", "na", "none", "null", "err", "-", "--"))
# "0 errors" and "max error 1e-7" report no failure.
_NO_FAILURE = re.compile(
    r"\b(?:0|no|without|max\w*|rel\w*|abs\w*|mean)\W+(?:err|fail|mism|skip)|[\s:=](?:0\b|\d+[.e]-?\d)",
)
_has_bracket = re.compile(r"[(\[{]").search
_BRACKETS = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]|\{[^{}]*+\}")


def cells_of(line: str, delimiter: str, width: int = 0) -> list[str]:
    """Splits a line. Given a table's `width`, it drops empty cells beyond that."""
    cells = line.split(delimiter)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    cells = list(map(str.strip, cells))
    while 0 < width < len(cells) and not cells[-1]:
        cells.pop()
    return cells


def reports_failure(cell: str) -> bool:
    text = cell.lower()
    return text in _NO_VALUE or bool(_FAILURE.search(text) and not _NO_FAILURE.search(text))


def is_spaced(line: str, delimiter: str) -> bool:
    """Returns whether a space follows every delimiter, as in a sentence."""
    return line.count(delimiter) == line.count(f"{delimiter} ")


@dataclass(frozen=True)
class Layout:
    """How a table's rows are printed."""

    delimiter: str
    width: int
    spaced: bool


def marks_of_a_row(line: str, layout: Layout) -> int:
    """Counts the ways in which a line that holds the delimiter looks like a row.

    These are the table's width, no space after a delimiter, one word in the first cell, two equal later
    cells, and each number in a later cell. A report of a failure counts twice. A log message needs a row's
    spacing and a figure.
    """
    delimiter = layout.delimiter
    spaced, message = is_spaced(line, delimiter), is_message(line)
    if message and spaced and not layout.spaced:
        return 0
    cells = cells_of(line, delimiter, layout.width)
    fits = len(cells) == layout.width
    if _has_bracket(line):  # "grid (8,1,1)" is one cell
        line = _BRACKETS.sub("()", line)
        cells, spaced = cells_of(line, delimiter), is_spaced(line, delimiter)
    if len(cells) == 1 or line.lstrip().startswith("# ") or (not fits and line[0] == delimiter == "\t"):
        return 0
    numbers = len(list(filter(is_number, cells[1:])))
    failed = any(map(reports_failure, cells[1:]))
    if message:
        figures = failed or (fits and (numbers or is_number(cells[0])))
        return ROW_MARKS if figures and (fits or not spaced) else 0
    # Any sentence with one comma has the width of a table with two columns.
    fits = fits and (layout.width > 2 or layout.spaced or not spaced)
    repeats = fits and len(set(cells[1:])) < len(cells) - 1  # a list in a sentence has no item twice
    return fits + repeats + (not spaced) + (" " not in cells[0]) + numbers + 2 * failed
