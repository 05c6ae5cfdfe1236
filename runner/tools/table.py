"""Finds CSV rows among everything else that a program prints."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.errors import CaseFailed, suggest
from runner.tools.log import Log
from runner.tools.numbers import NUMBER

_DELIMITERS = "\t;,"
# What programs print where a figure should be.
_NO_FIGURE = r"(?i:n/?a|none|null|err(?:or)?|fail(?:ed)?|-)"
_NAME = r"[ \"']*+[A-Za-z_][^\s,;:\"'(]*+(?: ?\([^)]*+\))?[ \"']*+"
_is_number = re.compile(NUMBER).fullmatch
_is_no_figure = re.compile(_NO_FIGURE).fullmatch
_HEADER = rf"{_NAME}(?:[,;\t]{_NAME})++[,;\t]?$"
_is_header = re.compile(_HEADER).match
# A comment sign, or hipBLASLt's number of a solution.
_HEADER_PREFIX = re.compile(r"\ufeff|^\s*(?:#\s*|\[\d+\]:?)")


def column_key(name: str) -> str:
    return " ".join(name.lower().split())


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]


def _cells(line: str, delimiter: str) -> list[str]:
    cells = line.split(delimiter)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


class Table:
    """The rows under every header that has the wanted columns, keyed by `column_key`."""

    def __init__(
        self, figures: Sequence[str], others: Sequence[str] = (), repeated_names: bool = False
    ) -> None:
        self._figures = [column_key(name) for name in figures]
        self._wanted = {column_key(name): name for name in (*figures, *others)}
        self._repeated_names = repeated_names  # then the first of them counts
        self._nearest: list[str] = []
        self.notes: list[str] = []

    def rows(self, log: Log) -> Iterator[dict[str, str]]:
        """Raises CaseFailed on a broken row, or if there is none."""
        names = "|".join(r" +".join(map(re.escape, name.split())) for name in self._wanted)
        cell = rf"[ \"#\ufeff]*+(?:{NUMBER}|{_NO_FIGURE}|(?i:{names}))[ \"]*+(?:[,;\t]|$)"
        names_a_column = re.compile(names, re.IGNORECASE).search
        header: _Header | None = None
        filled = found = False
        for line in log.lines(rf"(?:[^,;\t]*+[,;\t])*?{cell}|{_HEADER}|\w+[,;\t]+$"):
            if names_a_column(line) and (new := self._header(line)):
                header, filled = new, False
            elif header and (row := self._row(line, header)):
                filled = found = True
                yield row
            elif _is_header(line):
                self._consider(re.split(f"[{_DELIMITERS}]", line))
                if header and filled and header.delimiter in line:  # before any row, it would be the units
                    self.notes[:] = [f"took '{line.strip():.60}' for the header of another table"]
                    header = None
        if not found:
            raise CaseFailed(self._why_none(header))

    def _header(self, line: str) -> _Header | None:
        line = _HEADER_PREFIX.sub("", line)
        for delimiter in [each for each in _DELIMITERS if each in line] or [","]:
            cells = _cells(line, delimiter)
            names = list(map(column_key, cells))
            if not self._wanted.keys() <= set(names):
                if not self._wanted.keys().isdisjoint(names):
                    self._consider(cells)
                continue
            if any(_is_number(name) for name in names):  # as in "gflops,12.5"
                return None
            for key, name in self._wanted.items():
                if names.count(key) > 1 and not self._repeated_names:
                    raise CaseFailed(f"the header has two columns called '{name}'")
            while not names[-1]:
                names.pop()
            return _Header(delimiter, names)
        return None

    def _row(self, line: str, header: _Header) -> dict[str, str] | None:
        cells, width = _cells(line, header.delimiter), len(header.names)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        numbers = sum(1 for cell in cells if _is_number(cell))
        if len(cells) != width:
            if len(cells) > 1 and 2 * numbers >= len(cells) and not re.search(r"[\s:]", cells[0]):
                hint = (
                    "; do its numbers hold commas?" if len(cells) > width and header.delimiter == "," else ""
                )
                raise CaseFailed(
                    f"the row '{line.strip():.80}' has {len(cells)} cells for {width} columns{hint}"
                )
            return None
        row = dict(zip(reversed(header.names), reversed(cells), strict=True))
        if numbers or any(not row[key] or _is_no_figure(row[key]) for key in self._figures):
            return dict(reversed(row.items()))
        return None

    def _consider(self, cells: list[str]) -> None:
        """Remembers the likeliest header, to explain a missing column by."""

        def score(names: list[str]) -> tuple[int, int]:
            return len(self._wanted.keys() & map(column_key, names)), len(names)

        self._nearest = max(self._nearest, [cell.strip(" \"'") for cell in cells], key=score)

    def _why_none(self, header: _Header | None) -> str:
        if header:
            return "the output has a header, but no row"
        present = set(map(column_key, self._nearest))
        name = next((name for key, name in self._wanted.items() if key not in present), self._figures[0])
        if not present:
            return f"the output has no row: found no header with the column '{name}'"
        return f"the column '{name}' is missing; {suggest(name, self._nearest)}"
