"""Estimates how much healthy devices vary, from figures that include faulty devices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.model import Better

Floats = NDArray[np.float64]

_SIGMAS_PER_MAD = 1.4826
# Figures further out than this many rough sigmas are left out of the spread. It trims 0.3% off a true one.
_KEPT_SIGMAS = 3.5
# A figure further behind the median than this share is never taken for normal variation.
_FURTHEST_TRUSTED = 1 / 3
# With fewer devices than this, half of them may agree by chance, so the other half still adds to the spread.
_FEWEST_TO_HALVE = 8
# The least sigma assumed for two devices, which may agree by chance. For n devices it is divided by n - 1.
_SIGMA_OF_A_PAIR = 0.04
# The weight of the suite's other cases, in devices, when they vary more than this case.
_SUITE_WEIGHT = 20
# Finer than any timer, and keeps the distance from identical figures finite.
_LEAST_SIGMA = 0.001
_MOST_SHARE = 1e6


@dataclass(frozen=True)
class Scatter:
    median: float
    behind: Floats  # each figure's distance from the median, as a share of it; positive is worse
    own_sigma: float

    def sigma(self, of_suite: float, of_measuring: float) -> float:
        """Returns the sigma to judge by. With few devices it leans on the suite's usual sigma."""
        count = len(self.behind)
        # The median of small samples' sigmas falls short of the true one.
        of_suite *= 1 + 2 / (count - 1) ** 2
        doubt = _SUITE_WEIGHT / (_SUITE_WEIGHT + count - 1)
        pooled = math.sqrt((1 - doubt) * self.own_sigma**2 + doubt * max(self.own_sigma, of_suite) ** 2)
        return max(pooled, of_measuring, _SIGMA_OF_A_PAIR / (count - 1), _LEAST_SIGMA)


def distances_behind(values: Floats, median: float, better: Better) -> Floats:
    """Returns each figure's distance from the median, as a share of it; positive is worse."""
    if median > 0:
        # Times become rates, so that a rate and its time lie equally far out.
        with np.errstate(over="ignore", divide="ignore"):
            shares = values / median if better == "higher" else median / np.maximum(values, 0)
        return 1 - np.clip(shares, -_MOST_SHARE, _MOST_SHARE)
    # There is no ratio to such a median. This puts any count of errors 100% behind a median of none.
    loss = median - values if better == "higher" else values - median
    sizes = np.maximum(np.abs(values), -median)
    distances: Floats = np.divide(loss, sizes, out=np.zeros_like(loss), where=sizes > 0)
    return distances


def deciles(values: Sequence[float]) -> tuple[float, ...]:
    """Returns eleven of the values, from the least to the greatest."""
    return tuple(np.sort(values)[np.linspace(0, len(values) - 1, 11).round().astype(int)].tolist())


def scatter_of(values: Floats, better: Better, tolerance: float) -> Scatter | None:
    """Returns the figures' median and their distances from it, or None for a single figure."""
    count = len(values)
    if count < 2:
        return None
    # Of two middle figures the better is the median, because half of a node's GPUs may be slow.
    median = float(np.quantile(values, 0.5, method="higher" if better == "higher" else "lower"))
    behind = distances_behind(values, median, better)
    # The median deviation resists stragglers but is itself noisy, so it only picks the figures to trust.
    distances = np.abs(behind)
    middle = np.quantile(distances, 0.5, method="lower" if count >= _FEWEST_TO_HALVE else "linear")
    near = distances <= max(_KEPT_SIGMAS * _SIGMAS_PER_MAD * float(middle), tolerance)
    trusted = behind[near & (behind <= _FURTHEST_TRUSTED)]
    return Scatter(median, behind, float(trusted.std(ddof=1)) if count > 2 and len(trusted) > 1 else 0.0)
