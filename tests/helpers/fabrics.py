"""A simulated fabric: the real pairing and judging, with made-up figures in place of jobs."""

import random

from runner.fleet.pairing import ROUNDS, next_round
from runner.judge.peers.blame import Evidence, blame
from runner.judge.peers.groups import Measured, rate
from runner.judge.peers.records import GroupRun, Headline, Rule
from runner.model import Metric, Result

CASE = "fabric/pairs"


def names(count):
    return [f"n{number}" for number in range(count)]


def measured(nodes, number, value):
    """Returns a group's run. A value of None is a hang."""
    if value is None:
        return Measured(GroupRun(nodes, number, "failed", f"{CASE}: no result within 120 s"))
    about = {"config": "fabric", "suite": "pairs", "workload": "nccl-tests", "backend": "native"}
    metrics = (Metric("busbw", value, "GB/s", "higher"),)
    result = Result(id=CASE, params={}, device="0", started="", seconds=1, metrics=metrics, **about)
    figures = (Headline(CASE, "busbw", value, "GB/s", "higher"),)
    return Measured(GroupRun(nodes, number, "passed", figures=figures), [result], "H100", "h100")


def simulate(nodes, faults, size=2, every_pair=False, noise=0.01, seed=0):
    """Returns the assessment, and each round's groups.

    `faults` maps a node or a pair to its share of the healthy rate, to None if it hangs, or to a function
    of the round's number that gives either.
    """
    generator, runs, rounds = random.Random(seed), [], []

    def value(group, number):
        own = [faults[key] for key in (*group, group) if key in faults]
        shares = [fault(number) if callable(fault) else fault for fault in own]
        return None if None in shares else 400 * min(shares, default=1) * generator.gauss(1, noise)

    for number in range(1, ROUNDS + 2):
        groups = next_round(nodes, size, Evidence(rate(runs, Rule()).groups), number, every_pair)
        if not groups:
            break
        rounds.append(groups)
        runs += (measured(group, number, value(group, number)) for group in groups)
    return blame(nodes, rate(runs, Rule()), [], every_pair), rounds
