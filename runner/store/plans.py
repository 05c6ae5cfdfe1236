"""A run's config.json: its cases and their settings, as planned."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar

from msgspec import Meta, Struct

from runner.errors import UsageError
from runner.model import Job, Result, Run
from runner.store.lines import decode

T = TypeVar("T")
PLAN = "config.json"


class _Suite(TypedDict):
    workload: str
    settings: dict[str, Any]
    cases: dict[str, Any]


class _Tolerance(Struct):
    tolerance_percent: Annotated[float, Meta(ge=0, lt=100)] | None = None


class _Judging(Struct):
    settings: _Tolerance


def resolved_config(jobs: Sequence[Job]) -> dict[str, Any]:
    """All that decides what the jobs measure, by device and then by `config/suite`."""
    resolved: dict[str, Any] = {}
    for job in jobs:
        case = job.case
        suite = resolved.setdefault(job.device.id, {}).setdefault(
            f"{case.config}/{case.suite}", {"workload": case.workload, "settings": case.settings, "cases": {}}
        )
        suite["cases"][case.id] = {"backend": job.backend, "params": case.params}
    return resolved


def _read_resolved(folder: Path, shape: type[T]) -> T:
    try:
        return decode((folder / PLAN).read_bytes(), shape)
    except FileNotFoundError:
        raise UsageError(f"{folder / PLAN}: missing") from None
    except ValueError as error:
        raise UsageError(f"{folder / PLAN}: damaged ({error})") from error


def read_resolved_config(folder: Path) -> dict[str, Any]:
    return _read_resolved(folder, dict[str, dict[str, _Suite]])


def tolerances_of(run: Run) -> Callable[[Result], float | None]:
    """As the run's suites set them."""
    resolved = {}
    with suppress(OSError, UsageError):  # a journal alone is a whole run
        resolved = _read_resolved(run.folder, dict[str, dict[str, _Judging]]) if run.folder else {}

    def tolerance(result: Result) -> float | None:
        suite = resolved.get(result.device, {}).get(f"{result.config}/{result.suite}")
        return suite.settings.tolerance_percent if suite else None

    return tolerance
