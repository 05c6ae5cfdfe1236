"""`Bench.time` on a synthetic GPU, whose launches take 4 ms and whose sensors are read in real time."""

import time
from dataclasses import replace
from functools import partial
from itertools import count

import pytest

from runner.devices.backends.cpu import CpuBackend
from runner.devices.sensors import Reading, Sensors, Watch
from runner.devices.sysfs import cpu_device
from runner.harness.bench import Bench
from runner.model import Case
from runner.model.settings import TimedSettings

from support import wait_for

LAUNCH_SECONDS = 0.004


class Synthetic(CpuBackend):
    """Its device time passes `speed` times as fast as the host's."""

    asynchronous = True

    def __init__(self, vendor, speed):
        super().__init__(replace(cpu_device(), vendor=vendor))
        self._speed = speed

    def submit(self, recordings):
        seconds = LAUNCH_SECONDS * sum(map(len, recordings))
        time.sleep(seconds / self._speed)
        return partial(float, seconds)


class Drawing(Sensors):
    def __init__(self, watts):
        self._watts, self._reads = watts, count()

    def read(self):
        return Reading(power_w=self._watts + next(self._reads) % 2 / 100)

    def state(self):
        return {"power_limit_w": 700}


def timed(vendor="nvidia", watts=None, load="compute", **settings):
    bench = Bench(Synthetic(vendor, speed=2 if watts else 1e6), Drawing(watts) if watts else Sensors())
    case = Case("case", "test", "test", "gemm", {}, TimedSettings(**settings))
    return bench.time(case, [lambda: None], load=load, flops=2e12)


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({}, 2),
        ({"vendor": "amd", "min_time": 1}, 2),
        ({"min_time": 2}, None),
        ({"vendor": "cpu"}, None),
        ({"timing": "fixed"}, None),
        ({"load": "memory"}, None),
        ({"load": "light"}, None),
    ],
)
def test_only_figures_that_the_rule_may_move_start_a_new_series(options, rule):
    assert timed(**options).method.get("rule") == rule


def test_a_load_at_the_limit_reports_its_energy_and_stays_in_the_series_of_one_under_it():
    heavy, light = timed(watts=700), timed(watts=300)
    assert heavy.method == light.method
    assert heavy.estimate.timed_seconds >= 1 > light.estimate.timed_seconds
    telemetry = heavy.details["telemetry"]
    assert (telemetry["energy_j"], telemetry["gflops_per_joule"]) == pytest.approx((2.8, 2000 / 2.8))
    assert heavy.details["measurement"]["burst_gflops"] == pytest.approx(500_000)
    assert light.details["telemetry"]["power_w"] == 300


def test_max_time_also_bounds_a_hold_at_the_limit():
    found = timed(max_time=0.3)
    assert found.estimate.warmup_seconds + found.estimate.timed_seconds < 0.31
    assert found.notes == ("had not settled at the time limit",) and "telemetry" not in found.details


def test_a_cpu_is_not_held_for_a_power_controller():
    found = timed("cpu")
    assert found.estimate.timed_seconds < 0.11 and "burst_time_us" not in found.details["measurement"]


@pytest.mark.parametrize(("watts", "is_heavy"), [(700, True), (600, False)])
def test_a_watch_knows_whether_the_load_before_it_was_at_the_limit(watts, is_heavy):
    sensors = Drawing(watts)
    with Watch(sensors) as first:
        wait_for(lambda: first.power(1))
    assert not first.follows_heavy_load and Watch(sensors).follows_heavy_load == is_heavy
