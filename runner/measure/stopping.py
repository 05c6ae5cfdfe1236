"""Decides when a rate is known, and which samples it rests on.

A power-capped GPU bursts for some 50 ms, overshoots its cap until about 200 ms, and only then holds a
rate. So a series may stop early only if it has stayed flat for well past the burst. Any other series
loses its start, and is timed from there.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, stdev
from typing import Literal

# A series that stays within FLAT_SPREAD for this long has met no power cap.
FLAT_SECONDS = 0.1
FLAT_SPREAD = 0.004
# Otherwise at least this much is warm-up.
SETTLE_SECONDS = 0.2
# The least that is then timed: less if it is flat.
WINDOW_SECONDS = 0.12
FLAT_WINDOW_SECONDS = 0.05
# Under the heaviest loads a GPU pays back excess power in dips of 10% and more, which are flat for a while.
# So what is timed must be this close to the later half of the warm-up.
MAX_STEP = 0.04
MIN_SAMPLES = 4
# Neighbouring samples are correlated, so the interval comes from the means of this many stretches.
GROUPS = 8
# Student's t at 97.5%, by degrees of freedom. Importing scipy.stats would cost every worker half a second.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365}
# A shorter hold says nothing about heat.
DECAY_SECONDS = 2.0
# Power dips come this often, so a shorter stretch would show where it fell among them, and not a decay.
DIP_PERIOD_SECONDS = 1.0

Stop = Literal["converged", "time limit", "fixed count"]


@dataclass(frozen=True)
class StopLimits:
    min_seconds: float = 0.0
    max_seconds: float = 1.0
    confidence: float = 0.01  # the interval's half-width, as a share of the figure
    pace: float = 1.0  # scales the waits above, for work that draws too little power to meet a cap


@dataclass(frozen=True)
class Estimate:
    """The sustained time of one launch."""

    seconds: float
    margin: float | None  # the 95% interval's half-width, as a share of `seconds`
    samples: int
    launches: int
    warmup_seconds: float
    timed_seconds: float
    stop: Stop
    decay: float | None = None  # the share of its early rate that a long hold lost


class StoppingRule:
    def __init__(self, limits: StopLimits) -> None:
        self._limits = limits
        # Running totals before each sample, so that the mean of any stretch costs two subtractions.
        self._seconds = [0.0]
        self._launches = [0]

    def add(self, seconds: float, launches: int) -> Estimate | None:
        """Takes the next sample; returns the estimate once no more are needed."""
        self._seconds.append(self._seconds[-1] + seconds)
        self._launches.append(self._launches[-1] + launches)
        limits, elapsed, end = self._limits, self._seconds[-1], len(self._seconds) - 1
        # The first sample is never timed: it holds whatever a first launch costs.
        if elapsed < limits.min_seconds or end <= MIN_SAMPLES:
            return None

        if elapsed >= FLAT_SECONDS * limits.pace and not limits.min_seconds and self._is_flat(1, end):
            return self._estimate(1, "converged")

        settle = SETTLE_SECONDS * limits.pace
        warmup = max(min(settle, limits.max_seconds / 2), elapsed / 2)
        start = max(1, min(bisect_left(self._seconds, warmup), end - MIN_SAMPLES))
        timed = (elapsed - self._seconds[start]) / limits.pace
        steady = (timed >= FLAT_WINDOW_SECONDS and self._is_flat(start, end)) or (
            timed >= WINDOW_SECONDS and self._is_level(start, end)
        )
        if steady and self._seconds[start] >= settle and self._follows_on(start, end):
            return self._estimate(start, "converged")
        return self._estimate(start, "time limit") if elapsed >= limits.max_seconds else None

    def _is_flat(self, start: int, end: int) -> bool:
        means = self._means(start, end, GROUPS)
        return max(means) <= min(means) * (1 + FLAT_SPREAD) and self._is_level(start, end)

    def _is_level(self, start: int, end: int) -> bool:
        """Noisy perhaps, but with no trend, and known well enough."""
        early, late = self._means(start, end, 2)
        return max(abs(late / early - 1), self._margin(start, end)) <= self._limits.confidence

    def _follows_on(self, start: int, end: int) -> bool:
        step = abs(self._mean(start, end) / self._mean(start // 2, start) - 1)
        return start < MIN_SAMPLES or step <= max(MAX_STEP, self._limits.confidence)

    def _mean(self, start: int, end: int) -> float:
        return (self._seconds[end] - self._seconds[start]) / (self._launches[end] - self._launches[start])

    def _means(self, start: int, end: int, groups: int) -> list[float]:
        groups = min(groups, end - start)
        edges = [start + (end - start) * index // groups for index in range(groups + 1)]
        return [self._mean(*stretch) for stretch in pairwise(edges)]

    def _margin(self, start: int, end: int) -> float:
        means = self._means(start, end, GROUPS)
        return _T[len(means) - 1] * stdev(means) / math.sqrt(len(means)) / fmean(means)

    def _decay(self) -> float | None:
        elapsed, end = self._seconds[-1], len(self._seconds) - 1
        if self._limits.min_seconds < DECAY_SECONDS:
            return None
        first = min(bisect_left(self._seconds, 2 * SETTLE_SECONDS), end - 1)
        length = max(elapsed / 10, DIP_PERIOD_SECONDS)
        stretch = max(1, min(bisect_right(self._seconds, length), (end - first) // 2))
        return 1 - self._mean(first, first + stretch) / self._mean(end - stretch, end)

    def _estimate(self, start: int, stop: Stop) -> Estimate:
        end = len(self._seconds) - 1
        return Estimate(
            seconds=self._mean(start, end),
            margin=self._margin(start, end),
            samples=end - start,
            launches=self._launches[end] - self._launches[start],
            warmup_seconds=self._seconds[start],
            timed_seconds=self._seconds[end] - self._seconds[start],
            stop=stop,
            decay=self._decay(),
        )
