"""What is to be run, and where."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from runner.fields import declarations
from runner.model.facts import Params, extended
from runner.model.results import Findings, Result
from runner.model.settings import Settings, series_settings

P = TypeVar("P")
S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, slots=True)
class Case:
    """One point of a suite's matrix."""

    id: str
    config: str
    suite: str
    workload: str
    params: Params
    settings: Settings = field(default_factory=Settings)  # of the class that the workload declares
    directory: Path = Path()  # relative paths in the config start here
    is_turn: bool = False  # it is measured as one short turn of many, in a paired comparison on a CPU
    other_secrets: tuple[str, ...] = ()  # the `secrets` of suites that a filter left out, which it inherits

    def params_as(self, kind: type[P]) -> P:
        """Returns the typed parameters. One that is also a suite key has the suite's value by default."""
        settings, declared = vars(self.settings), declarations(kind)
        inherited = {name: settings[name] for name in declared if settings.get(name) is not None}
        return kind(**{**inherited, **self.params})

    def settings_as(self, kind: type[S]) -> S:
        """Returns the settings, as the class that the case's workload declares or one of its bases."""
        assert isinstance(self.settings, kind)
        return self.settings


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
    skip: str | None = None  # why the case cannot run here
    # For a case that needs the whole node: how many GPUs it has, and which if --device named them.
    node_gpus: int = 1
    node_devices: tuple[Device, ...] = ()

    @property
    def skip_reason(self) -> str | None:
        return self.case.settings.skip or self.skip

    @property
    def key(self) -> tuple[str, str]:
        return self.case.id, self.device.id

    def result(self, findings: Findings, started: str, seconds: float) -> Result:
        """Ties findings to this job. Their method gains the settings that set a series apart."""
        case = self.case
        settings = series_settings(type(case.settings), vars(case.settings), case.params, findings.method)
        if settings and findings.method:
            findings = replace(findings, method=extended(findings.method, settings))
        if reference := case.settings.relative_to:
            findings = replace(findings, details=extended(findings.details, {"relative_to": reference}))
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
