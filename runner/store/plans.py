"""A run's config.json: its cases and their settings, as planned."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar

from msgspec import Meta, Struct

from runner.errors import UsageError
from runner.execute.environment import redactor_for
from runner.fields import Effect
from runner.model import Job, Result, Run
from runner.model.settings import changed
from runner.store.lines import decode

T = TypeVar("T")
PLAN = "config.json"


class PlannedSuite(TypedDict):
    workload: str
    settings: dict[str, Any]  # those that are not at their defaults
    cases: dict[str, Any]
    node_gpus: NotRequired[list[Any]]  # for cases of the whole node: how many GPUs, and the ids of any named


class _SuiteSettings(Struct):
    settings: dict[str, Any]


class _Tolerance(Struct):
    tolerance_percent: Annotated[float, Meta(ge=0, lt=100)] | None = None


class _Judging(Struct):
    settings: _Tolerance


def resolved_config(jobs: Sequence[Job]) -> dict[str, dict[str, PlannedSuite]]:
    """Returns all that decides what the jobs measure, by device and then by `config/suite`."""
    resolved: dict[str, dict[str, PlannedSuite]] = {}
    redact = redactor_for(job.case for job in jobs)
    for job in jobs:
        case, suites = job.case, resolved.setdefault(job.device.id, {})
        if (name := f"{case.config}/{case.suite}") not in suites:
            settings = redact(changed(type(case.settings), vars(case.settings), *Effect))
            suites[name] = PlannedSuite(workload=case.workload, settings=settings, cases={})
        suites[name]["cases"][case.id] = {"backend": job.backend, "params": case.params}
        if job.node_gpus > 1 or job.node_devices:
            suites[name]["node_gpus"] = [job.node_gpus, *(device.id for device in job.node_devices)]
    return resolved


def _read_resolved(folder: Path, shape: type[T]) -> T:
    try:
        return decode((folder / PLAN).read_bytes(), shape)
    except FileNotFoundError:
        raise UsageError(f"{folder / PLAN}: missing") from None
    except ValueError as error:
        raise UsageError(f"{folder / PLAN}: damaged ({error})") from error


def read_resolved_config(folder: Path) -> dict[str, dict[str, PlannedSuite]]:
    return _read_resolved(folder, dict[str, dict[str, PlannedSuite]])


def stored_settings(run: Run) -> dict[tuple[str, str], dict[str, Any]]:
    """Returns each suite's settings by device and `config/suite`. A run that is only a journal has none."""
    resolved = {}
    with suppress(OSError, UsageError):
        resolved = _read_resolved(run.folder, dict[str, dict[str, _SuiteSettings]]) if run.folder else {}
    return {
        (device, name): suite.settings
        for device, suites in resolved.items()
        for name, suite in suites.items()
    }


def tolerances_of(run: Run) -> Callable[[Result], float | None]:
    """Returns a function that gives the `tolerance_percent` of a result's suite, if it set one."""
    resolved = {}
    with suppress(OSError, UsageError):  # a journal alone is a whole run
        resolved = _read_resolved(run.folder, dict[str, dict[str, _Judging]]) if run.folder else {}

    def tolerance(result: Result) -> float | None:
        suite = resolved.get(result.device, {}).get(f"{result.config}/{result.suite}")
        return suite.settings.tolerance_percent if suite else None

    return tolerance
