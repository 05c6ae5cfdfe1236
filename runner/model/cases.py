"""What is to be run, and where."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.model.facts import Params
from runner.model.results import Findings, Result

DEFAULT_TIMEOUT_SECONDS = 600.0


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
