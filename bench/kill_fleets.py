"""Kills `runner fleet run` at counted steps, on a real Slurm on loopback: `python bench/kill_fleets.py`.

The config has a suite for each node and one for pairs. After a kill, `fleet collect` must reach the verdict
of an undisturbed run, with each job run once and none left in the queue. Needs Slurm and munge.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

from common import RUNNER, Targets, timed
from kill_points import start

from runner.fleet.folder import fleet_folders

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from helpers.cluster import Cluster

# The program notes each of its starts. The first task prints the rate, which is low in any job with n2.
PROGRAM = """
echo "$0 $SLURM_JOB_NODELIST $SLURM_PROCID" >> starts
[ "$SLURM_PROCID" = 0 ] || exit 0
echo rate
scontrol show hostnames | grep -qx n2 && echo 50 || echo 100
"""
METRICS = {"rate": {"unit": "GB/s", "better": "higher"}}
SUITES = {
    "alone": {"command": ["sh", "-c", PROGRAM, "alone"], "metrics": METRICS},
    "pair": {"command": ["sh", "-c", PROGRAM, "pair"], "metrics": METRICS, "nodes": 2},
}
RUN = "fleet run c.json"
HARMS = ("wrong verdicts", "jobs lost or repeated", "jobs left in the queue")


def trial(cluster: Cluster, kill_at: int = 0) -> tuple[int | None, int, tuple[object, ...]]:
    """Runs a fleet and collects it. Returns the run's status and steps, and a fact for each of `HARMS`."""
    cluster.reset()
    with tempfile.TemporaryDirectory() as scratch:
        (work := Path(scratch, "work")).mkdir()
        with chdir(work):
            Path("c.json").write_text(json.dumps({"suites": SUITES}))
            status, steps = start(RUN, kill_at)
            if not fleet_folders(Path("results")):  # killed before it had begun
                start(RUN)
            done = timed(*RUNNER, "fleet", "collect", "latest", "--format", "json", expected=3)
            verdict = done.status, done.stdout and json.loads(done.stdout)["bad_nodes"]
            starts = sorted(Path("starts").read_text().splitlines())
    return status, steps, (verdict, starts, cluster.queue("%i", "--states=pending,running"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments, targets, harm = parser.parse_args(), Targets(), Counter[str]()
    with Cluster() as cluster:
        os.environ.update(cluster.environment)
        _, steps, expected = trial(cluster)
        assert expected[0] == (3, ["n2"]) and not expected[2], expected
        for step in random.Random(arguments.seed).sample(range(1, steps + 1), min(arguments.kills, steps)):
            status, _, found = trial(cluster, step)
            harm["kills"] += status == -signal.SIGKILL
            for kind, wanted, got in zip(HARMS, expected, found, strict=True):
                if got != wanted:
                    harm[kind] += 1
                    print(f"Killed at step {step} of about {steps}: {kind}: {got}", flush=True)
    print(f"{harm['kills']} kills at counted steps")
    for kind in HARMS:
        targets.at_most(kind, harm[kind], 0)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
