"""The records that pass between the stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

Params = Mapping[str, Any]
Status = Literal["passed", "failed", "timeout", "skipped"]
Better = Literal["higher", "lower"]
Outcome = Literal["new", "same", "improved", "regressed", "inconclusive"]
WORST_FIRST: tuple[Outcome, ...] = ("regressed", "inconclusive", "improved", "same", "new")

# Enough for 2,000 launches of the slowest shipped GEMM on a small GPU.
DEFAULT_TIMEOUT_SECONDS = 600.0
# Programs round what they print, so a rate and its time agree no better than this.
ALIKE_PERCENT = 0.05


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True, slots=True)
class Case:
    """One point of a suite's matrix."""

    id: str
    config: str
    suite: str
    workload: str
    params: Params
    settings: Params = field(default_factory=dict)
    directory: Path = Path()  # relative paths in the config start here

    def option(self, name: str, default: Any = None) -> Any:
        """A value that the matrix or, failing that, the suite may give."""
        return self.params.get(name, self.settings.get(name, default))

    @property
    def timeout_seconds(self) -> float:
        return float(self.settings.get("timeout", DEFAULT_TIMEOUT_SECONDS + self.settings.get("min_time", 0)))


@dataclass(frozen=True, slots=True)
class Device:
    """A GPU, or the CPU of a machine that has none."""

    id: str  # a UUID or bus id, never an index alone
    index: int  # among the devices visible to this process
    vendor: str  # nvidia, amd, intel or cpu
    name: str
    families: tuple[str, ...]
    bus_id: str | None = None
    memory_bytes: int | None = None
    driver: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a metric compares with its baseline."""

    outcome: Outcome
    baseline: float | None = None
    # Positive is better. A time counts as the rate that it stands for, so twice the time is -50%.
    change_percent: float | None = None
    reason: str | None = None
    threshold_percent: float | None = None  # the tolerance or the series' noise, whichever is greater
    runs: int | None = None  # that the baseline rests on
    figures: tuple[float, ...] = ()  # of a suspect that was measured again; the value is their median
    unconfirmed: bool | None = None  # it looked regressed, and could not be measured again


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
    method: Params = field(default_factory=dict)  # figures compare only where this is equal
    details: Params = field(default_factory=dict)  # measurement, verification, telemetry ...
    notes: tuple[str, ...] = ()
    log: str | None = None  # relative to the run's folder
    log_tail: str | None = None

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timeout")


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
        """The suite whose mean it joins. Our own kernels are never averaged with the library's."""
        return f"{self.suite} (tuned)" if self.is_tuned else self.suite

    @property
    def outcome(self) -> Outcome | None:
        """The worst of the metrics' verdicts. Count these: several metrics may restate one timing."""
        found = {metric.verdict.outcome for metric in self.metrics if metric.verdict}
        return next((outcome for outcome in WORST_FIRST if outcome in found), None)

    @property
    def unconfirmed(self) -> bool:
        return any(metric.verdict and metric.verdict.unconfirmed for metric in self.metrics)


@dataclass(frozen=True, slots=True)
class Job:
    """A case with the place where it runs."""

    case: Case
    backend: str
    device: Device

    @property
    def key(self) -> tuple[str, str]:
        return self.case.id, self.device.id

    def result(self, findings: Findings, started: str, seconds: float) -> Result:
        case = self.case
        return Result(
            **{name: getattr(findings, name) for name in Findings.__dataclass_fields__},
            id=case.id,
            config=case.config,
            suite=case.suite,
            workload=case.workload,
            params=case.params,
            backend=self.backend,
            device=self.device.id,
            started=started,
            seconds=round(seconds, 4),
        )


@dataclass(frozen=True, slots=True)
class SuiteChange:
    """The geometric mean of a suite's changes, in which each case weighs the same."""

    config: str
    suite: str
    device: str
    change_percent: float
    cases: int


@dataclass(frozen=True, slots=True)
class Missing:
    """A case, or one of its metrics, that had a figure before and has none now."""

    id: str
    device: str  # as people read it, for it may be gone too
    reason: str


@dataclass(frozen=True, slots=True)
class Difference:
    """A fact of the environment that changed."""

    what: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """What judging a run found, beside each metric's verdict."""

    baseline: str  # in words that follow "compared with"
    suites: tuple[SuiteChange, ...] = ()
    missing: tuple[Missing, ...] = ()
    differences: tuple[Difference, ...] = ()
    problems: tuple[str, ...] = ()  # each fails the run
    notes: tuple[str, ...] = ()
    remeasurements: int = 0
    against: str | None = None  # the other run's id, when two runs were compared


@dataclass(frozen=True, slots=True)
class Change:
    result: Result
    metric: Metric
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    started: str
    host: str
    environment: Params
    results: tuple[Result, ...] = ()
    planned: int = 0
    finished: str | None = None  # None while any planned case has no result
    request: Params = field(default_factory=dict)  # the configs and flags that were given
    folder: Path | None = None
    machine: str | None = None  # the user's label, which stands for the host in the history
    labels: Mapping[str, str] = field(default_factory=dict)  # commit, build, CI run ...
    check: Check | None = None  # None unless the run was judged

    def device_name(self, device_id: str) -> str:
        return str(self.environment.get("devices", {}).get(device_id, {}).get("name", device_id))

    @property
    def passed(self) -> bool:
        """Whole, with nothing failed, and not empty of evidence."""
        statuses = {result.status for result in self.results}
        return self.finished is not None and "passed" in statuses and statuses <= {"passed", "skipped"}

    @property
    def machine_name(self) -> str:
        return self.machine or self.host

    @property
    def exit_status(self) -> int:
        if not self.passed or (self.check and self.check.problems):
            return 1
        return 3 if any(result.outcome == "regressed" for result in self.results) else 0

    def changes(self) -> list[Change]:
        """What was compared, largest change first. Metrics of a case that moved as one appear once."""
        found = []
        for result in self.results:
            told: dict[object, list[float]] = {}
            for metric in result.metrics:
                if (verdict := metric.verdict) and (change := verdict.change_percent) is not None:
                    alike = told.setdefault((verdict.outcome, *metric.labels.items()), [])
                    if all(abs(change - other) > ALIKE_PERCENT for other in alike):
                        alike.append(change)
                        found.append(Change(result, metric, verdict))
        return sorted(found, key=lambda change: -abs(change.verdict.change_percent or 0))
