"""Tells how a fleet's job ended, or why it is given up, and which nodes were in its way."""

import time
from collections.abc import Mapping

from runner.fleet.folder import Attempt, Fleet
from runner.fleet.slurm import QueuedJob, Slot
from runner.fleet.slurm_options import SlurmOptions
from runner.judge.peers.records import Kind, Problem

# NFS shows one machine's new file to another within a minute.
_FILE_LAG_SECONDS = 75
_WITHDRAWN = ("CANCELLED", "PREEMPTED")
_NOT_STARTED = "did not start within"

Ending = tuple[Kind | None, str | None]
FINISHED: Ending = (None, None)


class Endings:
    def __init__(self, fleet: Fleet, options: SlurmOptions) -> None:
        self._fleet, self._options = fleet, options
        self._completed_at: dict[str, float] = {}  # of jobs whose results have yet to show

    def of(self, attempt: Attempt, job: QueuedJob | None, slot: Slot | None) -> Ending | None:
        """Returns how the job ended or why it is given up, or None while it may still finish."""
        if job and job.state == "PENDING":
            if time.time() - attempt.submitted > self._options.pending_timeout and slot and not slot.trouble:
                waited = f"{self._options.pending_timeout:g} s"
                return "absent", f"{_NOT_STARTED} {waited} (Slurm's reason: {job.reason})"
            return obstacle_of(slot)
        going = job is not None and not job.ended
        # A job stays COMPLETING for as long as its node is dead or its processes hang.
        if job and going and job.state != "COMPLETING" and slot and not self._overdue(attempt, job):
            return None
        # A group's job may take its killed program for a failure, and finish before it is killed itself.
        if self._fleet.is_done(attempt) and not (attempt.partners and job and job.state in _WITHDRAWN):
            return FINISHED
        if job and job.state in ("COMPLETING", "COMPLETED") and slot and not slot.trouble:
            since = self._completed_at.setdefault(job.id, time.monotonic())
            if time.monotonic() - since < _FILE_LAG_SECONDS:
                return None
        return self._diagnose(attempt, job, slot)

    def _overdue(self, attempt: Attempt, job: QueuedJob) -> bool:
        """Whether the job has overrun. Slurm does not time a suspended or held job, so we do."""
        if job.state == "RUNNING":
            return job.elapsed_seconds > self._options.run_timeout
        return time.time() - attempt.submitted > self._options.pending_timeout + self._options.run_timeout

    def _diagnose(self, attempt: Attempt, job: QueuedJob | None, slot: Slot | None) -> Ending:
        last_line = self._fleet.last_log_line(attempt)
        if last_line is None and (job is None or job.state in ("CANCELLED", "DEADLINE")):
            how = f"ended {job.state}" if job else "left the queue"
            return obstacle_of(slot) or ("absent", f"its job {how} before it started")
        if job and job.state in _WITHDRAWN:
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
        if obstacle := obstacle_of(slot):
            reason += f"; {slot.node if slot and attempt.partners else 'the node'} is {obstacle[1]}"
        if last_line is None:
            return "lost", f"{reason}, with no log: can the node write to {self._fleet.folder}?"
        return "lost", f"{reason}; its log ends: {last_line}" if last_line else reason


def obstacle_of(slot: Slot | None) -> tuple[Kind, str] | None:
    """Returns why no job can start on a node, or None if one can."""
    if slot is None:
        return "absent", "unknown to Slurm, or not in the partition"
    return ("unavailable", slot.trouble) if slot.trouble else None


def worst_slot(attempt: Attempt, slots: Mapping[str, Slot]) -> Slot | None:
    """Returns the slot that decides whether the job can run: an unknown, broken or busy node's, if any."""
    own = [slots.get(node) for node in attempt.nodes]
    return max(own, key=lambda slot: (slot is None, bool(obstacle_of(slot)), slot and not slot.is_free))


def nodes_in_the_way(attempt: Attempt, ending: Ending, slots: Mapping[str, Slot]) -> tuple[Problem, ...]:
    """Returns the members that kept a group from running, so that the rest can get other partners."""
    kind, reason = ending
    if not (attempt.partners and kind and reason):
        return ()
    # A watcher that only cancels has not asked for the nodes' states.
    found = {node: obstacle for node in attempt.nodes if slots and (obstacle := obstacle_of(slots.get(node)))}
    if not found and kind != "lost":
        busy = [node for node in attempt.nodes if reason.startswith(_NOT_STARTED) and not slots[node].is_free]
        found = dict.fromkeys(busy or attempt.nodes, (kind, reason))
    return tuple(Problem(node, *obstacle, accuses=False) for node, obstacle in found.items())
