"""The SQLite index over a results folder. It holds nothing that the journals do not.

A run's figures are one packed row, as every reader wants many series of each run that it touches.
"""

import json
import os
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.errors import UsageError
from runner.model import Check, Run
from runner.store.decisions import is_within, renamed
from runner.store.folders import run_folders
from runner.store.journal import JOURNAL, read_journal
from runner.store.lines import Mark, decode
from runner.store.records import run_header, to_data
from runner.store.series import STATES, Measure, Series, Setup, measure_of, setup_of, state_of

# The number changes with the layout, so that releases which share a folder each keep their own.
INDEX = ".history-3.sqlite"
# A key is a setup's number, then a measure's. `value` may be a median, and `first` is the first measurement.
FIGURE = np.dtype([("key", "<i8"), ("value", "<f8"), ("first", "<f4"), ("state", "u1"), ("headline", "?")])
MEASURE_BITS = 32
Figures = NDArray[np.void]

_LAYOUT = """
CREATE TABLE IF NOT EXISTS runs (
    folder BLOB PRIMARY KEY, stamp TEXT, summary_sum INTEGER, summary BLOB, figures_sum INTEGER, figures BLOB
);
CREATE TABLE IF NOT EXISTS names (kind TEXT, first INTEGER, checksum INTEGER, listed BLOB);
"""
# Another process may be rebuilding.
_BUSY_SECONDS = 300
_NOTABLE_RUNS = 100
_STATE = {name: number for number, name in enumerate(STATES)}


class Damaged(sqlite3.DatabaseError):
    """A row fails its checksum, which SQLite itself would not notice."""


def _verified(checksum: int, content: bytes) -> bytes:
    if not isinstance(content, bytes) or zlib.crc32(content) != checksum:
        raise Damaged
    return content


class Summary(msgspec.Struct):
    run: Run  # with no results; of its check, only `baseline`, `missing` and `problems`
    statuses: dict[str, int]
    outcomes: dict[str, int]
    marks: list[Mark]  # with those that were taken back
    renames: int
    names: tuple[int, int]  # how many setups and measures were numbered by then


class _Names(dict[Any, int]):
    """Gives each new tuple the next number."""

    def __missing__(self, name: Any) -> int:
        self[name] = number = len(self)
        return number


