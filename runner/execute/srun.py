"""Starts a program on every node of a Slurm job."""

import re
from collections.abc import Sequence

# These start processes on the job's other nodes themselves.
_SPANS_NODES = re.compile(r"(?:.*/)?(?:srun|(?:mpirun|mpiexec)(?:\.\w+)?|orterun|prterun)")


def srun_for(command: Sequence[str], nodes: int | None) -> list[str]:
    """Returns the srun that starts a command once on each node, or nothing if the command needs none."""
    if (nodes or 1) == 1 or any(map(_SPANS_NODES.fullmatch, command)):
        return []
    return [
        "srun",
        f"--nodes={nodes}",
        f"--ntasks={nodes}",
        "--ntasks-per-node=1",
        "--cpu-bind=none",  # the one process drives all of the node's GPUs
        "--export=ALL",  # a site's default may drop the suite's `env`
        "--kill-on-bad-exit=1",  # or the others would wait for a process that has died
        "--overlap",  # or it would wait for what a hung case left behind
    ]
