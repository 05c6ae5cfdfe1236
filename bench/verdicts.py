"""False alarms and power of the verdicts, in a seeded simulation: `python bench/verdicts.py`.

Each trial has a history of its own. Noise is normal. It is either fresh for each measurement, or shared by
all the measurements of a night, which is the worst case: measuring again then adds nothing.
"""

import argparse

import numpy as np
from common import Targets

from runner.judge import levels
from runner.judge.verdicts import Judge
from runner.model import Metric

BATCH = 5000


def simulate(
    trials: int, slowdown: float, shared: bool, noise: float = 0.5, runs: int = 30
) -> tuple[int, float]:
    """The number of alarms, and the share of cases that were measured again."""
    random = np.random.default_rng(2027)
    alarms = suspects = 0
    for _ in range(trials // BATCH):
        values = np.full((BATCH, max(runs, levels.WINDOW)), np.nan)
        values[:, :runs] = random.normal(100, noise, (BATCH, runs))
        checked, higher = np.zeros(values.shape, bool), np.ones(BATCH, bool)
        past = levels.Past(values, checked, np.full(BATCH, runs), higher, np.full(BATCH, np.nan))
        draws = random.normal(100, noise, (BATCH, 7)) * (1 - slowdown / 100)
        for baseline, night in zip(levels.baselines(past), draws.tolist(), strict=True):
            judge, taken = Judge(baseline, "higher"), 1
            figures = night[:1] * 7 if shared else night
            while judge.wants_more(figures[:taken]):
                taken += 2
            measured = [Metric("rate", figure, "", "higher") for figure in figures[:taken]]
            alarms += judge.decide(measured).verdict.outcome == "regressed"
            suspects += taken > 1
    return alarms, suspects / trials


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000, help=f"a multiple of {10 * BATCH}")
    trials, targets = parser.parse_args().trials, Targets()
    few = trials // 10
    for shared, kind in ((False, "fresh noise"), (True, "shared noise")):
        alarms, suspects = simulate(trials, 0, shared)
        print(f"{kind}: {alarms} false alarms in {trials:,} verdicts; {suspects:.2%} measured again")
        targets.at_most(f"false alarms in 10,000, {kind}", alarms / trials * 10_000, 1)
        targets.at_least(f"3% slowdowns caught, {kind}", 100 * simulate(few, 3, shared)[0] / few, 95, "%")
    print(f"false alarms in {few:,} verdicts with fresh noise, by its size and the number of earlier runs:")
    for noise in (0.5, 1, 3):
        print(f"  {noise}%:", {runs: simulate(few, 0, False, noise, runs)[0] for runs in (1, 5, 10, 30, 400)})
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
