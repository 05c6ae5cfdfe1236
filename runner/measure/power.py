"""The stopping rule for a device whose clock is set by a power controller.

Such a device runs a heavy load too fast at first, and then oscillates about the rate that its limit
allows. The rate can be flat for a long while on the way, so a measurement ends early only when the
sensors show that the load is under the limit. Any other load is timed over a whole period.
"""

from dataclasses import dataclass, replace
from typing import Protocol

from runner.measure.stopping import (
    FLAT_SPREAD,
    PERIOD_SECONDS,
    SETTLE_SECONDS,
    Estimate,
    StopLimits,
    StoppingRule,
)

# Power is given as a share of the limit. A load is at the limit if it reads AT_LIMIT after the warm-up.
AT_LIMIT = 0.975
# Straight after a load at the limit, the next can start in a dip that pays back the power of the first.
AT_LIMIT_IN_DEBT = 0.83
# One that reads NEAR_LIMIT at any time may be on its way there, so it is watched for at least this long.
NEAR_LIMIT = 0.93
NEAR_SECONDS = 0.4
OVER_LIMIT = 1.02
# A load must stay flat for this long times its power, and at least SHORTEST_SECONDS, to need no warm-up.
FLAT_SECONDS_AT_LIMIT = 0.15
SHORTEST_SECONDS = 0.04
# The most that the rate moves for each 1% of power. Voltage follows the clock, so it is under 1%.
RATE_PER_POWER = 0.7
# The share of an oscillation's deviation that is left in the mean over one period, which is never exact.
RESIDUE = 0.15
# A controller moves the clock in steps of about this share: 15 MHz on an H100.
CLOCK_STEP = 0.009
# The steps by which the long mean may yet differ, while the clock is free and once it has been lowered.
FREE_STEPS, THROTTLED_STEPS = 0.4, 1.25
# How far part of a period can be from the long mean: the worst of 43 recorded holds was 5.3%.
CUT_SHORT_ERROR = 0.05
# The burst rate is the best over this long.
BURST_SECONDS = 0.012
# Deciding takes longer as readings pile up, so a long hold decides less often and never starves the device.
_LOOK_AGAIN = 1.005


@dataclass(frozen=True)
class Power:
    """The power that a load drew over a stretch, as shares of the device's limit."""

    mean: float
    peak: float
    refreshed: bool  # whether the sensor measured anew within the stretch


class Meter(Protocol):
    """The sensors of the device under load."""

    follows_heavy_load: bool  # whether the previous load was at the limit, less than a period ago

    def power(self, last_seconds: float) -> Power | None:
        """Returns None if the limit is unknown, or no reading has been made under this load yet."""

    def is_throttled(self) -> bool:
        """Returns whether the latest reading shows a lowered clock."""


class PowerRule(StoppingRule):
    """Holds a load until the sensors show it to be under the power limit, or else for a whole period.

    A `memory_bound` load follows the memory's clock, which power controllers leave alone. So where the
    sensors show nothing, a flat rate is enough for it.
    """

    def __init__(self, limits: StopLimits, meter: Meter, memory_bound: bool = False) -> None:
        super().__init__(limits)
        self._meter, self._memory_bound = meter, memory_bound
        self._next_look = 0.0

    def _decide(self) -> Estimate | None:
        elapsed = self._samples.elapsed
        if elapsed < self._next_look:
            return None
        self._next_look = elapsed * _LOOK_AGAIN
        overall, settled = self._meter.power(elapsed), self._power_after_warmup()
        at_limit = AT_LIMIT_IN_DEBT if self._meter.follows_heavy_load else AT_LIMIT
        if not overall or not settled:
            found = (self._memory_bound and self._unthrottled(power=1)) or self._whole_period()
        elif overall.peak < min(NEAR_LIMIT, at_limit):
            found = self._unthrottled(overall.peak) or self._under_limit()
        else:
            stayed_under = settled.peak < at_limit and NEAR_SECONDS <= elapsed < self._limits.max_seconds
            found = (stayed_under and self._under_limit()) or self._whole_period()
        return found and replace(found, burst_seconds=self._burst(found))

    def _power_after_warmup(self) -> Power | None:
        """During the warm-up, returns the latest reading."""
        return self._meter.power(max(0, self._samples.elapsed - SETTLE_SECONDS))

    def _unthrottled(self, power: float) -> Estimate | None:
        if self._meter.is_throttled():
            return None
        found = self._flat_throughout(max(SHORTEST_SECONDS, FLAT_SECONDS_AT_LIMIT * power))
        return found and _with_steps(found, FREE_STEPS)

    def _under_limit(self) -> Estimate | None:
        if not (found := self._after_warmup()):
            return None
        power = self._meter.power(found.timed_seconds)
        if found.stop == "converged" and not (power and power.refreshed):
            return None  # a reading from the warm-up can be 15% too low
        moved = found.seconds / self._burst(found) - 1 > max(FLAT_SPREAD, found.margin or 0)
        return _with_steps(found, THROTTLED_STEPS if moved or self._meter.is_throttled() else FREE_STEPS)

    def _whole_period(self) -> Estimate | None:
        """Times the last period, or the later half if that is more, once it stands for the long mean."""
        samples, limits = self._samples, self._limits
        later = min(
            samples.first_after(samples.elapsed / 2), samples.running_at(samples.elapsed - PERIOD_SECONDS)
        )
        settled = samples.first_after(min(SETTLE_SECONDS, limits.max_hold_seconds / 2))
        start = self._leaving_enough(max(settled, later))
        whole = start >= settled and samples.time_from(start) >= PERIOD_SECONDS
        if whole and (error := self._error(start)) <= limits.confidence:
            return _with_steps(replace(self._estimate(start, "converged"), margin=error), THROTTLED_STEPS)
        if samples.elapsed < limits.max_hold_seconds:
            return None
        error = max(self._error(start), samples.noise(start), 0 if whole else CUT_SHORT_ERROR)
        return _with_steps(replace(self._estimate(start, "time limit"), margin=error), THROTTLED_STEPS)

    def _error(self, start: int) -> float:
        """Returns how far the mean from `start` may be from the long mean, whatever the period.

        Either of two things bounds that: the rate repeats itself within the stretch, or the stretch drew
        just the power that the limit allows. Repeating proves nothing while the load is running up a debt
        of power, or paying one back.
        """
        samples = self._samples
        timed = samples.time_from(start)
        if not (power := self._meter.power(timed)):
            return 2 * samples.swing(start)  # nothing tells at which end of the swing the long mean lies
        imbalance = abs(power.mean - 1) * RATE_PER_POWER
        residue = RESIDUE * samples.deviation(start) * PERIOD_SECONDS / timed
        paying_back = power.mean < NEAR_LIMIT and (self._power_after_warmup() or power).peak >= OVER_LIMIT
        repeats = samples.swing(start) + (imbalance if power.mean > 1 or paying_back else 0)
        return min(repeats, residue + imbalance)

    def _burst(self, found: Estimate) -> float:
        """Returns the best time of a launch over any BURST_SECONDS of the warm-up, or else the figure."""
        samples = self._samples
        count = samples.first_after(BURST_SECONDS)
        starts = range(min(samples.first_after(SETTLE_SECONDS), len(samples) - count + 1))
        return min([found.seconds, *(samples.mean(start, start + count) for start in starts)])


def _with_steps(found: Estimate, steps: float) -> Estimate:
    """Widens the interval to cover the clock steps that may still come."""
    return replace(found, margin=max(found.margin or 0, steps * CLOCK_STEP))
