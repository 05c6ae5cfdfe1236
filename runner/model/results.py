"""What running one case finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from runner.model.facts import Details, Method, Params
from runner.model.verdicts import WORST_FIRST, Better, Category, Verdict
from runner.work import NOT_VERIFIED

Status = Literal["passed", "failed", "timeout", "skipped"]


@dataclass(frozen=True, slots=True)
class Software:
    """The program or library that a case measured."""

    path: str
    sha256: str | None = None  # of the file's content; None if it cannot be read
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    value: float
    unit: str
    better: Better
    labels: Mapping[str, str] = field(default_factory=dict)
    interval: tuple[float, float] | None = None  # 95% confidence
    verdict: Verdict | None = None

    @property
    def title(self) -> str:
        return " ".join([self.name, *(f"{key}={value}" for key, value in self.labels.items())])


@dataclass(frozen=True, slots=True)
class Findings:
    """What running a case found, before it is tied to a case and a device."""

    status: Status = "passed"
    reason: str | None = None
    metrics: tuple[Metric, ...] = ()  # the first is the headline
    method: Method = field(default_factory=lambda: Method())  # figures compare only where this is equal
    details: Details = field(default_factory=lambda: Details())
    notes: tuple[str, ...] = ()
    log: str | None = None  # relative to the run's folder
    log_tail: str | None = None
    software: Software | None = None
    flaky: str | None = None  # why a first try failed, if a second one passed

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timeout")

    @property
    def is_unverified(self) -> bool:
        """Whether a user's function was timed without a check of its output's values."""
        return any(note.startswith(NOT_VERIFIED) for note in self.notes)


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Findings):
    id: str
    config: str
    suite: str
    workload: str
    params: Params
    backend: str
    device: str
    started: str
    seconds: float

    @property
    def is_tuned(self) -> bool:
        return self.params.get("impl") == "tuned"

    @property
    def averaged_as(self) -> str:
        """The suite whose mean this result joins. Tuned cases are averaged apart from the library's."""
        return f"{self.suite} (tuned)" if self.is_tuned else self.suite

    @property
    def outcome(self) -> Category | None:
        """The case's worst verdict. Summaries count these, as several metrics may restate one timing."""
        found = {metric.verdict.category for metric in self.metrics if metric.verdict}
        return next((outcome for outcome in WORST_FIRST if outcome in found), None)

    @property
    def unconfirmed(self) -> bool:
        return any(metric.verdict and metric.verdict.unconfirmed for metric in self.metrics)
