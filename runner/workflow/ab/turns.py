"""Lets two sides take turns on each case, round after round, until their pairs settle it."""

import random
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.errors import UsageError
from runner.execute.schedule import Scheduler
from runner.judge.paired.gate import Key, criteria_for
from runner.judge.paired.record import CaseRecord
from runner.measure.stopping import PERIOD_SECONDS
from runner.model import Job, Result
from runner.model.facts import DeviceFacts
from runner.model.settings import ProgramSettings, TimedSettings
from runner.spec.registry import workload_of
from runner.spec.workload import NATIVE
from runner.workflow.deadline import DeadlineReached, until

# Without --budget: the least time allowed, and that for a long comparison, in first rounds. The shorter
# one ends the cases that have this many pairs, do not look slower, and would pass the gate.
_DEFAULT_SECONDS = 50
_PATIENT_ROUNDS, _IMPATIENT_ROUNDS, _ENOUGH_PAIRS = 10, 1.6, 5
# A round for the suspects alone lasts for this share of the full round before it.
_SUSPECTS_SHARE = 1 / 3
_PROGRESS_SECONDS = 5
_SHARED_GPU = "another process was using the GPU"  # here the other side always is


@dataclass
class Contender:
    """One side's jobs, and the processes that run them."""

    name: str
    jobs: dict[Key, Job]
    bin_dir: str | None
    facts: dict[str, DeviceFacts] = field(default_factory=dict)  # by device id
    _scheduler: Scheduler | None = None

    def start(self, keys: Sequence[Key], stack: ExitStack) -> Callable[[], None]:
        """Gives the side new processes. Returns a function that readies them for these cases."""
        scheduler = self._scheduler = stack.enter_context(Scheduler(list(self.jobs.values()), self.bin_dir))

        def ready() -> None:
            jobs = [self.jobs[key] for key in keys if key in self.jobs]
            with suppress(UsageError):  # a user's file that this side lacks fails only its own cases
                scheduler.describe([job for job in jobs if workload_of(job.case).user_code])
            try:
                found = scheduler.describe([job for job in jobs if not workload_of(job.case).user_code])
            except UsageError as error:
                raise UsageError(*(f"side {self.name}: {each}" for each in error.problems)) from error
            self.facts = self.facts or found

        return ready

    def turn(self, key: Key, logs: Path | None = None) -> Result:
        """Runs a case once. A worker on the CPU is then stopped, as a library's idle threads may spin."""
        assert self._scheduler
        job, results = self.jobs[key], list[Result]()
        self._scheduler.signal_worker(job.device, signal.SIGCONT)
        self._scheduler.run([one_turn(job)], results.append, logs)
        if job.device.vendor == "cpu":
            self._scheduler.signal_worker(job.device, signal.SIGSTOP)
        return replace(results[0], notes=tuple(note for note in results[0].notes if note != _SHARED_GPU))


def _is_sustained(job: Job) -> bool:
    """Whether each turn must reach its own sustained rate. Quick turns on a GPU would share one clock."""
    return job.device.vendor != "cpu" and job.backend != NATIVE


def one_turn(job: Job) -> Job:
    """Returns the job as one turn measures it."""
    settings = job.case.settings
    if job.backend == NATIVE and isinstance(settings, ProgramSettings):
        settings = replace(settings, repeats=1)
    elif _is_sustained(job) and isinstance(settings, TimedSettings):
        # A short warm-up or time limit would end the turn on the clock that the other side left.
        warmup = max(settings.min_warmup, PERIOD_SECONDS * (settings.timing == "fixed"))
        limit = settings.max_time and max(settings.max_time, 2 * PERIOD_SECONDS)
        settings = replace(settings, min_warmup=warmup, max_time=limit)
    return replace(job, case=replace(job.case, settings=settings, is_turn=job.device.vendor == "cpu"))


