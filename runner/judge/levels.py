"""Turns series' past figures into baselines, for all series at once.

A baseline is the median of the latest good runs, unless the series has held a clearly better level before.
Tables have a row for each series, newest figure first, padded with NaN. Figures for which lower is better
are negated, so that higher is always better.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.judge.verdicts import CEILING_PERCENT, TOLERANCE_PERCENT, Baseline

Floats = NDArray[np.float64]
Counts = NDArray[np.intp]

WINDOW = 30
# How many good runs back a level that the series held is remembered: over a year of nights.
MEMORY = 400
# A level is held once this many runs in a row have reached it.
HELD_RUNS = 3
# Standard deviations that chance may account for: 3.5 with a full window, and more with a short one,
# whose own estimate is loose.
_DEVIATIONS = 3.3
_SHORT_PENALTY = 2
# By chance alone, the best level of a year stands above the median by less than this share of the noise.
_STANDS_OUT = 0.5
# Series at a time, so that the working tables stay in the cache.
_BATCH = 512


@dataclass(frozen=True)
class Past:
    values: Floats  # of good runs; at least WINDOW columns
    firsts: Floats  # each run's first measurement, which shows the noise that a median hides
    unchecked: NDArray[np.bool_]  # which of them no check has seen
    since: Counts  # how many count towards the level: all, or those from an accepted run on
    higher: NDArray[np.bool_]
    tolerance_percent: Floats  # NaN for the default


def _count(table: Floats) -> Counts:
    return np.asarray(table.shape[-1] - np.isnan(table).sum(axis=-1))


def _pick(table: Floats, positions: Counts) -> Floats:
    return np.take_along_axis(table, np.maximum(positions, 0)[..., None], axis=-1)[..., 0]


def _median(table: Floats) -> Floats:
    """Returns each row's median. Between two figures it is geometric, so that a rate and its time agree."""
    ordered, count = np.sort(table), _count(table)
    low, high = _pick(ordered, (count - 1) // 2), _pick(ordered, count // 2)
    return np.where((low > 0) | (high < 0), low * np.sqrt(np.abs(high / low)), (low + high) / 2)


def _lowered(level: Floats, percent: Floats) -> Floats:
    """Returns the figure that is `percent` worse than `level`."""
    return np.where(level > 0, level * (1 - percent / 100), level / (1 - percent / 100))


def _noise_percent(firsts: Floats, since: Counts) -> Floats:
    """Estimates noise from the steps between neighbouring runs, which a change of level hardly touches."""
    newer, older = firsts[:, : WINDOW - 1], firsts[:, 1:WINDOW]
    # A step to or from zero has no ratio, and counts as a very large one.
    steps = np.where(newer == older, 0, np.fmin(np.abs(np.log(newer / older)), 1))
    steps[np.isnan(older) | (np.arange(1, WINDOW) == since[:, None])] = np.nan  # an accepted step is no noise
    steps.sort()
    count = _count(steps)
    # Steps far beyond the upper quartile are events. Even a short series may hold one, in and out.
    usual = _pick(steps, np.maximum((count - 1) // 2, np.minimum(count * 3 // 4, count - 3))) * (count > 1)
    variance = np.nansum(np.minimum(steps, 4 * usual[:, None]) ** 2, axis=-1) / (2 * np.maximum(count, 1))
    return np.asarray(-100 * np.expm1(-_DEVIATIONS * (1 + _SHORT_PENALTY / (count + 1)) * np.sqrt(variance)))


def _without_slow_unchecked(past: Past) -> Past:
    """Drops the unchecked figures that a check would have failed, so that they cannot become the level."""
    current = np.arange(past.values.shape[1]) < past.since[:, None]
    ceiling = np.fmax(past.tolerance_percent, CEILING_PERCENT)
    # Not a young series' wider tolerance: a check would have held its suite's mean to this one.
    tolerance = np.nan_to_num(past.tolerance_percent, nan=TOLERANCE_PERCENT)
    threshold = np.clip(_noise_percent(past.firsts, past.since), tolerance, ceiling)
    level = _median(np.where(current & ~past.unchecked, past.values, np.nan))
    # With no checked run, the first two set the level. The first alone may be lucky, so it only sets a limit.
    first, second = _pick(past.values, past.since - 1), _pick(past.values, past.since - 2)
    opening = np.fmax(
        _lowered(np.minimum(first, second), threshold),
        np.where(past.since < MEMORY, _lowered(first, ceiling), np.nan),
    )
    floor = np.where(np.isnan(level), opening, _lowered(level, threshold))
    dropped = current & past.unchecked & (past.values < floor[:, None])
    order = np.argsort(dropped, kind="stable")
    values, firsts = (
        np.take_along_axis(np.where(dropped, np.nan, table), order, axis=1)
        for table in (past.values, past.firsts)
    )
    since = past.since - dropped.sum(axis=1)
    return Past(values, firsts, past.unchecked, since, past.higher, past.tolerance_percent)


def _held_level(level: Floats, recent: Floats, margin: Floats) -> tuple[Floats, Counts]:
    """Returns the best level that each series held, and how many runs came near it.

    The level is NaN, with no runs, unless `recent` is more than `margin` percent below it.
    """
    width = level.shape[1] - HELD_RUNS + 1
    in_a_row = np.minimum.reduce([level[:, start : start + width] for start in range(HELD_RUNS)])
    best = np.fmax.reduce(in_a_row, axis=1)
    floor, held = _lowered(best, margin), np.full(len(level), np.nan)
    rows = recent < floor
    # The best of many stretches is a little lucky. The median of all the runs near it is not.
    near = np.where(level[rows] >= floor[rows, None], level[rows], np.nan)
    held[rows] = np.minimum(best[rows], _median(near))
    runs = np.zeros(len(level), np.intp)
    runs[rows] = _count(near)
    return held, runs


def _best_case(window: Floats) -> Floats:
    """Returns the upper 95% bound of the median, but only a figure that HELD_RUNS runs have reached."""
    count = _count(window)
    rank = np.maximum(HELD_RUNS, np.ceil((count + 1) / 2 - 0.8 * np.sqrt(count))).astype(np.intp)
    return _pick(np.sort(window), count - rank)


def baselines(past: Past) -> list[Baseline | None]:
    """Returns each series' baseline, or None for a series with no good figure."""
    batches = (
        Past(*(table[start : start + _BATCH].copy() for table in vars(past).values()))
        for start in range(0, len(past.values), _BATCH)
    )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return [baseline for batch in batches for baseline in _baselines(batch)]


def _baselines(past: Past) -> list[Baseline | None]:
    sign = np.where(past.higher, 1.0, -1.0)
    past.values[:] *= sign[:, None]
    if past.unchecked.any():
        past = _without_slow_unchecked(past)
    level = np.where(np.arange(past.values.shape[1]) < past.since[:, None], past.values, np.nan)
    window, noise = level[:, :WINDOW], _noise_percent(past.firsts, past.since)
    # Two runs have no middle one. The second may be lucky or an unchecked loss, so the first stands.
    recent = np.where(past.since == 2, window[:, 1], _median(window))
    margin = _STANDS_OUT * np.minimum(noise, np.fmax(past.tolerance_percent, CEILING_PERCENT))
    held, near = _held_level(level, recent, margin)
    value = np.fmax(recent, held)
    figures = (np.column_stack([value, np.fmax(value, _best_case(window)), recent]) * sign[:, None]).tolist()
    columns = np.where(near, near, past.since).tolist(), _count(past.values).tolist(), noise.tolist()
    return [
        Baseline(value, min(runs, WINDOW), age, noise, best_case, None if recent == value else recent)
        if runs
        else None
        for (value, best_case, recent), runs, age, noise in zip(figures, *columns, strict=True)
    ]
