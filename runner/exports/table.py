"""A table of text that any format can draw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True)
class Table:
    """A table whose text is unescaped. Each output format escapes it in its own way."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: frozenset[int] = frozenset()  # the columns that hold no figures, and so align left
    caption: str = ""
    footnotes: Sequence[str] = ()


def grouped(items: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for key, item in items:
        groups.setdefault(key, []).append(item)
    return groups


def table_of(title: str, rows: Sequence[Mapping[str, str]], words: Sequence[str], caption: str = "") -> Table:
    """Builds a table from rows that are keyed by heading, leaving out the empty columns."""
    headings = [key for key in {key: None for row in rows for key in row} if any(r.get(key) for r in rows)]
    cells = [[row.get(heading, "") for heading in headings] for row in rows]
    return Table(title, headings, cells, frozenset(i for i, h in enumerate(headings) if h in words), caption)
