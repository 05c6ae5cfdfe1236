"""False alarms and power of the verdicts, in seeded simulations: `python bench/verdicts.py`.

The first part judges one night against 30 earlier runs. The second lives through the nights of new series,
in which every verdict feeds the next night's history. Noise is either fresh in each measurement, or shared
by all the measurements of a night, which is the worst case: measuring again then adds nothing.
"""

import argparse
from collections.abc import Callable, Sequence

import numpy as np
from common import Targets
from numpy.typing import NDArray

from runner.judge.baselines import GoodRuns
from runner.judge.verdicts import MAX_FIGURES, Judge
from runner.model import FAILING, Metric, Verdict
from runner.store.series import STATES, state_of

BATCH = 5000
NIGHTS = 100
# The nights on which a lasting loss begins, and how long it is watched.
LOSS_NIGHTS, WATCHED = (5, 15, 40), 40
Table = NDArray[np.float64]
Night = tuple[Table, Table, NDArray[np.intp]]  # each series' figure, first measurement and state
Random = np.random.Generator


def judged(history: Sequence[Night], draws: Table) -> list[Metric]:
    """Returns each series' verdict. `history` is oldest first, and `draws` has a row for each series."""
    count = len(draws)
    good, rows = GoodRuns(count, len(history)), np.arange(count)
    for night in reversed(history):
        good.add(rows, *night)
    found = []
    for baseline, figures in zip(good.baselines([True] * count, [None] * count), draws.tolist(), strict=True):
        measured = [Metric("rate", figures[0], "", "higher", verdict=None if baseline else Verdict("new"))]
        if baseline:
            judge = Judge(baseline, "higher")
            while judge.wants_more(measured):
                measured += [Metric("rate", each, "", "higher") for each in figures[len(measured) :][:2]]
        found.append(judge.decide(measured) if baseline else measured[0])
    return found


def is_red(metrics: Sequence[Metric]) -> NDArray[np.bool_]:
    return np.array([metric.verdict.category in FAILING for metric in metrics])


def one_night(trials: int, loss_percent: float, shared: bool) -> int:
    """Returns the number of alarms after 30 runs with 0.5% noise."""
    random, alarms = np.random.default_rng(2027), 0
    for _ in range(trials // BATCH):
        draws = random.normal(100, 0.5, (BATCH, MAX_FIGURES)) * (1 - loss_percent / 100)
        draws = draws[:, :1].repeat(MAX_FIGURES, axis=1) if shared else draws
        states = np.full(BATCH, STATES.index("same"))
        history = [(values, values, states) for values in random.normal(100, 0.5, (30, BATCH))]
        alarms += int(is_red(judged(history, draws)).sum())
    return alarms


def calm(random: Random, shape: tuple[int, ...]) -> Table:
    return random.normal(1, 0.005, shape)


def cold_first_night(random: Random, shape: tuple[int, ...]) -> Table:
    draws = calm(random, shape)
    draws[0] *= 0.7
    return draws


def lucky_nights(random: Random, shape: tuple[int, ...]) -> Table:
    lucky = random.random(shape[:2]) < 0.05
    # A lucky first night, or three in a row, cannot be told from a real level that is then lost.
    lucky[0] = False
    lucky[2:] &= ~(lucky[1:-1] & lucky[:-2])
    return calm(random, shape) * np.where(lucky, 1.3, 1)[..., None]


def two_levels(gap: float, share: float, shared: bool) -> Callable[[Random, tuple[int, ...]], Table]:
    def draw(random: Random, shape: tuple[int, ...]) -> Table:
        return calm(random, shape) * (1 - gap * (random.random((*shape[:2], 1) if shared else shape) < share))

    return draw


STEPS_UP = "Three steps up of 25%"
SCENARIOS = {
    "0.5% noise": calm,
    "A first night 30% slow": cold_first_night,
    "One night in 20 is 30% fast": lucky_nights,
    STEPS_UP: calm,
    "Two levels 3% apart, one for each night": two_levels(0.03, 0.5, shared=True),
    "Two levels 8% apart, one for each process": two_levels(0.08, 0.5, shared=False),
    "The same, with the slow level in one process of 5": two_levels(0.08, 0.2, shared=False),
    "5% noise": lambda random, shape: random.normal(1, 0.05, shape),
}


def live(history: list[Night], draws: Table) -> tuple[NDArray[np.bool_], float]:
    """Adds nights to `history`. Returns which series were red on each, and the measurements a night."""
    red, taken = [], 0
    for tonight in draws:
        metrics = judged(history, tonight)
        states = np.array([STATES.index(state_of(metric)) for metric in metrics])
        history.append((np.array([metric.value for metric in metrics]), tonight[:, 0], states))
        red.append(is_red(metrics))
        taken += sum(len(metric.verdict.figures) or 1 for metric in metrics)
    return np.array(red), taken / draws[..., 0].size


def scenario(name: str, series: int, targets: Targets) -> str:
    """Checks one scenario against its targets, and returns its row of the table."""
    random, history = np.random.default_rng(2027), []
    draws = SCENARIOS[name](random, (NIGHTS, series, MAX_FIGURES))
    # Each step up has held for just three nights when a loss begins.
    steps = sum(np.arange(NIGHTS) >= night - 3 for night in LOSS_NIGHTS) * (name == STEPS_UP)
    level = 100 * 1.25**steps
    unchanged, measurements = live(history, draws * level[:, None, None])
    lost = [live(history[:at], 0.8 * level[at] * draws[at : at + WATCHED])[0] for at in LOSS_NIGHTS]
    red = np.concatenate(lost, axis=1)
    # A lucky night may pass in the middle of a loss, but the loss must not have become the baseline.
    ended_green = int((~red[-5:].any(axis=0)).sum())
    targets.at_most(f"{name}: red nights of unchanged series", 100 * unchanged.mean(), 1, "%")
    targets.at_most(f"{name}: lasting 20% losses that ended green", ended_green, 0)
    return (
        f"| {name} | {unchanged.mean():.2%} | {measurements:.1f} | {red[0].mean():.1%} | {red.mean():.1%} "
        f"| {ended_green} of {red.shape[1]:,} |"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500_000, help=f"a multiple of {20 * BATCH:,}")
    parser.add_argument("--series", type=int, default=500, help="in each scenario")
    arguments, targets = parser.parse_args(), Targets()
    trials, few = arguments.trials, arguments.trials // 20
    for shared, kind in ((False, "fresh noise"), (True, "shared noise")) if trials else ():
        targets.at_most(f"false alarms in 10,000, {kind}", one_night(trials, 0, shared) / trials * 10_000, 1)
        targets.at_least(f"3% losses caught, {kind}", 100 * one_night(few, 3, shared) / few, 95, "%")
    rows = [scenario(name, arguments.series, targets) for name in SCENARIOS]
    print(
        "\n| Scenario | Unchanged: red nights | Measurements a night | 20% loss: red at once | Red nights "
        "| Ended green |\n|---|---|---|---|---|---|",
        *rows,
        sep="\n",
    )
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
