"""A run from start to end, or from where it was cut off."""

import os
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from runner import __version__
from runner.devices.sysfs import host_facts, read_line
from runner.errors import UsageError
from runner.execute.locks import holding
from runner.execute.schedule import Scheduler, scope_of
from runner.judge.limits import Expectations
from runner.model import Device, Job, Params, Result, Run, timestamp
from runner.store.folders import create_run, new_run_id, results_of
from runner.store.journal import Journal, read_header, read_run
from runner.workflow import resuming
from runner.workflow.deadline import DeadlineReached, until
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection

# The labels that CI systems offer, by the variables that hold them.
_CI_LABELS = {
    "commit": ("GITHUB_SHA", "CI_COMMIT_SHA"),
    "build": ("ARTIFACT_RUN_ID",),
    "ci_run": ("GITHUB_RUN_ID", "CI_PIPELINE_ID"),
}


class Observer:
    """Hears how a run is going. This one keeps quiet."""

    def say(self, message: str) -> None: ...

    def begin(self, run: Run, jobs: Sequence[Job]) -> None:
        """`run` holds the results so far, and `jobs` are those still to do."""

    def finished(self, result: Result) -> None: ...


def machine_label(given: str | None) -> str | None:
    return (given or os.environ.get("RUNNER_MACHINE", "")).strip() or None


def selection_of(folder: Path) -> Selection:
    """What a stored run was asked to do."""
    try:
        return msgspec.convert(read_header(folder).request, Selection)
    except ValueError as error:
        raise UsageError(f"{folder}: cannot resume, as its request is damaged ({error})") from error


@dataclass(frozen=True)
class RunOptions:
    """How a run is filed, judged and bounded. Nothing here changes what it measures."""

    machine: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    check: bool = False
    # Gives baselines for a check from outside the history, by case id, with notes on them.
    scores: Callable[[Run], tuple[Mapping[str, float], Sequence[str]]] | None = None
    # Gets the run before its journal says that it is over, so that no kill can fall between the two.
    post: Callable[[Run], None] | None = None
    wishes: Params = field(default_factory=dict)  # stored with the request, for a resume to honour
    backends: Collection[str] = ()  # if given, the only ones that may be used
    # On the monotonic clock: when first measurements stop, and when those of suspects do.
    measure_until: float | None = None
    check_until: float | None = None


def run(
    selection: Selection,
    results: Path,
    observer: Observer,
    resume: Path | None = None,
    run_options: RunOptions | None = None,
) -> Run:
    run_options = run_options or RunOptions()
    stored = None
    if resume:
        stored = read_header(resume)
        results = results_of(resume, results)
        resuming.check_same_filing(stored, run_options.machine, run_options.labels)
        run_options = replace(run_options, check=run_options.check or bool(stored.request.get("check")))
    with ExitStack() as stack:
        try:
            with until(run_options.measure_until):
                jobs = _take_devices(selection, run_options, observer, resume, stack)
                workers = stack.enter_context(ExitStack())
                scheduler = workers.enter_context(Scheduler(_devices(jobs), selection.bin_dir))
                environment = _environment(jobs, scheduler.describe(jobs), selection.bin_dir)
        except DeadlineReached:
            raise UsageError("the deadline came before the device was free and ready") from None
        if stored:
            resuming.check_same_environment(stored, environment)
        folder = resume or create_run(results, _new_run(selection, run_options, environment, len(jobs)), jobs)
        journal = stack.enter_context(Journal(folder))
        _Session(jobs, selection, run_options, observer, folder, journal).complete(
            scheduler, workers, results
        )
    return read_run(folder)


def _devices(jobs: Sequence[Job]) -> list[Device]:
    return list(dict.fromkeys(job.device for job in jobs))


def _take_devices(
    selection: Selection, run_options: RunOptions, observer: Observer, resume: Path | None, stack: ExitStack
) -> list[Job]:
    machine = Machine()
    jobs = place(selection, machine)
    if run_options.backends and (used := {job.backend for job in jobs}) != set(run_options.backends):
        wanted, found = (", ".join(sorted(names)) for names in (run_options.backends, used))
        raise UsageError(f"the back ends were pinned to {wanted}, but this run would use {found}")
    if resume:
        resuming.check_same_jobs(resume, jobs)
    others = machine.survey.gpus if any(scope_of(job) == "node" for job in jobs) else ()
    stack.enter_context(holding([*_devices(jobs), *others], observer.say))
    return jobs


