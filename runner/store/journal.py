"""A run's journal: one JSON record a line, only ever appended to."""

import fcntl
import json
import os
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.errors import UsageError
from runner.model import Result, Run
from runner.store.records import FORMAT_VERSION, result_from, run_from, run_header, to_data

JOURNAL = "journal.jsonl"
# A written line survives any kill. This bounds what a power cut takes, at no cost to quick cases.
_SYNC_SECONDS = 1.0


class Journal:
    """Appends to the journal in `folder`, as its only writer."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._file = self._path.open("a+b", buffering=0)
        self._synced = 0.0
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise UsageError(f"{folder}: this run is still going") from None
        self._file.seek(0)
        self._file.truncate(self._file.read().rfind(b"\n") + 1)  # the part of a line that a crash left

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def append(self, kind: str, **content: Any) -> None:
        line = json.dumps({"type": kind, **content}, default=to_data, allow_nan=False).encode() + b"\n"
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def begin(self, run: Run) -> None:
        self.append("run", format_version=FORMAT_VERSION, run=run_header(run))

    def add(self, result: Result) -> None:
        self.append("result", result=result)

    def add_check(self, judged: Run, amended: Container[tuple[str, str]]) -> None:
        """One record, so that a run is judged whole or not at all. `amended` results changed in the check."""
        self.append(
            "check",
            check=judged.check,
            verdicts=[[metric.verdict for metric in result.metrics] for result in judged.results],
            amended=[result for result in judged.results if (result.id, result.device) in amended],
        )


def records(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The journal's records with their line numbers. A last line with no end was never finished."""
    path = folder / JOURNAL
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not line.endswith(b"\n") or line.isspace():
                continue
            try:
                record = json.loads(line)
                version = record["format_version"] if record["type"] == "run" else 0
                newer = version > FORMAT_VERSION
            except (ValueError, TypeError, KeyError) as error:
                raise _damaged(folder, number) from error
            if newer:
                raise UsageError(f"{path}: format {version} is newer than {FORMAT_VERSION}; upgrade runner")
            yield number, record


def _damaged(folder: Path, number: int) -> UsageError:
    return UsageError(f"{folder / JOURNAL}:{number}: damaged record; delete the line to read the rest")


@dataclass
class Contents:
    """What a journal comes to, as JSON data: making records of it all would slow the history threefold."""

    run: dict[str, Any]
    results: list[dict[str, Any]] = field(default_factory=list)
    marks: list[dict[str, Any]] = field(default_factory=list)  # what `runner baseline` decided, in order


def read_contents(folder: Path, judged: bool = True) -> Contents:
    contents: Contents | None = None
    check = None
    number = 0
    try:
        for number, record in records(folder):
            if contents is None:
                contents = Contents(dict(record["run"]))
            elif record["type"] == "result":
                contents.results.append(record["result"])
                check = None  # the run was resumed, so those verdicts are of a part
            elif record["type"] == "end":
                contents.run["finished"] = record["time"]
                contents.run["environment"]["final_state"] = record["state"]
            elif record["type"] == "check":
                check = number, record
            elif record["type"] == "baseline":
                undone = ("clear", *record.get("of", ()))
                contents.marks = [mark for mark in (*contents.marks, record) if mark["action"] not in undone]
        if contents and check and judged:
            number = check[0]
            _apply_check(contents, check[1])
    except (TypeError, KeyError, ValueError) as error:
        raise _damaged(folder, number) from error
    if contents is None:
        raise UsageError(f"{folder / JOURNAL}: empty; the run ended before it began")
    return contents


def _apply_check(contents: Contents, record: dict[str, Any]) -> None:
    contents.run["check"] = record["check"]
    amended = {(result["id"], result["device"]): result for result in record["amended"]}
    for result, verdicts in zip(contents.results, record["verdicts"], strict=True):
        result |= amended.get((result["id"], result["device"]), ())
        for metric, verdict in zip(result["metrics"], verdicts, strict=True):
            metric["verdict"] = verdict


def read_run(folder: Path, judged: bool = True) -> Run:
    """Unless `judged`, the run as it was first measured."""
    contents = read_contents(folder, judged)
    try:
        run = run_from(contents.run)
        return replace(run, results=tuple(map(result_from, contents.results)), folder=folder)
    except (TypeError, KeyError, AttributeError) as error:
        raise _damaged(folder, _first_unreadable(folder)) from error


def _first_unreadable(folder: Path) -> int:
    for number, record in records(folder):
        try:
            if record["type"] == "result":
                result_from(record["result"])
        except (TypeError, KeyError, AttributeError):
            return number
    return 1
