"""Questions about all the runs in a results folder."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from runner.errors import UsageError
from runner.model import Run
from runner.store.index import FIGURE, INDEX, MEASURE_BITS, Figures, Index
from runner.store.lines import Mark
from runner.store.series import Measure, Series

T = TypeVar("T")
# Only these say that the file is bad. Others come of a full disk, a read-only folder or missing locks.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored run, without its results."""

    run: Run  # of its check, only `baseline` and `problems`
    name: str  # its folder, within the results folder
    statuses: Mapping[str, int]  # cases by status
    outcomes: Mapping[str, int]  # cases by their worst verdict
    marks: tuple[Mark, ...]

    @property
    def configs(self) -> Sequence[str]:
        return list(self.run.environment.get("configs", ()))

    @property
    def has_failures(self) -> bool:
        return bool(self.statuses.get("failed") or self.statuses.get("timeout"))

    @property
    def is_red(self) -> bool:
        """Whether the run's exit status is other than 0."""
        passed = self.run.finished and self.statuses.get("passed") and not self.has_failures
        return bool(
            not passed or self.outcomes.get("regressed") or (self.run.check and self.run.check.problems)
        )


@dataclass(frozen=True, slots=True)
class Trend:
    """A series' figures, oldest first."""

    series: Series
    headline: bool  # the first metric of its case
    runs: NDArray[np.int32]  # positions among the entries that were asked for
    values: NDArray[np.float64]
    states: NDArray[np.uint8]  # positions in `series.STATES`


Scan = Iterator[tuple[Entry, NDArray[np.intp], Figures]]


class History:
    """The runs as they were when it was opened. A missing or damaged index is rebuilt."""

    def __init__(self, results: Path, say: Callable[[str], None] = lambda _: None) -> None:
        self._results, self._say = results, say
        self._index = self._open()
        self.unreadable = self._index.unreadable  # why each of the journals that were left out was
        entries: dict[str, Entry] = {}
        for name, summary in sorted(self._index.summaries.items()):
            run = replace(summary.run, folder=results / name)
            entry = Entry(run, name, summary.statuses, summary.outcomes, tuple(summary.marks))
            # Of two copies of a run, the one that got further.
            entries[run.id] = max(entries.get(run.id, entry), entry, key=_progress)
        self._entries = sorted(entries.values(), key=lambda entry: entry.run.order)

    def __enter__(self) -> "History":
        return self

    def __exit__(self, *_: object) -> None:
        self._index.close()

    def _open(self, damaged: bool = False) -> Index:
        try:
            if damaged:
                (self._results / INDEX).unlink(missing_ok=True)
            return Index(self._results, self._say)
        except (sqlite3.Error, OSError, ValueError, KeyError, TypeError) as error:
            is_damage = not isinstance(error, OSError) and (
                getattr(error, "sqlite_errorname", _DAMAGE[0]) in _DAMAGE
            )
            if is_damage and not damaged:
                return self._open(damaged=True)
        try:
            return Index(self._results, self._say, private=True)
        except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{self._results / INDEX}: damaged; delete it, and it is rebuilt") from error

    def entries(
        self,
        config: str | None = None,
        machine: str | None = None,
        labels: Mapping[str, str] | None = None,
        last: int | None = None,
        trials: bool = False,
    ) -> list[Entry]:
        """Returns the matching runs, oldest first. Trials are left out unless `trials` is set."""
        found = [
            entry
            for entry in self._entries
            if (config is None or config in entry.configs)
            and (trials or not entry.run.is_trial)
            and machine in (None, entry.run.machine_name)
            and (labels or {}).items() <= entry.run.labels.items()
        ]
        return found if last is None else found[max(0, len(found) - last) :]

    def _healing(self, read: Callable[[], T]) -> T:
        """A rebuild numbers the series afresh, so `read` starts over."""
        try:
            return read()
        except sqlite3.DatabaseError:
            self._index.close()
            self._index = self._open(damaged=True)
            return read()

    def measures(self) -> list[Measure]:
        """All that the runs have measured, and perhaps some that only pruned runs did."""
        return [Measure(*each) for each in self._index.measures]

    def trends(
        self,
        entries: Sequence[Entry],
        headlines_only: bool = False,
        wanted: Callable[[Measure], bool] | None = None,
    ) -> list[Trend]:
        """Every series that these runs measured, or those that are `wanted`."""

        def read() -> Iterator[Figures]:
            chosen = np.array([*map(wanted, self.measures())], bool) if wanted else None
            for entry in entries:
                part = self._index.figures(entry.name)
                part = part if chosen is None else part[chosen[part["key"] % (1 << MEASURE_BITS)]]
                yield part[part["headline"]] if headlines_only else part

        parts = self._healing(lambda: list(read()))
        figures = np.concatenate([np.empty(0, FIGURE), *parts])
        order = np.argsort(figures["key"], kind="stable")
        runs = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])[order]
        keys, values, states, headlines = (figures[name][order] for name in FIGURE.names or ())
        edges = [*np.flatnonzero(np.diff(keys, prepend=-1)).tolist(), len(keys)]
        return [
            Trend(
                self._index.series(int(keys[a])), bool(headlines[b - 1]), runs[a:b], values[a:b], states[a:b]
            )
            for a, b in pairwise(edges)
        ]

    def scan(self, entries: Sequence[Entry], series: Sequence[Series], read: Callable[[Scan], T]) -> T:
        """Gives `read` each entry in turn, with its figures of `series` and their positions in that list."""

        def walk() -> Scan:
            keys = np.array([*map(self._index.key, series), np.iinfo(np.int64).max])
            order = np.argsort(keys)
            keys = keys[order]
            for entry in entries:
                figures = self._index.figures(entry.name)
                places = np.searchsorted(keys, figures["key"])
                wanted = keys[places] == figures["key"]
                yield entry, order[places[wanted]], figures if wanted.all() else figures[wanted]

        return self._healing(lambda: read(walk()))


def _progress(entry: Entry) -> tuple[int, bool, int]:
    return sum(entry.statuses.values()), entry.run.check is not None, len(entry.marks)
