"""Submits a fleet's jobs and follows each until it ends or times out, so that no node blocks the rest."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace

from runner.errors import UsageError
from runner.exports.hostlist import fold
from runner.fleet import slurm
from runner.fleet.folder import Attempt, Fleet
from runner.fleet.slurm import QueuedJob, Slot, SlurmError
from runner.fleet.slurm_options import SlurmOptions
from runner.judge.peers.records import Kind
from runner.store.journal import Journal

# Each poll costs the controller two calls, so a long run is polled less often.
_POLL_SECONDS = (0.25, 15.0)
# Long enough for a controller's restart, or for its backup to take over.
_OUTAGE_SECONDS = 600
# NFS shows one machine's new file to another within a minute.
_FILE_LAG_SECONDS = 75

Ending = tuple[Kind | None, str | None]
_FINISHED: Ending = (None, None)


class Watcher:
    def __init__(self, fleet: Fleet, journal: Journal, say: Callable[[str], None]) -> None:
        self._fleet, self._journal, self._say = fleet, journal, say
        ledger = fleet.ledger()
        self._options, self.attempts, self._known_jobs = ledger.submissions[-1], ledger.attempts, ledger.jobs
        self._slots: dict[str, Slot] = {}
        self._jobs: dict[str, QueuedJob] = {}
        self._completed_at: dict[str, float] = {}  # of jobs whose results have yet to show
        self._held_since: float | None = None  # since when Slurm has taken none of our jobs
        self._newly_ended: list[Attempt] = []
        self._progress = ""

    def having(self, state: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.state == state]

    def reopen(self, slurm_options: SlurmOptions, again: Iterable[str]) -> None:
        """Marks for resubmission the nodes with no complete run, and those in `again`."""
        self.poll()
        self._fleet.cancelled.unlink(missing_ok=True)
        self._options, wanted = slurm_options, set(again)
        self._journal.append("booking", booking=asdict(slurm_options))
        for attempt in self.having("ended"):
            if attempt.node in wanted or not self._fleet.is_done(attempt.node):
                self._fleet.done(attempt.node).unlink(missing_ok=True)
                self._record(Attempt(attempt.node))

    def step(self) -> None:
        if self._fleet.cancelled.exists():
            return self.cancel()
        self.poll()
        self._submit()
        self._report_progress()

    def wait(self) -> None:
        began = answered = time.monotonic()
        silent = False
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
            if len(self.having("ended")) == len(self.attempts):
                return
            shortest, longest = _POLL_SECONDS
            wake = time.monotonic() + min((time.monotonic() - began) / 10, longest)
            time.sleep(shortest)
            while time.monotonic() < wake and (silent or not self._fleet.cancelled.exists()):
                time.sleep(shortest)

    def cancel(self) -> None:
        """Cancels our jobs by name, which also finds one that was submitted but not yet recorded."""
        slurm.cancel(self._fleet.job_name)
        for attempt in (*self.having("waiting"), *self.having("queued")):
            self._end(attempt, _FINISHED if self._fleet.is_done(attempt.node) else ("absent", "cancelled"))
        self._report_progress()

    def poll(self) -> None:
        """Brings each node's state up to date, and cancels the jobs that we give up on."""
        self._jobs = {job.id: job for job in slurm.jobs(self._fleet.job_name)}
        self._slots = self._options.usable(slurm.slots())
        unwanted = []
        # An sbatch that gave no answer, or whose caller was killed, may have made a job all the same.
        for job in (job for job in self._jobs.values() if job.id not in self._known_jobs):
            awaited = job.node in self._slots and self.attempts.get(job.node) == Attempt(job.node)
            if awaited and job.state != "CANCELLED":
                self._queued(self._slots[job.node], job.id)
            elif not job.ended:
                unwanted.append(job.id)
        endings = [
            (attempt, ending) for attempt in self.having("queued") if (ending := self._ending(attempt))
        ]
        for attempt, ending in endings:
            if ending != _FINISHED and (left := self._jobs.get(attempt.job or "")) and not left.ended:
                unwanted.append(left.id)
        if unwanted:
            slurm.cancel(self._fleet.job_name, unwanted)
        for attempt, ending in endings:
            self._end(attempt, ending)

    def _ending(self, attempt: Attempt) -> Ending | None:
        """Returns how the job ended or why it is given up, or None while it may still finish."""
        job, slot = self._jobs.get(attempt.job or ""), self._slots.get(attempt.node)
        if job and job.state == "PENDING":
            if time.time() - attempt.submitted > self._options.pending_timeout and slot and not slot.trouble:
                waited = f"{self._options.pending_timeout:g} s"
                return "absent", f"did not start within {waited} (Slurm's reason: {job.reason})"
            return _obstacle(slot)
        going = job is not None and not job.ended
        # A job stays COMPLETING for as long as its node is dead or its processes hang.
        if job and going and job.state != "COMPLETING" and slot and not self._overdue(attempt, job):
            return None
        if self._fleet.is_done(attempt.node):
            return _FINISHED
        if job and job.state in ("COMPLETING", "COMPLETED") and slot and not slot.trouble:
            since = self._completed_at.setdefault(job.id, time.monotonic())
            if time.monotonic() - since < _FILE_LAG_SECONDS:
                return None
        return self._diagnose(attempt, job, slot)

    def _overdue(self, attempt: Attempt, job: QueuedJob) -> bool:
        """Whether the job has overrun. Slurm does not time a suspended or held job, so we do."""
        slurm_options = self._options
        if job.state == "RUNNING":
            return job.elapsed_seconds > slurm_options.run_timeout
        return time.time() - attempt.submitted > slurm_options.pending_timeout + slurm_options.run_timeout

    def _diagnose(self, attempt: Attempt, job: QueuedJob | None, slot: Slot | None) -> Ending:
        last_line = self._fleet.last_log_line(attempt)
        if last_line is None and (job is None or job.state in ("CANCELLED", "DEADLINE")):
            how = f"ended {job.state}" if job else "left the queue"
            return _obstacle(slot) or ("absent", f"its job {how} before it started")
        if job and job.state in ("CANCELLED", "PREEMPTED"):
            return "absent", f"its job was {job.state.lower()}"
        if job and not job.ended and job.state not in ("RUNNING", "COMPLETING") and slot:
            return "absent", f"its job was still {job.state} at the deadline"
        if job is None:
            reason = "its job left the queue unfinished"
        elif job.state == "TIMEOUT" or job.elapsed_seconds > self._options.run_timeout:
            limit = self._options.run_seconds(slot) if slot else self._options.run_timeout
            reason = f"did not finish within {limit:g} s"
        else:
            reason = f"its job ended {job.state}" if job.ended else "its job did not finish"
        if obstacle := _obstacle(slot):
            reason += f"; the node is {obstacle[1]}"
        if last_line is None:
            return "lost", f"{reason}, with no log: can the node write to {self._fleet.folder}?"
        return "lost", f"{reason}; its log ends: {last_line}" if last_line else reason

    def _submit(self) -> None:
        ready = []
        for attempt in self.having("waiting"):
            if obstacle := _obstacle(self._slots.get(attempt.node)):
                self._end(attempt, obstacle)
            else:
                ready.append(self._slots[attempt.node])
        # Jobs for busy nodes would fill the cap while idle nodes wait.
        ready.sort(key=lambda slot: not slot.state.startswith("idle"))
        room = self._options.max_queued - len(self.having("queued"))
        for slot in ready:
            if room <= 0 or self._fleet.cancelled.exists():
                return
            logs = self._fleet.node_folder(slot.node)
            logs.mkdir(parents=True, exist_ok=True)
            try:
                job = slurm.submit(
                    self._fleet.job_name, self._options.options(slot, self._fleet.folder, logs)
                )
            except SlurmError as error:
                if error.unanswered or error.queue_full:
                    return self._hold(error)
                self._end(self.attempts[slot.node], ("absent", f"refused: {error}"))
            else:
                self._queued(slot, job)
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

    def _queued(self, slot: Slot, job: str) -> None:
        self._known_jobs.add(job)
        self._record(Attempt(slot.node, "queued", job, time.time(), self._options.gpus(slot)))

    def _end(self, attempt: Attempt, ending: Ending) -> None:
        ended = replace(attempt, state="ended", kind=ending[0], reason=ending[1])
        self._record(ended)
        self._newly_ended.append(ended)

    def _record(self, attempt: Attempt) -> None:
        self._journal.append("node", attempt=attempt)
        self.attempts[attempt.node] = attempt

    def _report_progress(self) -> None:
        troubled: dict[str, list[str]] = {}
        for attempt in self._newly_ended:
            if attempt.reason:
                troubled.setdefault(attempt.reason, []).append(attempt.node)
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
            self._say(f"Nodes: {progress}")

    def _stage(self, attempt: Attempt) -> str:
        if attempt.state == "queued":
            job = self._jobs.get(attempt.job or "")
            return "running" if job and job.state != "PENDING" else "pending"
        if attempt.state == "waiting":
            return "not yet submitted"
        return "missing" if attempt.kind else "finished"


def _obstacle(slot: Slot | None) -> Ending | None:
    if slot is None:
        return "absent", "unknown to Slurm, or not in the partition"
    return ("unavailable", slot.trouble) if slot.trouble else None
