"""A run from start to end, or from where it was cut off."""

import os
import socket
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import msgspec

from runner import __version__
from runner.devices import rocm
from runner.devices.sysfs import host_facts
from runner.errors import UsageError
from runner.execute.environment import named_secrets, redactor_for
from runner.execute.locks import holding
from runner.execute.schedule import Scheduler
from runner.execute.standby import Standby, has_gpu_driver
from runner.judge.limits import Expectations
from runner.model import Device, Job, Result, Run, timestamp
from runner.model.facts import DeviceFacts, DeviceState, EnvironmentFacts, RequestFacts, extended
from runner.spec.registry import scope_of
from runner.store.folders import create_run, new_run_id, results_of
from runner.store.journal import Journal, read_header, read_run
from runner.workflow import ci, resuming, set_secrets
from runner.workflow.deadline import DeadlineReached, until
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection


class Observer:
    """Is told how a run is going. This base class does nothing with it."""

    def say(self, message: str) -> None: ...

    def begin(self, run: Run, jobs: Sequence[Job]) -> None:
        """Is called before measuring. `run` holds the results so far, and `jobs` are those still to do."""

    def finished(self, result: Result) -> None: ...

    def remeasuring(self, jobs: Sequence[Job]) -> None:
        """Is called before each round in which a check measures cases again."""


def machine_label(given: str | None) -> str | None:
    return (given or os.environ.get("RUNNER_MACHINE", "")).strip() or None


def selection_of(folder: Path) -> Selection:
    """Returns what a stored run was asked to do."""
    try:
        return msgspec.convert(read_header(folder).request, Selection)
    except ValueError as error:
        raise UsageError(f"{folder}: cannot resume, as its request is damaged ({error})") from error


@dataclass(frozen=True)
class RunOptions:
    """How a run is stored, judged and limited in time. Nothing here changes what it measures."""

    machine: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    check: bool = False
    # Gives baselines for a check from outside the history, by case id, with notes on them.
    scores: Callable[[Run], tuple[Mapping[str, float], Sequence[str]]] | None = None
    trial: bool | None = None  # None makes it one in a pull request
    request: RequestFacts = field(
        default_factory=lambda: RequestFacts()
    )  # the caller's flags, kept for a resume
    backends: Collection[str] = ()  # if given, the only ones that may be used
    nodes: int | None = None  # in a fleet run, the job's; only the suites for that many are run
    # On the monotonic clock: when first measurements stop, and when those of suspects do.
    measure_until: float | None = None
    check_until: float | None = None


def run(
    selection: Selection,
    results: Path,
    observer: Observer,
    resume: Path | None = None,
    options: RunOptions | None = None,
) -> Run:
    """Measures, stores and, if asked, judges a run."""
    with running(selection, results, observer, resume, options) as finished:
        return finished


@contextmanager
def running(
    selection: Selection,
    results: Path,
    observer: Observer,
    resume: Path | None = None,
    options: RunOptions | None = None,
) -> Iterator[Run]:
    """Does what `run` does, and yields the run before its journal records the end.

    A run that is killed inside the block can be resumed, so work that must follow every run belongs there.
    """
    options, stored = options or RunOptions(), None
    if resume:
        stored, results = read_run(resume), results_of(resume, results)
        if not stored.environment["devices"]:
            raise UsageError(
                f"{resume}: that night could not start, so there is nothing to resume; run it again"
            )
        resuming.check_same_request(stored, options.machine, options.labels)
        if options.trial not in (None, stored.is_trial):
            raise UsageError(f"{resume}: a resume cannot change whether the run is a trial")
        options = replace(options, check=options.check or stored.request.get("check", False))
    with ExitStack() as stack:
        try:
            with until(options.measure_until):
                standby = stack.enter_context(Standby()) if has_gpu_driver() else None
                jobs = _take_devices(selection, options, observer, resume, stack)
                workers = stack.enter_context(ExitStack())
                scheduler = workers.enter_context(Scheduler(jobs, selection.bin_dir, options.check, standby))
                environment = environment_of(jobs, scheduler.describe(jobs), selection.bin_dir)
                if stored:
                    resuming.check_same_environment(stored, environment)
                    _check_software(stored, jobs, scheduler)
        except DeadlineReached:
            raise UsageError("the deadline came before the device was free and ready") from None
        folder = resume or create_run(results, new_run(selection, options, environment, jobs), jobs)
        journal = stack.enter_context(Journal(folder))
        end = _Session(jobs, selection, options, observer, folder, journal).complete(
            scheduler, workers, results
        )
        run = read_run(folder)
        if end is None:
            yield run
        else:
            yield (
                run := replace(run, finished=timestamp(), environment={**run.environment, "final_state": end})
            )
            journal.append("end", time=run.finished, state=end)


def _devices(jobs: Sequence[Job]) -> list[Device]:
    return list(dict.fromkeys(job.device for job in jobs))


