"""Finds CSV rows among everything else that a program prints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.errors import CaseFailed, suggest
from runner.programs.log import Log
from runner.programs.numbers import is_number
from runner.programs.rows import (
    ROW_MARKS,
    Layout,
    cells_of,
    is_message,
    is_spaced,
    marks_of_a_row,
    reports_failure,
)
from runner.programs.section import check_count

Row = dict[str, str]

_SAME_DIGITS = bytes.maketrans(b"23456789", b"11111111")
_DELIMITERS = "\t;,"
_NAME = r"[ \"']*+[A-Za-z_][^\s,;:\"'(]*+(?: ?\([^)]*+\))?[ \"']*+"
_is_header = re.compile(rf"{_NAME}(?:[,;\t]{_NAME})++[,;\t]?$").match
# A comment sign, hipBLASLt's number of a solution, or bytes that were not text.
_HEADER_PREFIX = re.compile(r"^[\s\ufffd]*+(?:#\s*+|\[\d+\]:?)?")
_is_unit = re.compile(r"(?!n/a).*[/(\[%].*|[nuµm]?s|sec(?:onds)?|[kmgt]?(?:i?b|flops)|bytes", re.I).fullmatch
_is_total = re.compile(r"(?:total|average|(sum|mean)):?", re.IGNORECASE).fullmatch


def column_key(name: str) -> str:
    return " ".join(name.lower().split())


def delimiters_of(line: str) -> list[str]:
    """Returns the delimiters that the line holds, the likeliest first."""
    return [each for each in _DELIMITERS if each in line]


class _Body:
    """The lines under one header."""

    def __init__(self, layout: Layout, names: list[str], figures: list[str], wanted: Sequence[str]) -> None:
        self.layout = layout
        self._spaced_layout = replace(layout, spaced=True)
        self.after_gap = False  # an empty line has come since the last row
        self.note: str | None = None
        self.last_row: list[str] = []
        self._columns = {name: names.index(name) for name in names}
        self._figures = [self._columns[name] for name in figures]
        self._first_is_wanted = names[0] in wanted
        # Lines that are rows if the table has a space after each delimiter. Its first sure row will tell.
        self._undecided: list[list[str]] = []
        # A line without a number, and whether a gap came before it. The next line shows if it is a header.
        self._heading: tuple[str, list[str], bool] | None = None
        self._other_width = 0  # of the table that such a header began

    def take(self, line: str) -> Iterator[Row]:
        """Takes a line that `is_row`, and gives the rows that it settles. May raise CaseFailed."""
        cells = cells_of(line, self.layout.delimiter, self.layout.width)
        if not any(cells) or self._is_of_another_table(cells):
            return
        after_gap, self.after_gap, self._other_width = self.after_gap, False, 0
        if self._is_units(cells) or self._is_total(cells):
            return
        if self._may_be_header(cells, after_gap):
            self._heading = line, cells, after_gap
            return
        row = self._checked(line, cells)
        self.layout = replace(
            self.layout, spaced=is_spaced(line, self.layout.delimiter) or self.layout.spaced
        )
        undecided, self._undecided, self.last_row = self._undecided, [], cells
        if self.layout.spaced:
            yield from map(self._row, undecided)
        elif undecided:
            self._note_remark(f"{self.layout.delimiter} ".join(undecided[0]))
        yield row

    def end(self) -> Iterator[Row]:
        """Gives the rows that were waiting for a later line."""
        yield from map(self._row, self._undecided)
        if self._heading:
            raise self._broken(*self._heading[:2])

    def is_row(self, line: str) -> bool | None:
        """Returns whether a line is a row, or None if that depends on how the first sure row is spaced."""
        if self.layout.width == 1:
            text = line.strip()
            return (text[0].isdigit() and " " not in text) or bool(
                is_number(text.strip('",')) or (reports_failure(text) and not is_message(text))
            )
        marks = marks_of_a_row(line, self.layout) if self.layout.delimiter in line else 0
        if 0 < marks < ROW_MARKS:
            if not self.last_row and marks_of_a_row(line, self._spaced_layout) > marks:
                cells = cells_of(line, self.layout.delimiter, self.layout.width)
                self._undecided += [cells] if any(map(is_number, cells)) else []
                check_count(len(self._undecided))
                return None
            self._note_remark(line)
        return marks >= ROW_MARKS

    def _note_remark(self, line: str) -> None:
        self.note = self.note or f"read '{line.strip():.60}' as a remark, not as a row"

    def _is_of_another_table(self, cells: list[str]) -> bool:
        if self._heading:
            (line, names, after_gap), self._heading = self._heading, None
            if len(cells) != len(names) or self.after_gap or not (after_gap or any(map(is_number, cells))):
                raise self._broken(line, names)
            self._other_width = len(names)
            if len(names) == self.layout.width:
                self.note = f"read '{line.strip():.60}' as the header of another table"
        return len(cells) == self._other_width

    def _is_units(self, cells: list[str]) -> bool:
        if self.last_row or len(cells) != self.layout.width or any(map(is_number, cells)):
            return False
        figures = [cells[index] for index in self._figures]
        unnamed = self.layout.width > 1 and cells[0] in ("", "-")
        return all(_is_unit(cell) or not cell.strip("-") for cell in figures) and (
            unnamed or any(map(_is_unit, figures)) or not "".join(cells).strip("-")
        )

    def _is_total(self, cells: list[str]) -> bool:
        total = self.last_row and not self._first_is_wanted and _is_total(cells[0])
        # Kernels are called sum and mean too, so those count only in a column of numbers.
        return bool(total and (not total[1] or is_number(self.last_row[0])) and any(map(is_number, cells)))

    def _may_be_header(self, cells: list[str], after_gap: bool) -> bool:
        if any(map(is_number, cells)) or any(map(reports_failure, cells[1:])) or len(set(cells)) < len(cells):
            return False
        if len(cells) != self.layout.width:
            return True
        numeric = [index for index, cell in enumerate(self.last_row) if is_number(cell)]
        return len(cells) > 1 and all(cells) and (after_gap or not set(numeric) <= set(self._figures))

    def _checked(self, line: str, cells: list[str]) -> Row:
        if len(cells) != self.layout.width:
            raise self._broken(line, cells)
        return self._row(cells)

    def _row(self, cells: list[str]) -> Row:
        return {name: cells[index] for name, index in self._columns.items()}

    def _broken(self, line: str, cells: list[str]) -> CaseFailed:
        width, row = self.layout.width, f"the row '{line.strip():.80}'"
        if len(cells) == width:
            return CaseFailed(f"{row} holds no number")
        commas = len(cells) > width and self.layout.delimiter == ","
        hint = "; do its numbers hold commas, or its names? Such a cell needs quotes" if commas else ""
        return CaseFailed(f"{row} has {len(cells)} cells for {width} columns{hint}")


class CsvTable:
    """The rows under every header that has the wanted columns, keyed by `column_key`."""

    def __init__(
        self, figures: Sequence[str], others: Sequence[str] = (), repeated_names: bool = False
    ) -> None:
        self._figures = [column_key(name) for name in figures]
        self._wanted = {column_key(name): name for name in (*figures, *others)}
        self._repeated_names = repeated_names  # then the first of them counts
        self._word = max((word for name in self._wanted for word in name.split()), key=len, default="")
        names = (r"\s+".join(map(re.escape, name.split())) for name in self._wanted if self._word in name)
        self._names_a_column = re.compile(rf"(?:{'|'.join(names)})[ \"]*+(?:[,;\t]|$)", re.MULTILINE).search
        self._nearest: list[str] = []
        self._nearest_score = 0, 0
        self.header_line = ""  # the latest, as printed
        self.headers = 0  # so far
        self.title = ""  # the line before it
        self.note: str | None = None  # about a line that came close to being a row
        self.ends_in_header = False

    def rows(self, log: Log) -> Iterator[Row]:
        """Gives each row as it comes. Raises CaseFailed on a broken row, or if there is none."""
        found = False
        for row in self._rows(log):
            found = True
            yield row
        if not found:
            raise CaseFailed(
                "the output has a header, but no row" if self.header_line else self._why_no_header()
            )

    def header_lines(self, block: str) -> list[str]:
        """Returns the lines that name a wanted column as a header would."""
        if not self._names_a_column(block.lower()):
            return []
        lines = block.split("\n")
        return [line for line in lines if self._word in (low := line.lower()) and self._names_a_column(low)]

    def is_header(self, line: str) -> bool:
        return self._body_under(line) is not None

    def _rows(self, log: Log) -> Iterator[Row]:
        body: _Body | None = None
        lines = [""]
        for block in log.blocks:  # most lines are chatter, so the cheapest tests come first
            headers = set(self.header_lines(block))
            remarks = set[bytes]()  # most recur with other digits, and are judged once
            shapes = block.encode().translate(_SAME_DIGITS).split(b"\n")
            lines = [lines[-1], *block.split("\n")]
            for before, line, shape in zip(lines, lines[1:], shapes, strict=False):
                if headers and line in headers and (new := self._body_under(line)):
                    yield from self._end(body)
                    self.headers += 1
                    body, self.title, self.header_line, remarks = new, before, line, set()
                elif shape in remarks:
                    continue
                elif not body:
                    remarks.add(shape)
                    if ("," in line or ";" in line or "\t" in line) and _is_header(line):
                        self._consider(re.split(f"[{_DELIMITERS}]", line))
                elif not line or line.isspace():
                    body.after_gap = True
                elif (is_row := body.is_row(line)) is False:
                    remarks.add(shape)
                elif is_row:
                    yield from body.take(line)
                    remarks.clear()
        yield from self._end(body)

    def _end(self, body: _Body | None) -> Iterator[Row]:
        if body:
            self.note, self.ends_in_header = self.note or body.note, not body.last_row
            yield from body.end()

    def _body_under(self, line: str) -> _Body | None:
        """Returns None unless the line is a header with every wanted column."""
        line = _HEADER_PREFIX.sub("", line)
        for delimiter in delimiters_of(line) or [","]:
            cells = cells_of(line, delimiter)
            names = list(map(column_key, cells))
            if not self._wanted.keys() <= set(names):
                if not self._wanted.keys().isdisjoint(names):
                    self._consider(cells)
                continue
            if any(map(is_number, names)):  # as in "gflops,12.5"
                return None
            for key, name in self._wanted.items():
                if names.count(key) > 1 and not self._repeated_names:
                    raise CaseFailed(f"the header has two columns called '{name}'")
            while len(names) > 1 and not names[-1]:
                names.pop()
            layout = Layout(delimiter, len(names), is_spaced(line, delimiter))
            return _Body(layout, names, self._figures, list(self._wanted))
        return None

    def _consider(self, cells: list[str]) -> None:
        """Remembers the likeliest header, to name in the error if a column is missing."""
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
