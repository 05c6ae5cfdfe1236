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

# Enough for 2,000 launches of the slowest shipped GEMM on a small GPU.
DEFAULT_TIMEOUT_SECONDS = 600.0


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
    change_percent: float | None = None  # positive is better, whatever the metric's direction
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    value: float
    unit: str
    better: Better
    labels: Mapping[str, str] = field(default_factory=dict)
    interval: tuple[float, float] | None = None  # 95% confidence
    verdict: Verdict | None = None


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

    def device_name(self, device_id: str) -> str:
        return str(self.environment.get("devices", {}).get(device_id, {}).get("name", device_id))

    @property
    def passed(self) -> bool:
        """Whole, with nothing failed, and not empty of evidence."""
        statuses = {result.status for result in self.results}
        return self.finished is not None and "passed" in statuses and statuses <= {"passed", "skipped"}