class Index:
    """Opens the index, and brings it up to date. With `private` it lives in memory and writes nothing."""

    def __init__(self, results: Path, say: Callable[[str], None], private: bool = False) -> None:
        self._results, self._say = results, say
        self.setups, self.measures = _Names(), _Names()
        self.summaries: dict[str, Summary] = {}  # by folder
        self.unreadable: list[str] = []  # why each of the journals that were left out was
        self._stamps: dict[str, str] = {}
        path = ":memory:" if private else results / INDEX
        self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            if private:
                self._copy_stored()
            self._db.executescript(_LAYOUT)
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._update()
        except BaseException:
            self.close()
            raise
        self._setups, self._measures = list(self.setups), list(self.measures)

    def close(self) -> None:
        self._db.close()

    def _copy_stored(self) -> None:
        address = (self._results / INDEX).absolute().as_uri() + "?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as stored:
            if stored.execute("PRAGMA quick_check").fetchone() == ("ok",):
                stored.backup(self._db)

    def key(self, series: Series) -> int:
        """Returns a series' key, or -1 if no run has it."""
        setup, measure = self.setups.get(series.setup), self.measures.get(series.measure)
        return -1 if setup is None or measure is None else setup << MEASURE_BITS | measure

    def series(self, key: int) -> Series:
        setup, measure = divmod(key, 1 << MEASURE_BITS)
        return Series(Setup(*self._setups[setup]), Measure(*self._measures[measure]))

    def figures(self, folder: str) -> Figures:
        """Returns a run's figures, or none if another process has since pruned or reindexed it."""
        query = "SELECT figures_sum, figures FROM runs WHERE folder = ? AND stamp = ?"
        row = self._db.execute(query, [os.fsencode(folder), self._stamps[folder]]).fetchone()
        return np.frombuffer(_verified(*row) if row else b"", FIGURE)

    def _update(self) -> None:
        tables = {"setup": self.setups, "measure": self.measures}
        for kind, first, *content in self._db.execute("SELECT * FROM names ORDER BY first"):
            if first != len(names := tables[kind]):
                raise Damaged
            names.update({tuple(n): i for i, n in enumerate(json.loads(_verified(*content)), first)})
        known = {kind: len(names) for kind, names in tables.items()}
        self._stamps = dict(_stamps(self._results))
        rows = self._db.execute("SELECT folder, stamp, summary_sum, summary FROM runs").fetchall()
        for folder, stamp, *content in rows:
            if self._stamps.get(name := os.fsdecode(folder)) != stamp:
                self._db.execute("DELETE FROM runs WHERE folder = ?", [folder])
                continue
            self.summaries[name] = summary = decode(_verified(*content), Summary)
            if summary.names[0] > len(self.setups) or summary.names[1] > len(self.measures):
                raise Damaged
        stale = [name for name in self._stamps if name not in self.summaries]
        if len(stale) >= _NOTABLE_RUNS:
            self._say(f"Indexing {len(stale):,} runs in {self._results}")
        for name in stale:
            self._add(name)
        for kind, names in tables.items():
            if added := list(names)[known[kind] :]:
                listed = json.dumps(added).encode()
                row = kind, known[kind], zlib.crc32(listed), listed
                self._db.execute("INSERT INTO names VALUES (?, ?, ?, ?)", row)

    def _add(self, name: str) -> None:
        """Indexes a run. An unreadable journal gets no row, so that it is tried again next time."""
        try:
            stored, marks, renames = read_journal(self._results / name)
        except UsageError as error:
            return self.unreadable.append(str(error))
        except OSError as error:
            return self.unreadable.append(f"{self._results / name / JOURNAL}: {error.strerror}")
        run, decisions = renamed(stored, marks, renames)
        # Cases that had their new name before the rename were checked without the history that it brought.
        unchecked = {r.id for each in renames for r in stored.results if is_within(r.id, each.new)}
        figures, check = self._packed(run, unchecked), run.check
        brief = replace(
            run, check=check and Check(check.baseline, missing=check.missing, problems=check.problems)
        )
        summary = {
            "run": run_header(brief),
            "statuses": Counter(result.status for result in run.results),
            "outcomes": Counter(filter(None, (result.outcome for result in run.results))),
            "marks": msgspec.to_builtins(decisions),
            "renames": len(renames),
            "names": (len(self.setups), len(self.measures)),
        }
        text = json.dumps(summary, default=to_data).encode()
        self.summaries[name] = decode(text, Summary)
        row = os.fsencode(name), self._stamps[name], zlib.crc32(text), text, zlib.crc32(figures), figures
        self._db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    def _packed(self, run: Run, unchecked: Collection[str]) -> bytes:
        rows = []
        last, prefix = None, 0
        for result in run.results:
            if (place := (result.device, result.backend, result.method)) != last:
                last, prefix = place, self.setups[setup_of(run, *place)] << MEASURE_BITS
            for position, metric in enumerate(result.metrics):
                state = (
                    state_of(metric, result.id not in unchecked) if result.status == "passed" else "failed"
                )
                first = (
                    metric.verdict.figures[0] if metric.verdict and metric.verdict.figures else metric.value
                )
                key = prefix | self.measures[measure_of(result, metric)]
                rows.append((key, metric.value, first, _STATE[state], not position))
        with np.errstate(over="ignore"):
            return np.array(rows, FIGURE).tobytes()


def _stamps(results: Path) -> Iterator[tuple[str, str]]:
    for folder in run_folders(results):
        with suppress(FileNotFoundError):
            status = (folder / JOURNAL).stat()
            yield str(folder.relative_to(results)), f"{status.st_size} {status.st_mtime_ns}"
