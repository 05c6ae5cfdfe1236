"""Statistics of paired measurements. A gain is the logarithm of B's rate over A's, so a loss is negative."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import betainc, betaln, stdtrit

from runner.model import Better

# The share of gains left out at each end. On a busy machine that many pairs can have one side interrupted.
_TRIMMED = 0.25


def gain(a: float, b: float, better: Better) -> float:
    """Returns how much better `b` is than `a`. Swapping them changes only the sign."""
    rise = math.log(b) - math.log(a) if a > 0 and b > 0 else (b - a) / (max(abs(a), abs(b)) or 1)
    return rise if better == "higher" else -rise


def percent(log_gain: float) -> float:
    """Returns a gain as a change of rate. It is rounded, so that 98 against 100 is not past 2%."""
    return round(100 * math.expm1(min(log_gain, 20)), 6) + 0.0


@dataclass(frozen=True)
class Mean:
    """An estimate of the true gain."""

    value: float
    error: float  # the standard error
    freedom: float  # its degrees of freedom; with none, there is no interval
    residuals: Sequence[float] = ()  # each observation's share of the error

    def margin(self, chance: float) -> float:
        """Returns the half-width of the interval that misses the truth with this chance."""
        return -float(stdtrit(self.freedom, chance / 2)) * self.error if self.freedom else math.inf


def trimmed_mean(gains: Sequence[float]) -> Mean:
    """Returns the mean of the middle gains, with Tukey and McLaughlin's error from the winsorized ones."""
    ordered, cut = sorted(gains), int(_TRIMMED * (len(gains) - 1))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return Mean(kept[0], 0, 0, [0])
    winsorized = [min(max(each, kept[0]), kept[-1]) for each in gains]
    middle, scale = fmean(winsorized), math.sqrt(len(kept) * (len(kept) - 1))
    residuals = [(each - middle) / scale for each in winsorized]
    return Mean(fmean(kept), math.hypot(*residuals), len(kept) - 1, residuals)


def chance_of_separation(lower: Sequence[float], higher: Sequence[float]) -> float:
    """Returns the chance that like sides put all of one below all of the other, or 1 if these do not.

    A separation that has ended never returns, so looking after every pair does not raise this chance.
    """
    return 1 / math.comb(2 * len(lower), len(lower)) if max(lower) < min(higher) else 1


def chance_of_signs(agreeing: int, opposing: int) -> float:
    """Bounds the chance that like sides ever agree this well, however often they are looked at.

    It is the inverse of a likelihood ratio: a coin of any bias towards agreement, against a fair one. That
    ratio is a martingale, so Ville's inequality gives the bound.
    """
    if agreeing <= opposing:
        return 1
    log_ratio = (agreeing + opposing + 1) * math.log(2) + betaln(agreeing + 1, opposing + 1)
    return min(1, math.exp(-log_ratio) / float(betainc(opposing + 1, agreeing + 1, 0.5)))