class Rounds:
    """Measures until every case is settled or the time is up. Each round has new worker processes."""

    def __init__(
        self,
        a: Contender,
        b: Contender,
        records: dict[Key, CaseRecord],
        logs: Path,
        say: Callable[[str], None],
    ) -> None:
        """`logs` gets the output of each program's first turn on B."""
        self._a, self._b, self._records, self._logs, self._say = a, b, records, logs, say
        self._open = list(records)
        self._orders: dict[Key, list[bool]] = {key: [] for key in records}
        self._number, self._processes = 0, ExitStack()
        self._said = time.monotonic()

    def measure(self, budget_seconds: float | None) -> None:
        start = time.monotonic()
        with suppress(DeadlineReached), self._processes:
            with until(budget_seconds and start + budget_seconds):
                first = self._round(self._open)
            patient, impatient = (
                start + (budget_seconds or max(_DEFAULT_SECONDS, rounds * first))
                for rounds in (_PATIENT_ROUNDS, _IMPATIENT_ROUNDS)
            )
            with until(patient):
                self._later_rounds(first, impatient)
        for key, record in self._records.items():  # the deadline may have cut a round short
            record.end_processes(self._number if self._has_worker(key) else None)
        criteria = criteria_for(self._records)
        for record in self._records.values():
            record.look(criteria(record), last=True)

    def _later_rounds(self, seconds: float, impatient: float) -> None:
        while self._open:
            suspects = [key for key in self._open if self._records[key].is_suspect]
            if 0 < len(suspects) <= len(self._open) / 2:
                self._round(suspects, seconds * _SUSPECTS_SHARE)
            if time.monotonic() > impatient:
                self._open = [key for key in self._open if not _would_pass(self._records[key])]
            seconds = self._round(self._open) if self._open else 0

    def _has_worker(self, key: Key) -> bool:
        return any(key in side.jobs and side.jobs[key].backend != NATIVE for side in (self._a, self._b))

    def _round(self, keys: Sequence[Key], least_seconds: float = 0) -> float:
        """Gives each case some turns, and judges it. Returns how long that took."""
        start = time.monotonic()
        self._number += 1
        if self._number == 1 or any(map(self._has_worker, keys)):
            self._start_processes(keys)
        # Workers are costly to start, so they measure for at least half as long.
        end = time.monotonic() + max(least_seconds, (time.monotonic() - start) / 2)
        going = list(keys)
        while going:
            going = [key for key in going if self._visit(key) and not _is_sustained(self._b.jobs[key])]
            if time.monotonic() >= end:
                break
        records = [self._records[key] for key in keys]
        for key, record in zip(keys, records, strict=True):
            record.end_processes(self._number if self._has_worker(key) else None)
        criteria = criteria_for(self._records)
        for record in records:
            record.look(criteria(record))
        self._open = [k for k in self._open if self._records[k].is_comparable and self._records[k].undecided]
        return time.monotonic() - start

    def _start_processes(self, keys: Sequence[Key]) -> None:
        self._processes.close()
        threads = self._processes.enter_context(ThreadPoolExecutor(2))
        for future in [threads.submit(side.start(keys, self._processes)) for side in (self._a, self._b)]:
            future.result()

    def _visit(self, key: Key) -> bool:
        """Gives a case its next turns. Returns whether it can be measured further."""
        record, a, b = self._records[key], self._a, self._b
        self._report_progress(key)
        if key not in a.jobs or key not in b.jobs:
            record.a = a.turn(key) if key in a.jobs else None
            record.b = b.turn(key, self._logs) if key in b.jobs else None
            return False
        sustained, has_worker = _is_sustained(b.jobs[key]), self._has_worker(key)
        for _ in range(2 if has_worker and not sustained else 1):
            # Of each two pairs, one starts with A and one with B. Chance decides which comes first, so that
            # no periodic load can fall in step.
            orders = self._orders[key] = self._orders[key] or random.sample([True, False], 2)
            logs = None if record.b else self._logs
            if orders.pop():
                of_a, of_b = a.turn(key), b.turn(key, logs)
            else:
                of_b, of_a = b.turn(key, logs), a.turn(key)
            if record.b and not of_b.is_failure:
                of_b = replace(of_b, log=record.b.log)
            record.add_turns(of_a, of_b, sustained)
            if not record.is_comparable:
                return False
        if not has_worker:
            record.end_processes(None)
        return True

    def _report_progress(self, key: Key) -> None:
        if time.monotonic() - self._said >= _PROGRESS_SECONDS:
            self._said = time.monotonic()
            self._say(
                f"Round {self._number}: {len(self._open)} of {len(self._records)} undecided, at {key[0]}"
            )


def _would_pass(record: CaseRecord) -> bool:
    enough = all((each.pairs or 0) >= _ENOUGH_PAIRS for each in record.undecided)
    return enough and not record.is_suspect