@dataclass
class _Session:
    """A run that holds its devices and its journal."""

    jobs: Sequence[Job]
    selection: Selection
    run_options: RunOptions
    observer: Observer
    folder: Path
    journal: Journal

    def __post_init__(self) -> None:
        self._by_key = {job.key: job for job in self.jobs}
        self._limits = {
            device.id: Expectations([job.case for job in self.jobs if job.device.id == device.id])
            for device in _devices(self.jobs)
        }

    def _enforce(self, result: Result) -> Result:
        return self._limits[result.device].enforce(result)

    def complete(self, scheduler: Scheduler, workers: ExitStack, results: Path) -> None:
        run = read_run(self.folder)
        if run.check and (len(run.results) < len(self.jobs) or any(each.unconfirmed for each in run.results)):
            run = read_run(self.folder, judged=False)  # a deadline cut that check short
        # Workers go before suspects are measured in new ones, and must not be found on the GPU then.
        with workers:
            run = self._measure(run, scheduler)
            ending, state = len(run.results) == len(self.jobs) and not run.finished, {}
            # A device that is gone has already failed its cases.
            with suppress(UsageError, DeadlineReached), until(self.run_options.check_until):
                state = {key: facts["state"] for key, facts in scheduler.describe().items()} if ending else {}
        if self.run_options.check and not run.check:
            run, amended = self._check(run, results)
            self.journal.add_check(run, amended)
        if ending:
            run = replace(run, finished=timestamp(), environment={**run.environment, "final_state": state})
        if self.run_options.post:
            self.run_options.post(run)
        if ending:
            self.journal.append("end", time=run.finished, state=state)

    def _measure(self, so_far: Run, scheduler: Scheduler) -> Run:
        results = list(so_far.results)
        done = {(result.id, result.device) for result in results}
        left = [job for job in self.jobs if job.key not in done]
        self.observer.begin(so_far, left)

        def keep(result: Result) -> None:
            result = self._enforce(result)
            self.journal.add(result)
            results.append(result)
            self.observer.finished(result)

        self._schedule(scheduler, left, keep, self.run_options.measure_until)
        return replace(so_far, results=tuple(results))

    def _schedule(
        self, scheduler: Scheduler, jobs: Sequence[Job], keep: Callable[[Result], None], stop: float | None
    ) -> None:
        try:
            with until(stop):
                scheduler.run(jobs, keep, self.folder)
        except DeadlineReached:
            scheduler.abort()
            self.observer.say("Time is up, so measuring stops")

    def _again(self, keys: Sequence[tuple[str, str]]) -> list[Result]:
        """In new workers, as some noise lasts for as long as a process does."""
        jobs, results = [self._by_key[key] for key in keys], []
        self.observer.say(f"Measuring {len(jobs)} suspect case(s) again")

        def keep(result: Result) -> None:
            self.journal.append("repeat", result=result)
            results.append(result)

        with Scheduler(_devices(jobs), self.selection.bin_dir) as scheduler:
            self._schedule(scheduler, jobs, keep, self.run_options.check_until)
        return results

    def _check(self, run: Run, results: Path) -> tuple[Run, Collection[tuple[str, str]]]:
        from runner.store.history import History
        from runner.workflow.check import Checker

        def tolerance(result: Result) -> float | None:
            value: float | None = self._by_key[result.id, result.device].case.settings.get(
                "tolerance_percent"
            )
            return value

        scores, notes = self.run_options.scores(run) if self.run_options.scores else ({}, ())
        with History(results, self.observer.say) as history:
            checker = Checker(run, history, tolerance, self._by_key, scores)
        checker.remeasure(self._again)
        left = len(self.jobs) - len(run.results)
        problems = [f"the deadline came with {left} of {len(self.jobs)} cases still to do"] if left else []
        return checker.judged(self._enforce, problems, notes), checker.remeasured


def _new_run(selection: Selection, run_options: RunOptions, environment: dict[str, Any], planned: int) -> Run:
    request = asdict(selection.anchored()) | {"check": run_options.check, **run_options.wishes}
    offered = {
        key: os.environ[name] for key, names in _CI_LABELS.items() for name in names if os.environ.get(name)
    }
    return Run(
        new_run_id(),
        timestamp(),
        socket.gethostname(),
        environment,
        planned=planned,
        request=request,
        machine=run_options.machine,
        labels={**offered, **run_options.labels},
    )


def _rocm_version(bin_dir: str | None) -> dict[str, str]:
    """TheRock's results API files figures under it."""
    programs = bin_dir or os.environ.get("THEROCK_BIN_DIR")
    beside = [Path(programs).absolute().parent] if programs else []
    roots = [*beside, Path(os.environ.get("ROCM_PATH", "/opt/rocm"))]
    versions = (
        read_line(Path(root, ".info", name)) for root in roots for name in ("version-rocm", "version")
    )
    return {"rocm": version} if (version := next(filter(None, versions), None)) else {}


def _environment(
    jobs: Sequence[Job], found: dict[str, dict[str, Any]], bin_dir: str | None
) -> dict[str, Any]:
    return {
        "runner": __version__,
        "host": host_facts() | _rocm_version(bin_dir),
        "configs": list(dict.fromkeys(job.case.config for job in jobs)),
        "devices": {device.id: asdict(device) | found[device.id] for device in _devices(jobs)},
    }
