"""From series' past figures to their baselines, for all series at once.

Tables hold a row for each series, newest figure first, padded with NaN. The sums are done on scores, in
which higher is better and a difference is a relative change.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from runner.judge.verdicts import TOLERANCE_PERCENT, YOUNG_TOLERANCE_PERCENT, Baseline, Drift

Floats = NDArray[np.float64]
Counts = NDArray[np.intp]

WINDOW = 30
# How many good runs back a drift is traced: over a year of nights.
MEMORY = 400
# A level is the median of this many runs in a row; fewer, and the best of many levels is just luck.
_LEVEL_RUNS = 10
_RECENT_RUNS = 4
# Standard deviations that chance may account for: 3.5 with a full window, and more with a short one,
# whose own estimate is loose.
_DEVIATIONS = 3.3
_SHORT_PENALTY = 2
# Unchecked runs are screened in these stretches, each against the runs before it.
_STRETCHES = (0, 3, 5, 10, 20, *range(WINDOW, MEMORY + WINDOW, WINDOW))
# Series at a time, so that the working tables stay in the cache.
_BATCH = 512


@dataclass(frozen=True)
class Past:
    values: Floats  # of good runs; at least WINDOW columns
    unchecked: NDArray[np.bool_]  # which of them no check has seen
    since: Counts  # how many count towards the level: all, or those from an accepted run on
    higher: NDArray[np.bool_]
    tolerance_percent: Floats  # NaN for the default


def _count(table: Floats) -> Counts:
    return np.asarray(table.shape[-1] - np.isnan(table).sum(axis=-1))


def _pick(table: Floats, positions: Counts) -> Floats:
    return np.take_along_axis(table, np.maximum(positions, 0)[..., None], axis=-1)[..., 0]


def _median(table: Floats) -> Floats:
    """Much quicker than `np.nanmedian` on many short rows."""
    ordered, count = np.sort(table), _count(table)
    return (_pick(ordered, (count - 1) // 2) + _pick(ordered, count // 2)) / 2


def _closed_up(table: Floats) -> Floats:
    return np.take_along_axis(table, np.argsort(np.isnan(table), kind="stable"), axis=-1)


def _noise(scores: Floats) -> Floats:
    """From the steps between neighbouring runs, which a change of level or a drift hardly touches."""
    steps = np.sort(np.abs(np.diff(scores)))
    count = _count(steps)
    # Steps far beyond the upper quartile are events. Even a short series may hold one, in and out.
    usual = _pick(steps, np.maximum(count // 2, np.minimum(count * 3 // 4, count - 3)))
    variance = np.nansum(np.minimum(steps, 4 * usual[:, None]) ** 2, axis=-1) / (2 * np.maximum(count, 1))
    return np.asarray(_DEVIATIONS * (1 + _SHORT_PENALTY / np.minimum(count + 1, WINDOW)) * np.sqrt(variance))


def _screened(scores: Floats, unchecked: NDArray[np.bool_], since: Counts, tolerance: Floats) -> Floats:
    """Blanks the unchecked figures that a check would have failed, so that they cannot become the level."""
    positions = since[:, None] - 1 - np.arange(scores.shape[1])
    within, positions = positions >= 0, np.maximum(positions, 0)
    oldest_first = np.where(within, np.take_along_axis(scores, positions, axis=1), np.nan)
    unchecked = np.take_along_axis(unchecked, positions, axis=1)
    window, floor = np.full((len(scores), WINDOW), np.nan), np.full(len(scores), -np.inf)
    # The first few have nothing to be held to, unless the series began with a check or an acceptance.
    wide = np.maximum(tolerance, -np.log1p(-YOUNG_TOLERANCE_PERCENT / 100))
    opening = np.where(unchecked[:, 0], -np.inf, oldest_first[:, 0] - wide)
    for start, end in pairwise(edge for edge in _STRETCHES if edge < since.max() + WINDOW):
        stretch = oldest_first[:, start:end]
        stretch[unchecked[:, start:end] & (stretch < (floor if start else opening)[:, None])] = np.nan
        window = _closed_up(np.hstack([stretch[:, ::-1], window]))[:, :WINDOW]
        floor = np.fmax(floor, _median(window) - np.maximum(tolerance, _noise(window)))
    return np.where(within, np.take_along_axis(oldest_first, positions, axis=1), scores)


def baselines(past: Past) -> list[Baseline | None]:
    """None for a series with no good figure."""
    batches = (
        Past(*(table[start : start + _BATCH].copy() for table in vars(past).values()))
        for start in range(0, len(past.values), _BATCH)
    )
    return [baseline for batch in batches for baseline in _baselines(batch)]


def _baselines(past: Past) -> list[Baseline | None]:
    sign = np.where(past.higher, 1.0, -1.0)
    # Counts of errors and the like may be zero, and have no logarithm.
    linear = np.asarray((past.values <= 0).any(axis=1))
    scale = np.fmax.reduce(np.abs(past.values), axis=1, initial=0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(past.values)
    scores[linear] = past.values[linear] / np.where(scale, scale, 1)[linear, None]
    scores *= sign[:, None]

    current = np.arange(scores.shape[1]) < past.since[:, None]
    if (rows := (past.unchecked & current).any(axis=1)).any():
        tolerance = np.nan_to_num(past.tolerance_percent[rows], nan=TOLERANCE_PERCENT) / 100
        scores[rows] = _screened(scores[rows], past.unchecked[rows], past.since[rows], -np.log1p(-tolerance))
    level = np.where(current, scores, np.nan)
    level[rows], scores[rows] = _closed_up(level[rows]), _closed_up(scores[rows])
    age, runs = _count(scores), _count(level)
    # Runs before an accepted one still tell the noise, but the step down to it is no part of that.
    accepted = np.flatnonzero((runs < age) & (runs > 0))
    step = _pick(level[accepted], runs[accepted] - 1) - _pick(scores[accepted], runs[accepted])
    scores[accepted] += np.where(np.isnan(level[accepted]), step[:, None], 0)

    whole = level[:, : level.shape[1] // _LEVEL_RUNS * _LEVEL_RUNS].reshape(len(level), -1, _LEVEL_RUNS)
    best = np.fmax.reduce(np.where(np.isnan(whole[..., -1]), np.nan, _median(whole)), axis=1)
    noise = _noise(scores[:, :WINDOW])

    def values(of: Floats) -> Floats:
        signed = of.reshape(len(level), -1) * sign[:, None]
        return np.where(linear[:, None], signed * scale[:, None], np.exp(signed))

    def percent(of: Floats) -> list[float]:
        return list((100 * np.where(linear, of, -np.expm1(-of))).tolist())

    levels = values(np.column_stack([_median(level[:, :WINDOW]), best, level[:, :_RECENT_RUNS]])).tolist()
    columns = runs.tolist(), age.tolist(), percent(noise), percent(np.maximum(noise, _noise(scores)))
    return [
        Baseline(
            _tidy(value),
            min(count, WINDOW),
            total,
            short,
            size or None,
            Drift(_tidy(top), long, tuple(recent)) if count >= _LEVEL_RUNS else None,
        )
        if count
        else None
        for (value, top, *recent), count, total, short, long, size in zip(
            levels, *columns, (scale * linear).tolist(), strict=True
        )
    ]


def _tidy(value: float) -> float:
    """Drops the last digits, which the logarithm has spoilt."""
    return float(f"{value:.12g}")
