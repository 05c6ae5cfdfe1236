"""Finds CSV rows among everything else that a program prints."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from runner.errors import CaseFailed, suggest
from runner.programs.log import Log
from runner.programs.numbers import is_number

_DELIMITERS = "\t;,"
_NAME = r"[ \"']*+[A-Za-z_][^\s,;:\"'(]*+(?: ?\([^)]*+\))?[ \"']*+"
_is_header = re.compile(rf"{_NAME}(?:[,;\t]{_NAME})++[,;\t]?$").match
# A comment sign, hipBLASLt's number of a solution, or bytes that were not text.
_HEADER_PREFIX = re.compile(r"^[\s\ufffd]*+(?:#\s*+|\[\d+\]:?)?")
# What programs print where a figure should be.
_is_no_figure = re.compile(r"n/?a|none|null|err(?:or)?|fail(?:ed)?|-|\d.*", re.IGNORECASE).fullmatch
_is_unit = re.compile(r".*[/(\[%].*|[nuµm]?s|sec(?:onds)?|[kmgt]?(?:i?b|flops)|bytes", re.I).fullmatch
_is_total = re.compile(r"total|sum|average|mean", re.IGNORECASE).fullmatch
_is_sentence = re.compile(r" *+[^\s,;\"]++ ++[^\s,;][^,;\t]*+[,;] ").match
_opens_plainly = re.compile(r" *+[^\s:,;]*+ *+[,;\t]").match


def column_key(name: str) -> str:
    return " ".join(name.lower().split())


def delimiters_of(line: str) -> list[str]:
    """The likeliest first."""
    return [each for each in _DELIMITERS if each in line]


def cells_of(line: str, delimiter: str) -> list[str]:
    cells = line.split(delimiter)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


@dataclass
class _Header:
    """A header, and what has been seen under it."""

    delimiter: str
    width: int
    columns: dict[str, int]
    spaced: bool  # whether a space follows a delimiter, in it or in a row
    last_row: dict[str, str] = field(default_factory=dict)
    after_gap: bool = False  # an empty line has come since the header or the last row
    other_width: int = 0  # of a table that is not ours, and began since


class CsvTable:
    """The rows under every header that has the wanted columns, keyed by `column_key`."""

    def __init__(
        self, figures: Sequence[str], others: Sequence[str] = (), repeated_names: bool = False
    ) -> None:
        self._figures = [column_key(name) for name in figures]
        self._wanted = {column_key(name): name for name in (*figures, *others)}
        self._repeated_names = repeated_names  # then the first of them counts
        self._header: _Header | None = None
        self._nearest: list[str] = []
        self._nearest_score = 0, 0
        self.note: str | None = None  # the latest of what was passed over

    def rows(self, log: Log) -> Iterator[dict[str, str]]:
        """Raises CaseFailed on a broken row, or if there is none."""
        word = max((word for name in self._wanted for word in name.split()), key=len, default="")
        names = "|".join(r"\s+".join(map(re.escape, name.split())) for name in self._wanted if word in name)
        names_a_column = re.compile(rf"(?:{names})[ \"]*+(?:[,;\t]|$)", re.MULTILINE).search
        headed = found = False
        for block in log.blocks:  # most lines are chatter, so the cheapest tests come first
            may_have_header = names_a_column(block.lower())
            for line in block.split("\n"):
                header = self._header
                may_be_header = may_have_header and word in (low := line.lower()) and names_a_column(low)
                if may_be_header and self._take_header(line):
                    headed = True
                elif not header:
                    if ("," in line or ";" in line or "\t" in line) and _is_header(line):
                        self._consider(re.split(f"[{_DELIMITERS}]", line))
                elif not line or line.isspace():
                    header.after_gap = True
                elif (header.delimiter in line or header.width == 1) and (row := self._row(line, header)):
                    header.last_row, header.after_gap, found = row, False, True
                    header.spaced |= f"{header.delimiter} " in line
                    yield row
        if not found:
            raise CaseFailed("the output has a header, but no row" if headed else self._why_no_header())

    def _take_header(self, line: str) -> bool:
        line = _HEADER_PREFIX.sub("", line)
        for delimiter in delimiters_of(line) or [","]:
            cells = cells_of(line, delimiter)
            names = list(map(column_key, cells))
            if not self._wanted.keys() <= set(names):
                if not self._wanted.keys().isdisjoint(names):
                    self._consider(cells)
                continue
            if any(map(is_number, names)):  # as in "gflops,12.5"
                return False
            for key, name in self._wanted.items():
                if names.count(key) > 1 and not self._repeated_names:
                    raise CaseFailed(f"the header has two columns called '{name}'")
            while len(names) > 1 and not names[-1]:
                names.pop()
            columns: dict[str, int] = {}
            for index, name in enumerate(names):
                columns.setdefault(name, index)
            self._header = _Header(delimiter, len(names), columns, f"{delimiter} " in line)
            return True
        return False

    def _row(self, line: str, header: _Header) -> dict[str, str] | None:
        plain = _opens_plainly(line)
        if not plain and line.count(header.delimiter) < header.width - 1:
            return None
        if not plain and header.last_row and not header.spaced and _is_sentence(line):
            self.note = f"passed over '{line.strip():.60}', which is spaced unlike the rows"
            return None
        cells = cells_of(line, header.delimiter)
        while len(cells) > header.width and not cells[-1]:
            cells.pop()
        if len(cells) != header.width:
            if plain:
                self._check_other_width(line, cells, header)
            return None
        row = {name: cells[index] for name, index in header.columns.items()}
        if not any(map(is_number, cells)):
            return row if self._is_failed_row(line, row, header) else None
        if header.last_row and _is_total(cells[0]) and next(iter(row)) not in self._wanted:
            self.note = f"passed over the row '{line.strip():.60}'"
            return None
        return row

    def _check_other_width(self, line: str, cells: list[str], header: _Header) -> None:
        figures = sum(1 for cell in cells if is_number(cell) or (cell.isalpha() and _is_no_figure(cell)))
        if not figures and _is_header(line):
            header.other_width = len(cells)
        elif len(cells) not in (1, header.other_width) and 2 * figures >= len(cells):
            commas = len(cells) > header.width and header.delimiter == ","
            raise CaseFailed(
                f"the row '{line.strip():.80}' has {len(cells)} cells for {header.width} columns"
                + ("; do its numbers hold commas?" if commas else "")
            )

    def _is_failed_row(self, line: str, row: dict[str, str], header: _Header) -> bool:
        """A line of the table's width without a number may also be a sentence, units or another header."""
        first, figures = next(iter(row.values())), [row[key] for key in self._figures]
        if not any(row.values()) or (not header.last_row and header.width > 1 and first in ("", "-")):
            return False
        if _is_sentence(line) and not any(cell.isalpha() and _is_no_figure(cell) for cell in figures):
            return False
        if any(map(_is_no_figure, figures)) and (header.width > 1 or " " not in first):
            return True
        spaced = f"{header.delimiter} " in line
        is_remark = spaced and (not header.spaced or any(" " in cell for cell in row.values()))
        if header.width == 1 or ":" in first or is_remark:
            return False
        if not header.last_row and any(map(_is_unit, figures)):
            return False
        renamed = (
            key for key, cell in header.last_row.items() if is_number(cell) and key not in self._figures
        )
        if all(figures) and (header.after_gap or any(renamed)):
            self.note, self._header = f"took '{line.strip():.60}' for the header of another table", None
            return False
        return True

    def _consider(self, cells: list[str]) -> None:
        """Remembers the likeliest header, to explain a missing column by."""
        names = [cell.strip(" \"'") for cell in cells]
        score = len(self._wanted.keys() & map(column_key, names)), len(names)
        if score > self._nearest_score:
            self._nearest, self._nearest_score = names, score

    def _why_no_header(self) -> str:
        present = set(map(column_key, self._nearest))
        name = next((name for key, name in self._wanted.items() if key not in present), self._figures[0])
        if not present:
            return f"the output has no row: found no header with the column '{name}'"
        return f"the column '{name}' is missing; {suggest(name, self._nearest[:200])}"