def _take_devices(
    selection: Selection, options: RunOptions, observer: Observer, resume: Path | None, stack: ExitStack
) -> list[Job]:
    """Plans the run, waits for its devices' locks, and returns its jobs."""
    machine = Machine()
    jobs = place(selection, machine, nodes=options.nodes)
    if options.backends and (used := {job.backend for job in jobs}) != set(options.backends):
        wanted, found = (", ".join(sorted(names)) for names in (options.backends, used))
        raise UsageError(f"the back ends were pinned to {wanted}, but this run would use {found}")
    if resume:
        cases = [job.case for job in jobs]
        resuming.check_same_jobs(resume, jobs, redactor_for(cases))
        given = options.request.get("variables", {})
        resuming.check_no_new_variables(read_header(resume), given, named_secrets(cases))
    others = machine.survey.gpus if any(scope_of(job.case) == "node" for job in jobs) else ()
    stack.enter_context(holding([*_devices(jobs), *others], observer.say))
    return jobs


def _check_software(stored: Run, jobs: Sequence[Job], scheduler: Scheduler) -> None:
    """Refuses to resume with another program or library than the run's earlier cases had."""
    earlier = {(result.id, result.device): result for result in stored.results if result.software}
    for device, found in scheduler.software([job for job in jobs if job.key in earlier]).items():
        for case, software in found.items():
            resuming.check_same_software(stored.folder, earlier[case, device], software)


@dataclass
class _Session:
    """A run that holds its devices and its journal."""

    jobs: Sequence[Job]
    selection: Selection
    options: RunOptions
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

    def complete(
        self, scheduler: Scheduler, workers: ExitStack, results: Path
    ) -> dict[str, DeviceState] | None:
        """Measures and judges what is left. If that ends the run, returns each device's final state."""
        run = read_run(self.folder)
        if run.check and (len(run.results) < len(self.jobs) or any(each.unconfirmed for each in run.results)):
            run = read_run(self.folder, judged=False)  # a deadline cut that check short
        # Workers go before suspects are measured in new ones, and must not be found on the GPU then.
        with workers:
            run = self._measure(run, scheduler)
            ending, state = len(run.results) == len(self.jobs) and not run.finished, {}
            # A device that is gone has already failed its cases.
            with suppress(UsageError, DeadlineReached), until(self.options.check_until):
                state = {key: facts["state"] for key, facts in scheduler.describe().items()} if ending else {}
        if self.options.check and not run.check:
            self.journal.add_check(*self._check(run, results))
        return state if ending else None

    def _measure(self, so_far: Run, scheduler: Scheduler) -> Run:
        results = list(so_far.results)
        done = {(result.id, result.device) for result in results}
        left = [job for job in self.jobs if job.key not in done]
        self.observer.begin(so_far, left)

        # A program tells its version only by running, so a resume can compare it no sooner than here.
        earlier = {each.software.path: each for each in results if each.software and each.software.version}

        def keep(result: Result) -> None:
            if result.software and result.software.path in earlier:
                resuming.check_same_software(self.folder, earlier[result.software.path], result.software)
            result = self._enforce(result)
            self.journal.add(result)
            results.append(result)
            self.observer.finished(result)

        self._schedule(scheduler, left, keep, self.options.measure_until)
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
        """Measures suspects again, in new workers: some noise lasts for as long as a process does."""
        jobs, results = [self._by_key[key] for key in keys], []
        self.observer.remeasuring(jobs)

        def keep(result: Result) -> None:
            self.journal.append("repeat", result=result)
            results.append(result)

        with Scheduler(jobs, self.selection.bin_dir, retry_crashes=True) as scheduler:
            self._schedule(scheduler, jobs, keep, self.options.check_until)
        return results

    def _check(self, run: Run, results: Path) -> tuple[Run, Collection[tuple[str, str]]]:
        from runner.store.history import History
        from runner.workflow.check import Checker

        def tolerance(result: Result) -> float | None:
            return self._by_key[result.id, result.device].case.settings.tolerance_percent

        scores, notes = self.options.scores(run) if self.options.scores else ({}, ())
        with History(results, self.observer.say) as history:
            checker = Checker(run, history, tolerance, self._by_key, scores)
        checker.remeasure(self._again)
        left = len(self.jobs) - len(run.results)
        problems = [f"the deadline came with {left} of {len(self.jobs)} cases still to do"] if left else []
        return checker.judged(self._enforce, problems, notes), checker.remeasured


def new_run(
    selection: Selection, options: RunOptions, environment: EnvironmentFacts, jobs: Sequence[Job]
) -> Run:
    trial = ci.is_pull_request() if options.trial is None else options.trial
    redact = redactor_for(job.case for job in jobs)
    selection = replace(selection.anchored(), sets=set_secrets.masked(selection.sets, redact))
    request = extended(
        RequestFacts(check=options.check, trial=trial), {**asdict(selection), **options.request}
    )
    if "variables" in request:  # a digest would give a short password away, and a secret may be renewed
        named = named_secrets(job.case for job in jobs)
        request["variables"] = {key: value for key, value in request["variables"].items() if key not in named}
    return Run(
        new_run_id(),
        timestamp(),
        socket.gethostname(),
        environment,
        planned=len(jobs),
        request=request,
        machine=options.machine,
        labels=redact({**ci.labels(), **options.labels}),
    )


def environment_of(
    jobs: Sequence[Job], found: Mapping[str, DeviceFacts], bin_dir: str | None
) -> EnvironmentFacts:
    host = host_facts()
    if version := rocm.version(bin_dir):
        host["rocm"] = version
    return {
        "runner": __version__,
        "host": host,
        "configs": list(dict.fromkeys(job.case.config for job in jobs)),
        "devices": {device.id: extended(found[device.id], asdict(device)) for device in _devices(jobs)},
    }
