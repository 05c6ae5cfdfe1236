"""A run's journal: one JSON record a line, only ever appended to."""

import fcntl
import json
import os
import time
from codecs import BOM_UTF8
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.errors import UsageError
from runner.model import Result, Run, Verdict
from runner.store.decisions import renamed
from runner.store.lines import KINDS, Begin, Checked, End, Kind, Mark, Measured, Renamed, decode
from runner.store.migrate import upgraded
from runner.store.records import check_version, format_of, run_header, to_data

JOURNAL = "journal.jsonl"
# A written line survives any kill. This bounds what a power cut takes, at no cost to quick cases.
_SYNC_SECONDS = 1.0


class Busy(UsageError):
    """Another process is writing the journal."""


class Journal:
    """Appends to the journal in `folder`, as its only writer."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        try:
            self._file = self._path.open("a+b", buffering=0)
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from error
        self._synced = 0.0
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise Busy(f"{folder}: this run is still going") from None
        self._file.seek(0)
        content = self._file.read()
        if tail := content[content.rfind(b"\n") + 1 :]:
            if _is_torn(tail):
                self._file.truncate(len(content) - len(tail))
            else:
                self._write(b"\n")

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def append(self, kind: str, **content: Any) -> None:
        self._write(json.dumps({"type": kind, **content}, default=to_data, allow_nan=False).encode() + b"\n")

    def _write(self, line: bytes) -> None:
        try:
            while line:
                line = line[self._file.write(line) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error

    def begin(self, run: Run) -> None:
        self.append("run", format_version=format_of(run), run=run_header(run))

    def add(self, result: Result) -> None:
        self.append("result", result=result)

    def add_check(self, judged: Run, amended: Container[tuple[str, str]]) -> None:
        """Stores the verdicts and the `amended` results in one record, so that a kill leaves all or none."""
        verdicts: dict[str, dict[str, list[Verdict | None]]] = {}
        for result in judged.results:
            verdicts.setdefault(result.device, {})[result.id] = [each.verdict for each in result.metrics]
        changed = [result for result in judged.results if (result.id, result.device) in amended]
        self.append("check", check=judged.check, verdicts=verdicts, amended=changed)


def _is_torn(line: bytes) -> bool:
    """Whether a last line was cut short by a crash. One that only lacks its line end is whole."""
    if not line.endswith(b"\n"):
        try:
            decode(line, Kind)
        except ValueError:
            return True
    return False


def _damaged(folder: Path, number: int, cause: object) -> UsageError:
    advice = "restore the file, or delete the run" if number == 1 else "delete the line to read the rest"
    return UsageError(f"{folder / JOURNAL}:{number}: damaged record ({cause!s:.200}); {advice}")


def _decoded(folder: Path, kinds: Mapping[str, Any], other: Any = None) -> Iterator[tuple[int, Any]]:
    """Yields records with their line numbers. A type not in `kinds` is read as `other`, or skipped."""
    path = folder / JOURNAL
    with path.open("rb") as file:
        for number, saved in enumerate(file, start=1):
            line = saved.removeprefix(BOM_UTF8)
            if line.isspace() or _is_torn(line):
                continue
            try:
                kind = decode(line, Kind)
                check_version(path, kind.format_version)
                if shape := kinds.get(kind.type, other):
                    yield number, decode(line, shape)
            except ValueError as error:
                raise _damaged(folder, number, error) from error


def records(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields every record as JSON data, with its line number."""
    return _decoded(folder, {}, dict)


def _header(folder: Path, lines: Iterator[tuple[int, Any]]) -> Run:
    _, first = next(lines, (0, None))
    if not isinstance(first, Begin):
        raise _damaged(folder, 1, "it does not describe a run")
    return replace(first.run, results=(), finished=None, check=None, folder=folder)


def read_header(folder: Path) -> Run:
    """Returns the run as it began. Only the first line is read."""
    return _header(folder, _decoded(folder, KINDS))


def read_journal(folder: Path, judged: bool = True) -> tuple[Run, list[Mark], list[Renamed]]:
    """Returns the run and every decision on it. Unless `judged`, the run is as it was first measured."""
    lines = _decoded(folder, KINDS)
    run = _header(folder, lines)
    results: dict[tuple[str, str], Result] = {}
    marks: list[Mark] = []
    renames: list[Renamed] = []
    checked = end = None
    for number, record in lines:
        if isinstance(record, Measured):
            result = record.result
            if result.device not in run.environment["devices"]:
                raise _damaged(folder, number, "its device is not one of the run's")
            results[result.device, result.id] = result
            checked = end = None  # the run was resumed, so those were of a part
        elif isinstance(record, Checked):
            checked = number, record
        elif isinstance(record, End):
            end = record
        elif isinstance(record, Mark):
            marks.append(record)
        elif isinstance(record, Renamed):
            renames.append(record)
        else:
            raise _damaged(folder, number, "a second run begins here")
    if checked and judged:
        try:
            _apply(checked[1], results)
        except ValueError as error:
            raise _damaged(folder, checked[0], "its verdicts do not fit the results") from error
        run = replace(run, check=checked[1].check)
    if end and len(results) >= run.planned:  # a damaged line may have been deleted
        run = replace(run, finished=end.time, environment={**run.environment, "final_state": end.state})
    return upgraded(replace(run, results=tuple(results.values()))), marks, renames


def _apply(checked: Checked, results: dict[tuple[str, str], Result]) -> None:
    results.update({key: each for each in checked.amended if (key := (each.device, each.id)) in results})
    for (device, case), result in results.items():
        if verdicts := checked.verdicts.get(device, {}).get(case):
            for metric, verdict in zip(result.metrics, verdicts, strict=True):
                # Nobody else has it yet, and copying each would slow a rebuild of the index by half.
                object.__setattr__(metric, "verdict", verdict)


def read_run(folder: Path, judged: bool = True) -> Run:
    return read_journal(folder, judged)[0]


def read_renamed(folder: Path) -> Run:
    """Returns the run with the names that its cases have in the history."""
    return renamed(*read_journal(folder))[0]
