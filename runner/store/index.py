"""The SQLite index over a results folder. It holds nothing that the journals do not.

A run's figures are one packed row, as every reader wants many series of each run that it touches.
"""

import json
import os
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.errors import UsageError
from runner.model import WORST_FIRST
from runner.store.folders import run_folders
from runner.store.journal import JOURNAL, Contents, read_contents
from runner.store.records import run_from
from runner.store.series import STATES, Measure, Series, Setup, as_text, setup_of

# The number changes with the layout, so that releases which share a folder each keep their own.
INDEX = ".history-1.sqlite"
# A key is a setup's number, then a measure's.
FIGURE = np.dtype([("key", "<i8"), ("value", "<f8"), ("state", "u1"), ("headline", "?")])
MEASURE_BITS = 32
Figures = NDArray[np.void]

_LAYOUT = """
CREATE TABLE IF NOT EXISTS runs (folder BLOB PRIMARY KEY, stamp TEXT, summary TEXT);
CREATE TABLE IF NOT EXISTS figures (folder BLOB PRIMARY KEY, checksum INTEGER, packed BLOB);
CREATE TABLE IF NOT EXISTS names (kind TEXT, first INTEGER, checksum INTEGER, listed BLOB);
"""
# Another process may be rebuilding.
_BUSY_SECONDS = 300
_NOTABLE_RUNS = 100
_STATE = {name: number for number, name in enumerate(STATES)}


class Damaged(sqlite3.DatabaseError):
    """SQLite checks its own structure, but not what the rows hold."""


def _verified(checksum: int, content: bytes) -> bytes:
    if not isinstance(content, bytes) or zlib.crc32(content) != checksum:
        raise Damaged
    return content


class _Names(dict[Any, int]):
    """Numbers tuples in the order in which they come."""

    def __missing__(self, name: Any) -> int:
        self[name] = number = len(self)
        return number


class Index:
    """Opens the index, and brings it up to date. With `private` it lives in memory and writes nothing."""

    def __init__(self, results: Path, say: Callable[[str], None], private: bool = False) -> None:
        self._results, self._say = results, say
        self.setups, self.measures = _Names(), _Names()
        path = ":memory:" if private else results / INDEX
        self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            if private:
                self._copy_stored()
            self._db.executescript(_LAYOUT)
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._update()
                rows = self._db.execute("SELECT folder, summary FROM runs").fetchall()
            self.summaries = {os.fsdecode(folder): json.loads(summary) for folder, summary in rows}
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
        """-1 for a series of which nothing is known."""
        setup, measure = self.setups.get(series.setup), self.measures.get(series.measure)
        return -1 if setup is None or measure is None else setup << MEASURE_BITS | measure

    def series(self, key: int) -> Series:
        setup, measure = divmod(key, 1 << MEASURE_BITS)
        return Series(Setup(*self._setups[setup]), Measure(*self._measures[measure]))

    def figures(self, folder: str) -> Figures:
        query = "SELECT checksum, packed FROM figures WHERE folder = ?"
        row = self._db.execute(query, [os.fsencode(folder)]).fetchone()
        return np.frombuffer(_verified(*row) if row else b"", FIGURE)  # another process may have pruned it

    def _update(self) -> None:
        tables = {"setup": self.setups, "measure": self.measures}
        for kind, _, *content in self._db.execute("SELECT * FROM names ORDER BY first"):
            names = tables[kind]
            names.update({tuple(n): i for i, n in enumerate(json.loads(_verified(*content)), len(names))})
        known = {kind: len(names) for kind, names in tables.items()}
        stored = dict(self._db.execute("SELECT folder, stamp FROM runs"))
        present = dict(self._stamps())
        for folder in stored.keys() - present.keys():
            self._db.execute("DELETE FROM runs WHERE folder = ?", [folder])
            self._db.execute("DELETE FROM figures WHERE folder = ?", [folder])
        stale = [folder for folder, stamp in present.items() if stored.get(folder) != stamp]
        if len(stale) >= _NOTABLE_RUNS:
            self._say(f"Indexing {len(stale):,} runs in {self._results}")
        for folder in stale:
            self._add(folder, present[folder])
        for kind, names in tables.items():
            if added := list(names)[known[kind] :]:
                listed = json.dumps(added).encode()
                row = kind, known[kind], zlib.crc32(listed), listed
                self._db.execute("INSERT INTO names VALUES (?, ?, ?, ?)", row)

    def _stamps(self) -> Iterable[tuple[bytes, str]]:
        for folder in run_folders(self._results):
            with suppress(FileNotFoundError):
                status = (folder / JOURNAL).stat()
                yield os.fsencode(folder.relative_to(self._results)), f"{status.st_size} {status.st_mtime_ns}"

    def _add(self, name: bytes, stamp: str) -> None:
        folder, packed = self._results / os.fsdecode(name), b""
        try:
            summary, packed = self._digest(read_contents(folder))
        except UsageError as error:
            summary = {"error": str(error)}
        except OSError as error:
            summary, stamp = {"error": f"{folder / JOURNAL}: {error.strerror}"}, ""  # it may open next time
        except (TypeError, KeyError, ValueError, AttributeError):
            summary = {"error": f"{folder / JOURNAL}: damaged; `runner show` names the line"}
        self._db.execute("REPLACE INTO runs VALUES (?, ?, ?)", [name, stamp, json.dumps(summary)])
        self._db.execute("REPLACE INTO figures VALUES (?, ?, ?)", [name, zlib.crc32(packed), packed])

    def _digest(self, contents: Contents) -> tuple[dict[str, Any], bytes]:
        run, measures = run_from(contents.run), self.measures
        rows = []
        outcomes: Counter[str] = Counter()
        setups: dict[tuple[str, str, str], int] = {}
        for result in contents.results:
            method = result.get("method", {})
            place = result["device"], result["backend"], repr(method)
            if place not in setups:
                setups[place] = self.setups[tuple(setup_of(run, *place[:2], method))]
            prefix, case = setups[place] << MEASURE_BITS, (result["config"], result["suite"], result["id"])
            passed, found = result["status"] == "passed", set()
            for position, metric in enumerate(result["metrics"]):
                state = "unchecked" if passed else "failed"
                if verdict := metric.get("verdict"):
                    found.add(verdict["outcome"])
                    state = "unconfirmed" if "unconfirmed" in verdict else verdict["outcome"]
                measure = (*case, metric["name"], as_text(metric["labels"]), metric["unit"], metric["better"])
                rows.append((prefix | measures[measure], metric["value"], _STATE[state], not position))
            if found:
                outcomes[min(found, key=WORST_FIRST.index)] += 1
        header = dict(contents.run)
        if run.check:
            header["check"] = {key: getattr(run.check, key) for key in ("baseline", "problems")}
        summary = {
            "run": header,
            "statuses": Counter(result["status"] for result in contents.results),
            "outcomes": outcomes,
            "marks": contents.marks,
        }
        return summary, np.array(rows, FIGURE).tobytes()
