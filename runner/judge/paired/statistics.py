"""Statistics of paired measurements. A gain is the logarithm of B's rate over A's, so a loss is negative."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import betainc, betaln, stdtrit

from runner.model import Better

# The share of gains left out at each end. On a busy machine that many pairs can have one side interrupted.
_TRIMMED = 0.25
# The levels at these two ranks show the spread of undisturbed pairs, if one pair in six is undisturbed.
_BEST_SHARES = 0.05, 0.15
# A disturbed pair lies below the second of them by this many times their distance, and by at least this much.
_SPREADS, _LEAST_DISTURBANCE = 4, 0.1
_LOPSIDED_SIGMAS = 2.2  # five disturbed pairs that all count against one side are kept
_FEWEST_KEPT = 6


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


def undisturbed(gains: Sequence[float], levels: Sequence[float]) -> Sequence[int]:
    """Returns the positions of the pairs to keep. A level is the sum of a pair's two logarithmic rates.

    Other work only slows a turn, so a pair far below the best levels was disturbed. Such pairs are left out
    unless they mostly count against one side: a side that is often slow is slower.
    """
    best_first = sorted(levels, reverse=True)
    top, good = (best_first[int(share * len(levels))] for share in _BEST_SHARES)
    floor = min(good - max(_SPREADS * (top - good), _LEAST_DISTURBANCE), best_first[:_FEWEST_KEPT][-1])
    excess, count = imbalance([each for each, level in zip(gains, levels, strict=True) if level < floor])
    if abs(excess) > _LOPSIDED_SIGMAS * math.sqrt(count):
        return range(len(gains))
    return [at for at, level in enumerate(levels) if level >= floor]


def imbalance(gains: Sequence[float]) -> tuple[int, int]:
    """Returns how many more of the gains are negative than positive, and how many there are."""
    return sum((each < 0) - (each > 0) for each in gains), len(gains)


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
