"""A run from start to end, or from where it was cut off."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from runner import __version__
from runner.errors import UsageError
from runner.execute.locks import holding
from runner.execute.schedule import Scheduler, scope_of
from runner.hardware.sysfs import host_facts
from runner.model import Device, Job, Result, Run, timestamp
from runner.store.folders import create_run, new_run_id, read_resolved_config, resolved_config
from runner.store.journal import Journal, read_run
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection


class Observer:
    """Hears how a run is going. This one keeps quiet."""

    def say(self, message: str) -> None: ...

    def begin(self, run: Run, jobs: Sequence[Job]) -> None:
        """`run` holds the results so far, and `jobs` are those still to do."""

    def finished(self, result: Result) -> None: ...


def selection_of(folder: Path) -> Selection:
    """What a stored run was asked to do."""
    request = read_run(folder).request
    return Selection(
        **{key: value for key, value in request.items() if key in Selection.__dataclass_fields__}
    )


@dataclass(frozen=True)
class Conduct:
    """How a run is filed and judged. Nothing here changes what it measures."""

    machine: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


def run(
    selection: Selection,
    results: Path,
    observer: Observer,
    resume: Path | None = None,
    conduct: Conduct | None = None,
) -> Run:
    conduct = conduct or Conduct()
    machine = Machine()
    jobs = place(selection, machine)
    devices = list(dict.fromkeys(job.device for job in jobs))
    if resume:
        _check_same_jobs(resume, jobs)
    others = machine.survey.gpus if any(scope_of(job) == "node" for job in jobs) else ()
    with holding([*devices, *others], observer.say), Scheduler(devices, selection.bin_dir) as scheduler:
        environment = _environment(devices, jobs, scheduler.describe(jobs))
        if resume:
            _check_same_environment(read_run(resume), environment)
        folder = resume or create_run(results, _new_run(selection, conduct, environment, len(jobs)), jobs)
        with Journal(folder) as journal:
            _complete(read_run(folder), jobs, scheduler, journal, observer)
    return read_run(folder)


def _complete(
    so_far: Run, jobs: Sequence[Job], scheduler: Scheduler, journal: Journal, observer: Observer
) -> None:
    done = {(result.id, result.device) for result in so_far.results}
    left = [job for job in jobs if job.key not in done]
    observer.begin(so_far, left)

    def keep(result: Result) -> None:
        journal.add(result)
        observer.finished(result)

    scheduler.run(left, keep, so_far.folder)
    if left or not so_far.finished:
        state = {}
        with suppress(UsageError):  # a device that is gone has already failed its cases
            state = {key: facts["state"] for key, facts in scheduler.describe().items()}
        journal.append("end", time=timestamp(), state=state)


def _new_run(selection: Selection, conduct: Conduct, environment: dict[str, Any], planned: int) -> Run:
    request = asdict(selection.anchored())
    return Run(
        new_run_id(),
        timestamp(),
        socket.gethostname(),
        environment,
        planned=planned,
        request=request,
        machine=conduct.machine,
        labels=conduct.labels,
    )


def _environment(
    devices: list[Device], jobs: Sequence[Job], found: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    return {
        "runner": __version__,
        "host": host_facts(),
        "configs": list(dict.fromkeys(job.case.config for job in jobs)),
        "devices": {device.id: asdict(device) | found[device.id] for device in devices},
    }


def _refuse_resume(folder: Path | None, change: str) -> UsageError:
    return UsageError(f"{folder}: cannot resume, as {change}; its figures would not belong together")


def _check_same_jobs(folder: Path, jobs: Sequence[Job]) -> None:
    read_run(folder)  # refuses a newer format before its config is compared
    before, now = read_resolved_config(folder), resolved_config(jobs)
    if before.keys() != now.keys():
        raise _refuse_resume(folder, f"it ran on {', '.join(before)}, not {', '.join(now)}")
    for device in now:
        for suite in {*before[device], *now[device]}:
            # A longer time-out changes no figure, and is often why a run is resumed.
            old, new = (
                {**entry, "settings": {**entry.get("settings", {}), "timeout": None}}
                for entry in (before[device].get(suite, {}), now[device].get(suite, {}))
            )
            if old != new:
                raise _refuse_resume(folder, f"suite {suite} has changed (config, overrides or flags)")


def _check_same_environment(stored: Run, environment: dict[str, Any]) -> None:
    for key, device in environment["devices"].items():
        for fact in ("name", "driver", "libraries"):
            if (before := stored.environment["devices"][key][fact]) != device[fact]:
                raise _refuse_resume(stored.folder, f"the {fact} changed from {before} to {device[fact]}")
