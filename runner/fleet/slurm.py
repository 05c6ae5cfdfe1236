"""Calls Slurm's commands and parses their output. None needs accounting, a REST daemon or JSON support."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runner.errors import UsageError
from runner.execute.environment import child_environment
from runner.units import seconds_in

_ANSWER_SECONDS = 60
# Variables that would filter or reshape what we ask for, and those that describe this machine's GPUs
# rather than a node's: sbatch hands its environment on to the job.
_UNWANTED = re.compile(
    r"(SQUEUE|SINFO|SCANCEL)_.*|SBATCH_(WAIT|ARRAY_INX|CLUSTERS|ERROR|EXCLUSIVE|REQUEUE)"
    r"|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|ZE_AFFINITY_MASK|GPU_DEVICE_ORDINAL"
)
# Not `unknown`, which every node is for a moment after the controller starts.
_OUT_OF_SERVICE = ("down", "drain", "fail", "future", "inval")
_UNANSWERED = re.compile(
    r"unable to contact|timed out|zero bytes|standby mode|rate limit exceeded|no answer", re.IGNORECASE
)
# Not "job submit limit", which Slurm also says of limits that no wait will lift, such as that on time.
_QUEUE_FULL = re.compile(r"(Max|Grp)Submit|MaxJobCount|temporarily (unable|unavailable)", re.IGNORECASE)
_GONE = re.compile(r"invalid job id|already completing", re.IGNORECASE)
_ENDED = re.compile(
    r"BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT"
)


class SlurmError(UsageError):
    @property
    def unanswered(self) -> bool:
        """Whether the controller is down or overloaded. It may still have carried out the request."""
        return bool(_UNANSWERED.search(str(self)))

    @property
    def queue_full(self) -> bool:
        return bool(_QUEUE_FULL.search(str(self)))


@dataclass(frozen=True)
class Slot:
    """A node, as a member of one partition."""

    node: str
    partition: str
    is_default: bool
    state: str
    gpus: int
    time_limit_seconds: float | None
    reason: str
    gpu_kinds: tuple[str, ...] = ()  # such as gpu:a100:4

    @property
    def is_free(self) -> bool:
        """Whether no job is running here. A planned node is idle, and kept for a job that is pending."""
        return self.state.startswith(("idle", "planned"))

    @property
    def trouble(self) -> str | None:
        """Returns why no job can start here, or None. A powered-down node starts on demand."""
        word = re.sub(r"\W+$", "", self.state)
        if not word.startswith(_OUT_OF_SERVICE):
            return "not responding" if "*" in self.state else None
        return word if self.reason == "none" else f"{word} ({self.reason})"


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    elapsed_seconds: float
    nodes: str  # those that it asked for, as a host list
    reason: str

    @property
    def ended(self) -> bool:
        return bool(_ENDED.fullmatch(self.state))


def _call(*command: str) -> str:
    environment = {
        name: value for name, value in child_environment().items() if not _UNWANTED.fullmatch(name)
    }
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=_ANSWER_SECONDS,
            start_new_session=True,  # Ctrl-C is for us, and must not stop the scancel that it leads to
        )
    except FileNotFoundError:
        raise UsageError(
            f"{command[0]} is not on PATH. Run this on a Slurm login node, "
            "or merge runs that were made some other way with `runner fleet judge`"
        ) from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]}: no answer within {_ANSWER_SECONDS} s") from None
    if done.returncode:
        said = "; ".join(done.stderr.strip().splitlines())
        raise SlurmError(said or f"{command[0]} exited with status {done.returncode}")
    return done.stdout


def _rows(command: Sequence[str], fields: str) -> list[list[str]]:
    """Returns the command's output as rows of fields. Only the last field may hold free text."""
    letters = fields.split()
    lines = _call(*command, "--all", "--noheader", "--format=" + "|".join(letters)).splitlines()
    return [row for line in lines if len(row := line.split("|", len(letters) - 1)) == len(letters)]


def _gpu_kinds(gres: str) -> tuple[str, ...]:
    entries = re.sub(r"\(.*?\)", "", gres).split(",")
    return tuple(sorted(entry for entry in entries if entry.partition(":")[0] == "gpu"))


def gpus_in(gres: str) -> int:
    """Counts the GPUs in a list such as `gpu:a100:4(S:0-1),gpu:v100:2,shard:32`."""
    counts = (entry.rpartition(":")[2] for entry in _gpu_kinds(gres))
    return sum(int(count) if count.isdigit() else 1 for count in counts)


def slots() -> list[Slot]:
    rows = _rows(["sinfo", "--Node"], "%N %P %T %G %l %E")
    return [
        Slot(
            node,
            partition.rstrip("*"),
            partition.endswith("*"),
            state,
            gpus_in(gres),
            seconds_in(limit),
            why,
            _gpu_kinds(gres),
        )
        for node, partition, state, gres, limit, why in rows
    ]


def _ours(name: str) -> list[str]:
    """Returns the options that pick our jobs by name and owner. Slurm reuses job ids."""
    return [f"--name={name}", f"--user={os.getuid()}"]


def jobs(name: str) -> list[QueuedJob]:
    """Returns our jobs of that name. Slurm forgets a job some minutes after it ends."""
    rows = _rows(["squeue", "--states=all", *_ours(name)], "%i %T %M %n %r")
    return [QueuedJob(key, state, seconds_in(time) or 0, node, why) for key, state, time, node, why in rows]


def submit(name: str, options: Sequence[str]) -> str:
    printed = _call("sbatch", *options, f"--job-name={name}", "--parsable")
    if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", printed, re.MULTILINE)):
        raise SlurmError(f"sbatch printed no job id: {printed.strip()!r:.200}")
    return str(ids[-1])


def cancel(name: str, only: Iterable[str] = ()) -> None:
    """Cancels the jobs of that name: those with the ids given, or else all. Some may have just ended."""
    try:
        _call("scancel", *_ours(name), *only)
    except SlurmError as error:
        if error.unanswered or not _GONE.search(str(error)):
            raise
