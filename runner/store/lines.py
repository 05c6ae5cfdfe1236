"""The kinds of record in a journal, which docs/results.md describes. No name here may change."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from runner.model import Check, Result, Run, Verdict
from runner.model.facts import EnvironmentFacts, RequestFacts

T = TypeVar("T")


class Kind(Struct):
    type: str
    format_version: int = 0


class Begin(Struct):
    format_version: int
    run: Run

    def __post_init__(self) -> None:
        msgspec.convert(self.run.environment, EnvironmentFacts)
        msgspec.convert(self.run.request, RequestFacts)
        if not datetime.fromisoformat(self.run.started).tzinfo:
            raise ValueError("the time of the start has no zone")


class Measured(Struct):
    result: Result


class Checked(Struct):
    check: Check
    verdicts: dict[str, dict[str, list[Verdict | None]]]  # by device and case, one for each metric
    amended: list[Result] = []  # as they stand after being measured again


class End(Struct):
    time: str
    state: Mapping[str, Any]  # by device id


class Mark(Struct, frozen=True):
    """A decision of `runner baseline`."""

    action: Literal["accept", "pin", "known", "clear"]
    time: str
    cases: frozenset[str] | None = None  # None for all
    of: tuple[str, ...] = ()  # the kinds of decision that a clear takes back
    reason: str | None = None
    until: str | None = None  # the last day on which a known problem does not fail the check

    @property
    def description(self) -> str:
        until = f" until {self.until}" if self.until else ""
        return f"{self.action}{until}: {self.reason}" if self.reason else self.action


class Renamed(Struct, frozen=True):
    """A decision of `runner history rename`. Both names are a config, `config/suite`, or a case's id."""

    old: str
    new: str


KINDS: dict[str, type[Struct]] = {
    "run": Begin,
    "result": Measured,
    "check": Checked,
    "end": End,
    "baseline": Mark,
    "known": Mark,  # a record of its own, which earlier releases pass over
    "rename": Renamed,
}


def decode(line: bytes, kind: type[T]) -> T:
    """Raises ValueError for a line of another shape. Unknown keys are ignored."""
    try:
        if b"\\ud" in line:  # file names may hold lone surrogates, which only the slower parser reads
            return msgspec.convert(json.loads(line), kind)
        return msgspec.json.decode(line, type=kind)
    except RecursionError:
        raise ValueError("nested too deeply") from None
