"""Decides when a rate is known, and which samples it rests on, from the samples alone.

This rule serves CPUs, and loads too light to meet a power limit. `power.PowerRule` extends it for the rest.
"""

from dataclasses import dataclass
from typing import Literal

from runner.measure.samples import Samples

# A rate that stays within FLAT_SPREAD for this long from its start needs no warm-up.
FLAT_SECONDS = 0.1
FLAT_SPREAD = 0.004
# Otherwise at least this much is warm-up. An H100 bursts for some 50 ms, and then undershoots until 200 ms.
SETTLE_SECONDS = 0.2
# The least that is timed after a warm-up, for a noisy rate and for a flat one.
WINDOW_SECONDS = 0.12
FLAT_WINDOW_SECONDS = 0.05
# The timed rate must be this close to the later half of the warm-up, or it may be a passing plateau.
MAX_STEP = 0.04
MIN_SAMPLES = 4
# Power controllers hold the mean over about this long to the limit, so a heavy load repeats with this period.
PERIOD_SECONDS = 1.0
# A shorter hold says nothing about heat.
DECAY_SECONDS = 2.0

Stop = Literal["converged", "time limit", "fixed count"]


@dataclass(frozen=True)
class StopLimits:
    min_seconds: float = 0.0
    max_seconds: float = 1.0
    max_hold_seconds: float = 8.0  # replaces `max_seconds` for a load that may be at the power limit
    confidence: float = 0.01  # the noise at which sampling stops, as a share of the figure
    pace: float = 1.0  # scales this module's waits, for a load too light to meet a power limit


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
    burst_seconds: float | None = None  # one launch, at the best rate before a power controller acted


class StoppingRule:
    """Takes the samples of one measurement, and stops when their rate has settled."""

    def __init__(self, limits: StopLimits) -> None:
        self._limits, self._samples = limits, Samples()

    def add(self, seconds: float, launches: int) -> Estimate | None:
        """Takes the next sample. Returns the estimate once no more are needed."""
        self._samples.add(seconds, launches)
        # The first sample is never timed: it holds whatever a first launch costs.
        if self._samples.elapsed < self._limits.min_seconds or len(self._samples) <= MIN_SAMPLES:
            return None
        return self._decide()

    def _decide(self) -> Estimate | None:
        return self._flat_throughout(FLAT_SECONDS * self._limits.pace) or self._after_warmup()

    def _flat_throughout(self, seconds: float) -> Estimate | None:
        """Times all samples, if the rate has not moved since the start, at least `seconds` ago."""
        if self._samples.elapsed >= seconds and not self._limits.min_seconds and self._is_flat(1):
            return self._estimate(1, "converged")
        return None

    def _after_warmup(self) -> Estimate | None:
        """Times the later half, or what follows the warm-up if that is less, once it is steady."""
        samples, limits = self._samples, self._limits
        settle = SETTLE_SECONDS * limits.pace
        warmup = max(min(settle, limits.max_seconds / 2), samples.elapsed / 2)
        start = self._leaving_enough(samples.first_after(warmup))
        timed = samples.time_from(start) / limits.pace
        steady = (timed >= FLAT_WINDOW_SECONDS and self._is_flat(start)) or (
            timed >= WINDOW_SECONDS and self._is_level(start)
        )
        if steady and samples.time_before(start) >= settle and self._continues_warmup(start):
            return self._estimate(start, "converged")
        return self._estimate(start, "time limit") if samples.elapsed >= limits.max_seconds else None

    def _leaving_enough(self, start: int) -> int:
        """Moves a start so that it drops the first sample, and leaves enough for an interval."""
        return max(1, min(start, len(self._samples) - MIN_SAMPLES))

    def _is_flat(self, start: int) -> bool:
        means = self._samples.means(start)
        return max(means) <= min(means) * (1 + FLAT_SPREAD) and self._is_level(start)

    def _is_level(self, start: int) -> bool:
        """Returns whether both the trend and the noise are within the confidence."""
        early, late = self._samples.means(start, 2)
        return max(abs(late / early - 1), self._samples.noise(start)) <= self._limits.confidence

    def _continues_warmup(self, start: int) -> bool:
        step = abs(self._samples.mean(start) / self._samples.mean(start // 2, start) - 1)
        return start < MIN_SAMPLES or step <= max(MAX_STEP, self._limits.confidence)

    def _decay(self) -> float | None:
        """Compares a long hold's first tenth with its last. Each spans a period, if there is room."""
        if self._limits.min_seconds < DECAY_SECONDS:
            return None
        samples, end = self._samples, len(self._samples)
        first = min(samples.first_after(2 * SETTLE_SECONDS), end - 1)
        wanted = samples.running_at(max(samples.elapsed / 10, PERIOD_SECONDS)) + 1
        count = max(1, min(wanted, (end - first) // 2))
        return 1 - samples.mean(first, first + count) / samples.mean(end - count)

    def _estimate(self, start: int, stop: Stop) -> Estimate:
        samples = self._samples
        return Estimate(
            seconds=samples.mean(start),
            margin=samples.noise(start),
            samples=len(samples) - start,
            launches=samples.launches_from(start),
            warmup_seconds=samples.time_before(start),
            timed_seconds=samples.time_from(start),
            stop=stop,
            decay=self._decay(),
        )
