"""How far apart healthy devices lie, told from figures that include sick ones."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.model import Better

Floats = NDArray[np.float64]

_SIGMAS_PER_MAD = 1.4826
# Figures further out than this many rough sigmas are left out of the spread. It trims 0.3% off a true one.
_KEPT_SIGMAS = 3.5
# Of fewer devices than this, one half may well agree by chance, and is no proof against the other.
_FEWEST_TO_HALVE = 8
# A handful of devices may agree by chance. Two are taken to differ by at least this, three by half of it ...
_SIGMA_OF_A_PAIR = 0.04
# What the suite's other cases count for, in devices, when they scatter more than this one.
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
        """With few devices, the suite's usual sigma and the error of one measurement make up for them."""
        count = len(self.behind)
        # The median of small samples' sigmas falls short of the true one.
        of_suite *= 1 + 2 / (count - 1) ** 2
        doubt = _SUITE_WEIGHT / (_SUITE_WEIGHT + count - 1)
        pooled = math.sqrt((1 - doubt) * self.own_sigma**2 + doubt * max(self.own_sigma, of_suite) ** 2)
        return max(pooled, of_measuring, _SIGMA_OF_A_PAIR / (count - 1), _LEAST_SIGMA)


def scatter_of(values: Floats, better: Better, tolerance: float) -> Scatter | None:
    """None for figures that cannot be compared by ratio: a lone one, or most at zero or below."""
    count = len(values)
    if count < 2:
        return None
    # Of two in the middle, the worse is no evidence of what is usual: half of a node's GPUs may be slow.
    median = float(np.quantile(values, 0.5, method="higher" if better == "higher" else "lower"))
    if median <= 0:
        return None
    # Times become rates, so that a rate and its time lie equally far out.
    with np.errstate(over="ignore", divide="ignore"):
        shares = values / median if better == "higher" else median / np.maximum(values, 0)
    behind = 1 - np.clip(shares, -_MOST_SHARE, _MOST_SHARE)
    if count == 2:
        return Scatter(median, behind, 0.0)
    # The median deviation resists stragglers but is itself noisy, so it only picks the figures to trust.
    distances = np.abs(behind)
    middle = np.quantile(distances, 0.5, method="lower" if count >= _FEWEST_TO_HALVE else "linear")
    rough = _SIGMAS_PER_MAD * float(middle)
    trusted = behind[distances <= max(_KEPT_SIGMAS * rough, tolerance)]
    return Scatter(median, behind, float(trusted.std(ddof=1)))
