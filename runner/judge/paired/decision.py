"""Decides from a metric's pairs whether B is slower, faster or the same, or needs more of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from runner.judge.paired.statistics import (
    Mean,
    chance_of_separation,
    chance_of_signs,
    gain,
    imbalance,
    percent,
    trimmed_mean,
    undisturbed,
)
from runner.model import Better, Outcome, Verdict

# An undecided case fails the gate unless its interval rules out a loss of this size.
CEILING_PERCENT = 10.0
# The chance that each of two tests finds a change anywhere in a comparison of like sides.
FALSE_ALARM = 0.005
# The chance that an interval misses the truth: at a look after which measuring can go on, and at the last.
# Over a thousand pairs, the early looks together miss in one direction about one time in twenty.
_EARLY_MISS, LAST_MISS = 0.01, 0.05
# A change near the tolerance would never clear it. An interval within this share of it settles the case.
_NARROW = 0.25
MIN_PAIRS = 3
# A pair this far from the estimate is an outlier. Up to this share of the pairs may be so against B alone.
_OUTLYING, _OUTLIERS_SHARE = 0.05, 0.1
# A stated margin is a 95% interval.
_STATED_SIGMAS = 1.96
# It takes this many cases to measure the noise of first pairs, from a quantile that is this many sigmas.
_PEERS, _PEER_QUANTILE, _PEER_SIGMAS = 10, 0.8, 1.28
_LEAST_SCALE = 0.5


@dataclass(frozen=True, slots=True)
class Pair:
    """What one process of A and one of B measured, turn by turn. Pairs are independent of each other."""

    a: float
    b: float
    gain: float
    better: Better = "higher"
    workers: int | None = None  # the round, if its processes measured other cases too
    # For two turns that each reached a sustained rate: the margin of the gain, as their intervals state it.
    margin: float | None = None

    @property
    def level(self) -> float:
        """How fast both sides were together. It says nothing of which was the faster."""
        return gain(1, self.a, self.better) + gain(1, self.b, self.better)


@dataclass(frozen=True)
class Criteria:
    tolerance_percent: float
    comparisons: int = 1  # how many metrics share the chance of a false alarm
    # What `peer_scale` found. Given that, one pair of sustained turns can show that a case is the same.
    peer_scale: float | None = None
    min_pairs: int = MIN_PAIRS  # while more can be had, unless the turns state their own error


def peer_scale(firsts: Sequence[Pair]) -> float | None:
    """Returns the noise of many cases' first pairs, as a multiple of what they state, or None for too few.

    A stated margin leaves out what differs between processes, and includes what both sides have in common.
    """
    sigmas = sorted(abs(pair.gain) / pair.margin * _STATED_SIGMAS for pair in firsts if pair.margin)
    if len(sigmas) < _PEERS:
        return None
    return max(_LEAST_SCALE, sigmas[int(_PEER_QUANTILE * len(sigmas))] / _PEER_SIGMAS)


def _scattered_mean(pairs: Sequence[Pair]) -> Mean:
    """Estimates the gain, and takes its error from how the pairs differ."""
    kept = undisturbed([pair.gain for pair in pairs], [pair.level for pair in pairs])
    mean = trimmed_mean([pairs[at].gain for at in kept])
    residuals = dict(zip(kept, mean.residuals, strict=True))
    return replace(mean, residuals=[residuals.get(at, 0) for at in range(len(pairs))])


def mean_of(pairs: Sequence[Pair], criteria: Criteria) -> Mean:
    """Estimates the gain. Sustained turns state their error, which serves while their pairs bear it out."""
    gains, margins = [pair.gain for pair in pairs], [pair.margin for pair in pairs]
    scattered = _scattered_mean(pairs)
    if None in margins or (len(pairs) == 1 and criteria.peer_scale is None):
        return scattered
    sigma = fmean(margin or 0 for margin in margins) / _STATED_SIGMAS * (criteria.peer_scale or 1)
    stated = Mean(fmean(gains), max(sigma / math.sqrt(len(pairs)), scattered.error), math.inf)
    fits = all(abs(each - stated.value) <= _STATED_SIGMAS * sigma for each in gains)
    is_closer = stated.margin(_EARLY_MISS) < scattered.margin(_EARLY_MISS)
    return replace(stated, residuals=scattered.residuals) if fits and is_closer else scattered


def _is_real(pairs: Sequence[Pair], direction: float, criteria: Criteria, last: bool) -> bool:
    """Whether the sides differ at all.

    While more pairs can be had, only tests that assume nothing of the noise count. A library that picks one
    of two kernels in each process can give several pairs in a row the very same false loss.
    """
    allowed = FALSE_ALARM / criteria.comparisons
    a, b = [pair.a for pair in pairs], [pair.b for pair in pairs]
    signs, mean = [pair.gain * direction for pair in pairs], mean_of(pairs, criteria)
    fewest = 2 if mean.freedom == math.inf else MIN_PAIRS
    return (
        min(chance_of_separation(a, b), chance_of_separation(b, a)) <= allowed
        or chance_of_signs(sum(each > 0 for each in signs), sum(each < 0 for each in signs)) <= allowed
        or (last and len(pairs) >= fewest and excludes_zero(mean, allowed))
    )


def _is_often_slow(pairs: Sequence[Pair], mean: Mean) -> bool:
    """Whether the outliers, which the estimate leaves out, hint that B is slow some of the time."""
    offsets = (pair.gain - mean.value for pair in pairs)
    excess, count = imbalance([each for each in offsets if abs(each) > _OUTLYING])
    return excess >= math.sqrt(count) and excess > _OUTLIERS_SHARE * len(pairs)


def excludes_zero(mean: Mean, chance: float) -> bool:
    return abs(mean.value) > mean.margin(2 * chance)


def interval_percent(mean: Mean, chance: float) -> tuple[float, float] | None:
    margin = mean.margin(chance)
    return (percent(mean.value - margin), percent(mean.value + margin)) if margin < math.inf else None


def decide(pairs: Sequence[Pair], criteria: Criteria, last: bool = False) -> Verdict:
    """Returns the verdict so far, which is "inconclusive" while more pairs are needed.

    `last` says that no more can be had.
    """
    mean, tolerance = mean_of(pairs, criteria), criteria.tolerance_percent
    change, interval = percent(mean.value), interval_percent(mean, LAST_MISS if last else _EARLY_MISS)
    outcome: Outcome = "inconclusive"
    if interval and (last or len(pairs) >= criteria.min_pairs or mean.freedom == math.inf):
        low, high = interval
        is_narrow = high - low <= 2 * _NARROW * tolerance
        if abs(change) <= tolerance:
            is_within = is_narrow or -tolerance <= low <= high <= tolerance
            outcome = "same" if is_within else outcome
        elif (last or is_narrow or high < -tolerance or low > tolerance) and _is_real(
            pairs, change, criteria, last
        ):
            outcome = "regressed" if change < 0 else "improved"
        if outcome != "regressed" and not last and _is_often_slow(pairs, mean):
            outcome = "inconclusive"
    verdict = Verdict(
        outcome, None, change, threshold_percent=tolerance, interval_percent=interval, pairs=len(pairs)
    )
    return undecided(verdict) if outcome == "inconclusive" else verdict


def undecided(verdict: Verdict) -> Verdict:
    """Says of an inconclusive verdict whether its interval is enough for the gate."""
    tolerance = verdict.threshold_percent or 0
    ceiling = max(CEILING_PERCENT, tolerance)
    low, high = verdict.interval_percent or (-math.inf, math.inf)
    state = "looks slower, on too few pairs to be sure" if high < -tolerance else "undecided"
    if low > -ceiling:
        return replace(verdict, reason=f"{state}; any loss is under {ceiling:g}%")
    return replace(verdict, reason=f"{state}; a loss of {ceiling:g}% is not ruled out", too_noisy=True)
