"""Submits a fleet's jobs and follows each until it ends or times out, so that no node blocks the rest."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace

from runner.errors import UsageError
from runner.exports.hostlist import fold, unfold
from runner.fleet import slurm
from runner.fleet.endings import FINISHED, Ending, Endings, nodes_in_the_way, obstacle_of, worst_slot
from runner.fleet.fabric import Fabric, describe_round
from runner.fleet.folder import DONE, Attempt, Fleet
from runner.fleet.pairing import Members
from runner.fleet.slurm import QueuedJob, Slot, SlurmError
from runner.fleet.slurm_options import SlurmOptions
from runner.judge.peers.records import Problem
from runner.store.journal import Journal

# Each poll costs the controller two calls, so a long run is polled less often.
_POLL_SECONDS = (0.25, 15.0)
# Long enough for a controller's restart, or for its backup to take over.
_OUTAGE_SECONDS = 600


class Watcher:
    def __init__(self, fleet: Fleet, journal: Journal, say: Callable[[str], None]) -> None:
        self._fleet, self._journal, self._say = fleet, journal, say
        ledger = fleet.ledger()
        self._options, self._known_jobs = ledger.submissions[-1], ledger.jobs
        self.attempts = {attempt.name: attempt for attempt in (*ledger.attempts.values(), *ledger.groups)}
        self._fabric, self._rounds, self._last_number = Fabric(fleet), ledger.rounds, ledger.last_number
        self._endings = Endings(fleet, self._options)
        self._slots: dict[str, Slot] = {}
        self._jobs: dict[str, QueuedJob] = {}
        self._held_since: float | None = None  # since when Slurm has taken none of our jobs
        self._newly_ended: list[Attempt] = []
        self._progress = ""

    def having(self, state: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.state == state]

    @property
    def has_rounds_left(self) -> bool:
        return bool(self._fabric.request.sizes) and 0 not in self._rounds

    def reopen(self, slurm_options: SlurmOptions, again: Iterable[str]) -> None:
        """Marks for resubmission the nodes with no complete run, and those in `again`.

        Such groups are withdrawn instead, and the rounds start again from what the other groups show.
        """
        self.poll()
        self._fleet.cancelled.unlink(missing_ok=True)
        self._options, self._endings, wanted = slurm_options, Endings(self._fleet, slurm_options), set(again)
        stale = [
            attempt
            for attempt in self.having("ended")
            if wanted.intersection(attempt.nodes) or attempt.obstacles or not self._fleet.is_done(attempt)
        ]
        withdrawn = [self.attempts.pop(attempt.name).number for attempt in stale if attempt.partners]
        self._journal.append("booking", booking=asdict(slurm_options), withdrawn=withdrawn)
        self._rounds.clear()
        for attempt in (attempt for attempt in stale if not attempt.partners):
            (self._fleet.job_folder(attempt) / DONE).unlink(missing_ok=True)
            self._record(Attempt(attempt.node))
        self._plan_round()

    def step(self) -> None:
        if self._fleet.cancelled.exists():
            return self.cancel()
        self.poll()
        self._plan_round()
        self._submit()
        self._report_progress()

    def wait(self) -> None:
        began = answered = time.monotonic()
        silent, rounds = False, len(self._rounds)
        while True:
            try:
                self.step()
                answered, silent = time.monotonic(), False
            except SlurmError as error:
                if time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise UsageError(f"{error}. The jobs are left as they are; collect them later") from error
                if not silent:
                    self._say(f"Slurm does not answer; trying again ({error})")
                silent = True
            if len(self.having("ended")) == len(self.attempts) and not self.has_rounds_left:
                return
            if len(self._rounds) != rounds:  # a new round's jobs are short, however long the last one took
                began, rounds = time.monotonic(), len(self._rounds)
            shortest, longest = _POLL_SECONDS
            wake = time.monotonic() + min((time.monotonic() - began) / 10, longest)
            time.sleep(shortest)
            while time.monotonic() < wake and (silent or not self._fleet.cancelled.exists()):
                time.sleep(shortest)

    def cancel(self) -> None:
        """Cancels our jobs by name, which also finds one that was submitted but not yet recorded."""
        slurm.cancel(self._fleet.job_name)
        # A cancelled group's results do not count, as its program was killed.
        jobs = slurm.jobs(self._fleet.job_name) if self._fabric.request.sizes else ()
        cut_short = {job.id for job in jobs if job.state != "COMPLETED"}
        for attempt in (*self.having("waiting"), *self.having("queued")):
            is_whole = self._fleet.is_done(attempt) and not (attempt.partners and attempt.job in cut_short)
            self._end(attempt, FINISHED if is_whole else ("absent", "cancelled"))
        if self.has_rounds_left:
            self._add_round([])
        self._report_progress()

    def poll(self) -> None:
        """Brings each job's state up to date, and cancels the jobs that we give up on."""
        self._jobs = {job.id: job for job in slurm.jobs(self._fleet.job_name)}
        self._slots = self._options.usable(slurm.slots())
        unwanted = []
        # An sbatch that gave no answer, or whose caller was killed, may have made a job all the same.
        for job in (job for job in self._jobs.values() if job.id not in self._known_jobs):
            if job.state != "CANCELLED" and (awaited := self._awaiting(job)):
                self._queued(awaited, job.id)
            elif not job.ended:
                unwanted.append(job.id)
        endings = [
            (attempt, ending)
            for attempt in self.having("queued")
            if (ending := self._endings.of(attempt, self._jobs.get(attempt.job or ""), self._slot(attempt)))
        ]
        for attempt, ending in endings:
            if ending != FINISHED and (left := self._jobs.get(attempt.job or "")) and not left.ended:
                unwanted.append(left.id)
        if unwanted:
            slurm.cancel(self._fleet.job_name, unwanted)
        for attempt, ending in endings:
            self._end(attempt, ending)

    def _slot(self, attempt: Attempt) -> Slot | None:
        return worst_slot(attempt, self._slots)

    def _awaiting(self, job: QueuedJob) -> Attempt | None:
        """Returns the attempt that is waiting for a job on just that job's nodes."""
        nodes = set(unfold(job.nodes)) if job.nodes else set()
        return next((a for a in self.having("waiting") if set(a.nodes) == nodes and self._slot(a)), None)

    def _plan_round(self) -> None:
        """Adds the next round of groups, once all of the last one have ended."""
        groups = [attempt for attempt in self.attempts.values() if attempt.partners]
        if self.has_rounds_left and all(attempt.state == "ended" for attempt in groups):
            self._add_round(self._fabric.next_round(groups, len(self._rounds) + 1))

    def _add_round(self, groups: Sequence[Members]) -> None:
        number = 1 + max((attempt.round for attempt in self.attempts.values()), default=0)
        attempts = [
            Attempt(group[0], partners=group[1:], number=serial, round=number)
            for serial, group in enumerate(groups, self._last_number + 1)
        ]
        self._journal.append("round", groups=attempts)
        self.attempts |= {attempt.name: attempt for attempt in attempts}
        self._rounds.append(len(groups))
        self._last_number += len(groups)
        if groups:
            self._say(describe_round(number, groups))

    def _ready(self) -> list[tuple[Attempt, Slot]]:
        """Returns the waiting jobs that can run, and ends the others."""
        # A node that one group waited for in vain is not waited for again.
        blocked = {problem.node: problem for each in self.having("ended") for problem in each.obstacles}
        ready = []
        for attempt in self.having("waiting"):
            slot, known = self._slot(attempt), [blocked[node] for node in attempt.nodes if node in blocked]
            if obstacle := obstacle_of(slot):
                self._end(attempt, obstacle)
            elif known and attempt.partners:
                self._end(attempt, (known[0].kind, known[0].reason), known)
            elif slot:
                ready.append((attempt, slot))
        # Jobs for busy nodes would fill the cap while idle nodes wait.
        return sorted(ready, key=lambda pair: not pair[1].is_free)

    def _submit(self) -> None:
        room = self._options.max_queued - len(self.having("queued"))
        # A node has one job of ours at a time, so that none times out while it waits for another.
        taken = {node for attempt in self.having("queued") for node in attempt.nodes}
        for attempt, slot in self._ready():
            if not taken.isdisjoint(attempt.nodes):
                continue
            if room <= 0 or self._fleet.cancelled.exists():
                return
            logs = self._fleet.job_folder(attempt)
            logs.mkdir(parents=True, exist_ok=True)
            options = self._options.options(
                slot, self._fleet.folder, logs, attempt.partners and attempt.nodes
            )
            try:
                job = slurm.submit(self._fleet.job_name, options)
            except SlurmError as error:
                if error.unanswered or error.queue_full:
                    return self._hold(error)
                self._end(attempt, ("absent", f"refused: {error}"))
            else:
                self._queued(attempt, job)
                taken.update(attempt.nodes)
                self._held_since, room = None, room - 1

    def _hold(self, error: SlurmError) -> None:
        """Waits for room in Slurm's queue. While none of our jobs is queued, the pending timeout applies."""
        if self._held_since is None:
            self._say(f"Slurm takes no more jobs for now ({error})")
        if self._held_since is None or self.having("queued"):
            self._held_since = time.monotonic()
        elif time.monotonic() - self._held_since > self._options.pending_timeout:
            for attempt in self.having("waiting"):
                self._end(attempt, ("absent", f"refused: {error}"))

    def _queued(self, attempt: Attempt, job: str) -> None:
        self._known_jobs.add(job)
        gpus = self._options.gpus(self._slots[attempt.node])
        self._record(replace(attempt, state="queued", job=job, submitted=time.time(), gpus=gpus))

    def _end(self, attempt: Attempt, ending: Ending, obstacles: Sequence[Problem] = ()) -> None:
        obstacles = tuple(obstacles) or nodes_in_the_way(attempt, ending, self._slots)
        ended = replace(attempt, state="ended", kind=ending[0], reason=ending[1], obstacles=obstacles)
        self._record(ended)
        self._newly_ended.append(ended)

    def _record(self, attempt: Attempt) -> None:
        self._journal.append("group" if attempt.partners else "node", attempt=attempt)
        self.attempts[attempt.name] = attempt

    def _report_progress(self) -> None:
        troubled: dict[str, list[str]] = {}
        for attempt in self._newly_ended:
            for problem in attempt.obstacles:
                troubled.setdefault(problem.reason, []).append(problem.node)
            if attempt.reason and (attempt.kind == "lost" or not attempt.obstacles):
                troubled.setdefault(attempt.reason, []).extend(attempt.nodes)
        self._newly_ended.clear()
        for reason, nodes in troubled.items():
            self._say(f"{fold(nodes)}: {reason}")
        counts = Counter(map(self._stage, self.attempts.values()))
        stages = ("finished", "running", "pending", "not yet submitted", "missing")
        progress = ", ".join(f"{counts[stage]} {stage}" for stage in stages if counts[stage])
        waits = {job.reason.partition(",")[0] for job in self._jobs.values() if job.state == "PENDING"}
        if counts["pending"] and (waits := waits - {"None"}):
            progress += f" (Slurm's reasons: {', '.join(sorted(waits))})"
        if progress != self._progress:
            self._progress = progress
            self._say(f"{'Jobs' if self._fabric.request.sizes else 'Nodes'}: {progress}")

    def _stage(self, attempt: Attempt) -> str:
        if attempt.state == "queued":
            job = self._jobs.get(attempt.job or "")
            return "running" if job and job.state != "PENDING" else "pending"
        if attempt.state == "waiting":
            return "not yet submitted"
        return "missing" if attempt.kind else "finished"
