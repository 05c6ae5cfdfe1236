"""Holds to replay through the stopping rule: recorded on real GPUs, or made by a synthetic controller."""

import gzip
import json
import math
import random
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from runner.devices.sensors import POLL_SECONDS, LoadReadings, Reading
from runner.measure.power import PowerRule
from runner.measure.stopping import StopLimits

TRACES = Path(__file__).parents[1] / "measure/traces"
LIMIT_W = 700


@dataclass(frozen=True)
class Hold:
    name: str
    samples: list[float]  # the seconds of each, all of the same work
    sensors: list[tuple[float, Reading]]  # each reading, and when it first appeared
    truth_from: float = 1.0  # the long mean starts here

    def reading(self, seconds):
        return self.sensors[max(0, bisect_right(self.sensors, seconds, key=lambda row: row[0]) - 1)][1]

    @property
    def held_seconds(self):
        ends = accumulate(self.samples)
        return fmean(sample for sample, end in zip(self.samples, ends, strict=True) if end > self.truth_from)

    @property
    def held_watts(self):
        ticks = range(round(self.truth_from * 100), round(sum(self.samples) * 100))
        return fmean(self.reading(tick / 100).power_w for tick in ticks)

    def without_sensors(self):
        return replace(self, sensors=[(0, Reading())])

    def replay(self, memory_bound=False, follows_heavy_load=False, **limits):
        """Returns the estimate, and the sensor figures that go with it."""
        readings, now, polled = LoadReadings(LIMIT_W, follows_heavy_load), 0.0, 0.0
        rule = PowerRule(StopLimits(**limits), readings, memory_bound)
        for seconds in self.samples:
            now += seconds
            while polled + POLL_SECONDS <= now:
                polled += POLL_SECONDS
                readings.add(polled, self.reading(polled))
            if estimate := rule.add(seconds, 1):
                return estimate, readings.summary(estimate.timed_seconds)
        raise AssertionError(f"{self.name} ended before the rule stopped")


def recorded(path):
    """Reads holds. A row of `sensors` is seconds, W, MHz, °C and the power-cap flag."""
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            sensors = [
                (seconds, Reading(clock, None, watts, celsius, ("power cap",) * capped))
                for seconds, watts, clock, celsius, capped in row["sensors"]
            ]
            yield Hold(row["case"], [us / 1e6 for us in row["sample_us"]], sensors)


def synthetic(demand, window, tick, seed=0, refresh=0.1, seconds=30):
    """A synthetic device under a load that would draw `demand` times the limit at the full clock.

    Every `tick` seconds its controller moves the clock, in steps, so as to bring the mean power over the
    last `window` seconds to the limit. It was idle before. Power goes with the square of the clock.
    """
    chance, step = random.Random(seed), 0.002
    recent = deque([0.2] * round(window / step), maxlen=round(window / step))
    clock, now, work, began = 1.0, 0.0, 0.0, 0.0
    next_tick, next_refresh = chance.uniform(0, tick), chance.uniform(0, refresh)
    samples, sensors = [], [(0.0, Reading(2000, None, 0.2 * LIMIT_W))]
    while now < seconds:
        now, work, power = now + step, work + step * clock, demand * clock**2
        recent.append(power)
        if work >= 0.004:
            work -= 0.004
            ended = now - work / clock
            samples.append((ended - began) * chance.gauss(1, 0.0005))
            began = ended
        if now >= next_tick:
            next_tick += tick
            # It aims as far under the limit as the window is over it, and so overshoots.
            allowed = max(0.7, 1 + 2 * (1 - fmean(recent)))
            clock = min(1.0, round(math.sqrt(allowed / demand) / 0.0075) * 0.0075)
        if now >= next_refresh:
            next_refresh += refresh
            watts = power * LIMIT_W + chance.gauss(0, 2)
            sensors.append((now, Reading(2000 * clock, None, watts, None, ("power cap",) * (clock < 1))))
    return Hold(f"synthetic {demand=} {window=} {tick=} {seed=}", samples, sensors, seconds / 3)
