"""Which nodes a fleet run is for, and what each node's job asks of Slurm."""

import math
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.errors import UsageError, suggest
from runner.exports.hostlist import fold, unfold
from runner.fleet.slurm import Slot

# sbatch options that would break one job a node, or our watch over them, with what to use instead.
_RESERVED = {
    r"-w.*|-F.*|--nodelist|--nodefile|-N.*|--nodes": "use --nodes",
    r"-x.*|--exclude": "use --exclude",
    r"-p.*|--partition": "use --partition",
    r"-t.*|--time|--time-min": "use --run-timeout",
    r"--deadline": "use --pending-timeout",
    r"-J.*|--job-name": "runner finds its own jobs by their name",
    r"-[oeD].*|--output|--error|--chdir": "each job works and logs in the fleet's folder",
    r"-[aMW].*|--array|--clusters?|--wait|--wrap|--test-only|--requeue": "runner could not follow such a job",
}
# Slurm's own deadline holds when nobody is watching. It comes after ours, which gives a better reason.
_DEADLINE_SLACK_SECONDS = 120


@dataclass(frozen=True)
class SlurmOptions:
    partition: str | None = None  # several with commas
    account: str | None = None
    sbatch: Sequence[str] = ()  # each one or more options, as a shell would split them
    shared: bool = False
    max_queued: int = 200
    pending_timeout: float = 3600
    run_timeout: float = 3600
    command: str | None = None  # how a node starts runner

    def __post_init__(self) -> None:
        self._runner()
        for word in self._extra():
            for pattern, advice in _RESERVED.items():
                if re.fullmatch(pattern, word.partition("=")[0]):
                    raise UsageError(f"--sbatch {word}: cannot be passed on; {advice}")

    def _extra(self) -> list[str]:
        return [word for text in self.sbatch for word in _split("--sbatch", text)]

    def _runner(self) -> list[str]:
        return _split("--command", self.command) if self.command else [sys.executable, "-m", "runner"]

    def _asks(self, options: str, variables: str) -> bool:
        in_options = any(re.match(options, word) for word in self._extra())
        return in_options or any(re.fullmatch(variables, name) for name in os.environ)

    def gpus(self, slot: Slot) -> int:
        """Returns how many GPUs to request: all the node's, or 0 if the user's options request them."""
        return 0 if self._asks(r"--gres(=|$)|--gpus|-G", r"SBATCH_(GRES|GPUS.*)") else slot.gpus

    def run_seconds(self, slot: Slot) -> float:
        """Returns the job's time limit, capped at the partition's, above which it would never start."""
        return min(self.run_timeout, slot.time_limit_seconds or math.inf)

    def options(self, slot: Slot, fleet: Path, logs: Path, group: Sequence[str] = ()) -> list[str]:
        """Returns sbatch's options for a job on the slot's node, or on a `group` of nodes like it."""
        minutes = math.ceil(self.run_seconds(slot) / 60)
        deadline = math.ceil(self.pending_timeout) + 60 * minutes + _DEADLINE_SLACK_SECONDS
        whole_memory = not self.shared and not self._asks(r"--mem(=|$|-per)", r"SBATCH_MEM_PER_.*")
        action = (
            ["group", str(fleet), logs.name, str(len(group))] if group else ["node", str(fleet), slot.node]
        )
        command = [*self._runner(), "fleet", *action]
        return [
            *([] if self.shared else ["--exclusive"]),
            *(["--mem=0"] if whole_memory else []),
            *([f"--gres=gpu:{slot.gpus}"] if self.gpus(slot) else []),
            *([f"--account={self.account}"] if self.account else []),
            *self._extra(),
            f"--partition={slot.partition}",
            f"--nodelist={fold(group) or slot.node}",
            f"--nodes={len(group) or 1}",
            "--no-requeue",
            f"--time={minutes}",
            f"--deadline=now+{deadline}",
            f"--chdir={fleet}",
            f"--output={str(logs).replace('%', '%%')}/slurm-%j.log",
            f"--wrap=exec {shlex.join(command)}",
        ]

    def usable(self, slots: Iterable[Slot]) -> dict[str, Slot]:
        """Returns one slot for each node: in the first requested partition that has it, or in the default."""
        if not (asked := self._partitions()):
            return {slot.node: slot for slot in sorted(slots, key=lambda slot: slot.is_default)}
        inside = (slot for slot in slots if slot.partition in asked)
        return {slot.node: slot for slot in sorted(inside, key=lambda slot: -asked.index(slot.partition))}

    def _partitions(self) -> list[str]:
        return (self.partition or "").replace(",", " ").split()

    def choose(
        self, slots: Sequence[Slot], nodes: str | None, exclude: str | None, say: Callable[[str], None]
    ) -> list[str]:
        """Returns the named nodes, or else the partition's nodes: only its GPU nodes, if it has any."""
        partitions = {slot.partition: None for slot in slots}
        for name in self._partitions():
            if name not in partitions:
                raise UsageError(f"--partition {name}: no such partition; {suggest(name, partitions)}")
        usable = self.usable(slots)
        if nodes is not None:
            chosen = unfold(nodes)
            if usable.keys().isdisjoint(chosen):
                where = f"partition {self.partition}" if self.partition else "Slurm"
                raise UsageError(f"--nodes {nodes}: {where} has none of them; it has {fold(usable)}")
        else:
            chosen = [node for node, slot in usable.items() if self.partition or slot.is_default]
            if not chosen:
                raise UsageError(f"there is no default partition; pass --partition: {', '.join(partitions)}")
            if 0 < len(bare := {node for node in chosen if not usable[node].gpus}) < len(chosen):
                say(f"Leaving out {fold(bare)}, where Slurm lists no GPU; --nodes runs on any node")
                chosen = [node for node in chosen if node not in bare]
        unwanted = set(unfold(exclude)) if exclude else set()
        if unknown := unwanted - {slot.node for slot in slots} - set(chosen):
            raise UsageError(f"--exclude: Slurm has no {fold(unknown)}")
        if not (left := [node for node in chosen if node not in unwanted]):
            raise UsageError("--exclude leaves no node to run on")
        return left


def _split(flag: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{flag} {text}: {str(error).lower()}") from None
