"""False alarms and power of the verdicts, in a seeded simulation: `python bench/verdicts.py`.

Each trial has a history of its own. Noise is normal. It is either fresh for each measurement, or shared by
all the measurements of a night, which is the worst case: measuring again then adds nothing.
"""

import argparse

import numpy as np
from common import Targets
from numpy.typing import NDArray

from runner.judge import levels
from runner.judge.verdicts import MAX_FIGURES, Judge
from runner.model import Metric

BATCH = 5000
Table = NDArray[np.float64]


def night(history: Table, draws: Table, unchecked: bool = False) -> list[Metric]:
    """Each row's verdict. `history` is newest first, padded with NaN."""
    count, padding = len(history), max(0, levels.WINDOW - history.shape[1])
    values = np.pad(history, [(0, 0), (0, padding)], constant_values=np.nan)
    flags = np.full(values.shape, unchecked), np.isfinite(values).sum(axis=1), np.ones(count, bool)
    baselines, judged = levels.baselines(levels.Past(values, *flags, np.full(count, np.nan))), []
    for baseline, figures in zip(baselines, draws.tolist(), strict=True):
        judge, taken = Judge(baseline, "higher"), 1
        measured = [Metric("rate", figure, "", "higher") for figure in figures]
        while judge.wants_more(measured[:taken]):
            taken += 2
        judged.append(judge.decide(measured[:taken]))
    return judged


def simulate(
    trials: int, slowdown: float, shared: bool, noise: float = 0.5, runs: int = 30, unchecked: bool = False
) -> tuple[int, float]:
    """The number of alarms, and the share of cases that were measured again."""
    random = np.random.default_rng(2027)
    alarms = suspects = 0
    for _ in range(trials // BATCH):
        draws = random.normal(100, noise, (BATCH, MAX_FIGURES)) * (1 - slowdown / 100)
        draws = draws[:, :1].repeat(MAX_FIGURES, axis=1) if shared else draws
        for metric in night(random.normal(100, noise, (BATCH, runs)), draws, unchecked):
            alarms += metric.verdict.outcome == "regressed"
            suspects += bool(metric.verdict.figures)
    return alarms, suspects / trials


def live(series: int, nights: int, noise: float) -> int:
    """The alarms of series that never change, whose every verdict feeds the next night's history."""
    random = np.random.default_rng(2027)
    history, alarms = np.full((series, nights + 1), np.nan), 0
    history[:, 0] = random.normal(100, noise, series)
    for age in range(1, nights + 1):
        judged = night(history[:, :age], random.normal(100, noise, (series, MAX_FIGURES)))
        good = np.array([metric.verdict.outcome != "regressed" for metric in judged])
        history[good] = np.column_stack([[metric.value for metric in judged], history[:, :-1]])[good]
        alarms += int((~good).sum())
    return alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500_000, help=f"a multiple of {20 * BATCH:,}")
    trials, targets = parser.parse_args().trials, Targets()
    few = trials // 20
    for shared, kind in ((False, "fresh noise"), (True, "shared noise")):
        alarms, suspects = simulate(trials, 0, shared)
        print(f"{kind}: {alarms} false alarms in {trials:,} verdicts; {suspects:.2%} measured again")
        targets.at_most(f"false alarms in 10,000, {kind}", alarms / trials * 10_000, 1)
        targets.at_least(f"3% slowdowns caught, {kind}", 100 * simulate(few, 3, shared)[0] / few, 95, "%")
    print(f"false alarms in {few:,} verdicts with fresh noise, by its size and the number of earlier runs:")
    for noise in (0.5, 1, 3):
        counts = {runs: simulate(few, 0, False, noise, runs)[0] for runs in (1, 5, 10, 30)}
        print(f"  {noise}%: {counts}; after 30 unchecked runs {simulate(few, 0, False, noise, 30, True)[0]}")
    print(f"false alarms in the first year of 200 series ({200 * 365:,} verdicts), by the noise:")
    print(" ", {f"{noise}%": live(200, 365, noise) for noise in (0.5, 1, 3)})
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
