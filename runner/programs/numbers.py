"""Numbers as programs print them, and the statistics of repeated ones."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import fmean, median

GB_PER_GIB = 2**30 / 1e9
# Anything that was meant as a number, for patterns that pick out rows. `value_of` checks it.
NUMBER = r"[-+]?(?:[.,]?\d[\d.,]*+(?:[eE][-+]?\d++)?|(?i:inf(?:inity)?|nan(?:\(\w*\))?))"
is_number = re.compile(NUMBER).fullmatch

_PLAIN = re.compile(
    r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf(?:inity)?|nan)", re.IGNORECASE | re.ASCII
)
# In 1,234 and 1.234 the mark may separate either thousands or decimals.
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3})")
# A median varies this much more than a mean.
_MEDIAN_SPREAD = math.sqrt(math.pi / 2)


def _with_mark(text: str, mark: str) -> float | None:
    other = "," if mark == "." else "."
    if other in text:
        if not _GROUPED[mark].fullmatch(text):
            return None
        text = text.replace(other, "")
    text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def value_of(printed: object, decimal: str | None = None) -> float:
    """Reads a number, with `decimal` as the mark in 1,234. A ValueError's text completes "the figure is"."""
    text = str(printed).strip()
    if decimal != "," and _PLAIN.fullmatch(text):
        return float(text)
    text = _THOUSANDS_SPACE.sub("", text)
    if _EITHER.fullmatch(text) and "," in text and not decimal:
        raise ValueError(f"'{text}', whose comma may mark decimals or thousands; set 'decimal' to ',' or '.'")
    for mark in (",", ".") if decimal == "," else (".", ","):
        if (value := _with_mark(text, mark)) is not None:
            return value
    raise ValueError(f"'{text:.60}', which is not a number" if text else "empty")


def decimal_mark(cells: Iterable[object]) -> str | None:
    """Returns the decimal mark that figures agree on. Pass no other cells, as 0,1 may list two GPUs."""
    marks: set[str] = set()
    for cell in cells:
        if isinstance(cell, str) and not _EITHER.fullmatch(cell):
            if "," not in cell and cell.count(".") == 1 and _PLAIN.fullmatch(cell):
                marks.add(".")
                continue
            fitting = [mark for mark in ".," if _with_mark(cell, mark) is not None]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def typical(values: Sequence[float]) -> tuple[float, tuple[float, float] | None]:
    """Returns the median, and its 95% interval if there are several values."""
    if len(values) == 1:
        return values[0], None
    from scipy.special import stdtrit

    middle = median(values)
    count = len(values)
    # statistics.stdev works in exact fractions, and takes ten times as long.
    deviation = math.dist(values, [fmean(values)] * count) / math.sqrt(count - 1)
    margin = float(stdtrit(count - 1, 0.975)) * _MEDIAN_SPREAD * deviation / math.sqrt(count)
    return middle, (middle - margin, middle + margin)
