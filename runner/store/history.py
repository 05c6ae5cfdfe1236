"""Queries over all the runs in a results folder."""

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
from runner.store.decisions import standing_marks
from runner.store.index import FIGURE, INDEX, MEASURE_BITS, Figures, Index, Summary
from runner.store.lines import Mark
from runner.store.series import STATES, Measure, Series, Setup

T = TypeVar("T")
# Only these say that the file is bad. Others come of a full disk, a read-only folder or missing locks.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_FAILED = STATES.index("failed")


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored run, without its results."""

    run: Run  # of its check, only `baseline`, `missing` and `problems`
    name: str  # its folder, within the results folder
    statuses: Mapping[str, int]  # cases by status
    outcomes: Mapping[str, int]  # cases by their worst verdict
    marks: tuple[Mark, ...]  # the decisions that stand
    copies: tuple[str, ...] = ()  # every folder that holds this run

    @property
    def configs(self) -> Sequence[str]:
        return list(self.run.environment.get("configs", ()))

    @property
    def passed(self) -> bool:
        """Whether the run finished, no case failed, and at least one passed."""
        statuses = {status for status, count in self.statuses.items() if count}
        return self.run.finished is not None and "passed" in statuses and statuses <= {"passed", "skipped"}

    @property
    def is_red(self) -> bool:
        """Whether the run's exit status is other than 0."""
        problems = self.run.check and self.run.check.problems
        return bool(not self.passed or problems or self.outcomes.get("regressed"))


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
        copies: dict[str, dict[str, Summary]] = {}
        for name, summary in sorted(self._index.summaries.items()):
            copies.setdefault(summary.run.id, {})[name] = summary
        entries = (_entry(results, folders) for folders in copies.values())
        self._entries = sorted(entries, key=lambda entry: entry.run.order)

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
        """Calls `read`, and again after rebuilding the index if that proves damaged."""
        try:
            return read()
        except sqlite3.DatabaseError:
            self._index.close()
            self._index = self._open(damaged=True)
            return read()

    def setups(self) -> list[Setup]:
        """Returns every setup that a run has had, perhaps with some of pruned runs."""
        return [Setup(*each) for each in self._index.setups]

    def measures(self) -> list[Measure]:
        """Returns all that the runs have measured, perhaps with some of pruned runs."""
        return [Measure(*each) for each in self._index.measures]

    def trends(
        self,
        entries: Sequence[Entry],
        headlines_only: bool = False,
        wanted: Callable[[Measure], bool] | None = None,
    ) -> list[Trend]:
        """Returns every series that these runs measured, or those that are `wanted`."""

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
        keys, values, states, headlines = (
            figures[name][order] for name in ("key", "value", "state", "headline")
        )
        edges = [*np.flatnonzero(np.diff(keys, prepend=-1)).tolist(), len(keys)]
        return [
            Trend(
                self._index.series(int(keys[a])), bool(headlines[b - 1]), runs[a:b], values[a:b], states[a:b]
            )
            for a, b in pairwise(edges)
        ]

    def last_seen(self, entries: Sequence[Entry]) -> dict[Series, Entry]:
        """Returns each series that passed in `entries`, which are newest first, with its newest run."""

        def read() -> dict[Series, Entry]:
            found: dict[int, Entry] = {}
            previous = np.empty(0, np.int64)
            for entry in entries:
                figures = self._index.figures(entry.name)
                keys = figures["key"][figures["state"] != _FAILED]
                if not np.array_equal(keys, previous):
                    found |= {key: entry for key in keys.tolist() if key not in found}
                previous = keys
            return {self._index.series(key): entry for key, entry in found.items()}

        return self._healing(read)

    def scan(self, entries: Sequence[Entry], series: Sequence[Series], read: Callable[[Scan], T]) -> T:
        """Gives `read` each entry in turn, with its figures of `series` and their positions in that list."""

        def walk() -> Scan:
            keys = np.array([*map(self._index.key, series), np.iinfo(np.int64).max])
            order = np.argsort(keys)
            keys = keys[order]
            for entry in entries if series else ():
                figures = self._index.figures(entry.name)
                places = np.searchsorted(keys, figures["key"])
                wanted = keys[places] == figures["key"]
                yield entry, order[places[wanted]], figures if wanted.all() else figures[wanted]

        return self._healing(lambda: read(walk()))


def _entry(results: Path, copies: Mapping[str, Summary]) -> Entry:
    """Returns the copy of a run that got furthest, with the decisions of all its copies."""
    name, summary = max(copies.items(), key=lambda item: _progress(item[1]))
    marks = standing_marks(each.marks for each in copies.values())
    run = replace(summary.run, folder=results / name)
    return Entry(run, name, summary.statuses, summary.outcomes, marks, tuple(copies))


def _progress(summary: Summary) -> tuple[int, bool, int, int]:
    return sum(summary.statuses.values()), summary.run.check is not None, summary.renames, len(summary.marks)
