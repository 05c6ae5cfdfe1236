"""False alarms and power of a suite's mean, in seeded simulations: `python bench/suite_means.py`.

Each trial gives a suite a history, and judges one more night as `--check` does, measuring again included.
"""

import argparse
from collections.abc import Sequence

import numpy as np
from common import Targets

from runner.judge.baselines import GoodRuns
from runner.judge.rounds import Key, MeasuredCase, remeasure, suite_judges
from runner.judge.verdicts import Judge
from runner.model import FAILING, Metric, Result
from runner.store.series import STATES

LOSS_PERCENT = 4.5
# Each has the suite's cases, its earlier runs, and the noise of one measurement in percent.
SCENARIOS = ((8, 30, 0.5), (30, 1, 0.5), (8, 1, 2), (8, 30, 2), (30, 30, 2), (8, 30, 5), (30, 30, 5))


def night(
    random: np.random.Generator, count: int, runs: int, noise: float, level: float
) -> tuple[bool, bool]:
    """Returns whether the suite's mean regressed, and whether any case is red on its own."""

    def measure(keys: Sequence[Key]) -> list[Result]:
        return [
            Result(
                **{"id": name, "config": "c", "suite": "s", "workload": "command", "params": {}},
                **{"backend": "native", "device": device, "started": "", "seconds": 0},
                metrics=(Metric("rate", level * random.normal(1, noise / 100), "", "higher"),),
            )
            for name, device in keys
        ]

    history, rows = GoodRuns(count, runs), np.arange(count)
    for values in random.normal(100, noise, (runs, count)):
        history.add(rows, values, values, np.full(count, STATES.index("same")))
    keys, baselines = [(str(row), "cpu") for row in rows], history.baselines([True] * count, [None] * count)
    cases = {
        key: MeasuredCase(result, [Judge(baseline, "higher")], None)
        for key, result, baseline in zip(keys, measure(keys), baselines, strict=True)
    }
    remeasure(cases, measure)
    is_slow = any(judge.loss() for *_, judge in suite_judges(cases))
    return is_slow, any(case.judged.metrics[0].verdict.category in FAILING for case in cases.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="of each scenario")
    trials, targets, table = parser.parse_args().trials, Targets(), []
    for scenario in SCENARIOS:
        random, name = np.random.default_rng(2027), "{} cases, {} earlier runs, {}% noise".format(*scenario)
        alarms = np.mean([night(random, *scenario, 100)[0] for _ in range(trials)])
        caught = np.mean([any(night(random, *scenario, 100 - LOSS_PERCENT)) for _ in range(trials // 4)])
        targets.at_most(f"{name}: false alarms", 100 * alarms, 1, "%")
        table.append("| {} | {} | {}% | {:.2%} | {:.1%} |".format(*scenario, alarms, caught))
    header = f"| Cases | Earlier runs | Noise | False alarms | {LOSS_PERCENT}% losses caught |"
    print(f"\n{header}\n|---|---|---|---|---|", *table, sep="\n")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
