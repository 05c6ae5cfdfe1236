"""Checks during a `min_time` hold."""

from functools import partial
from pkgutil import resolve_name

import numpy as np
import pytest

from runner.devices.backends.cpu import CpuBackend
from runner.devices.sensors import Sensors
from runner.devices.sysfs import cpu_device
from runner.errors import CaseFailed
from runner.harness import holds
from runner.harness.bench import Bench
from runner.model import Case
from runner.model.settings import TimedSettings
from runner.spec.registry import workloads


class Simulated:
    """A queue on which each launch takes 10 ms of a clock that the test can read."""

    asynchronous, seconds = False, 0.0

    def record(self, launches):
        return len(launches)

    def submit(self, recordings):
        self.seconds += sum(recordings) / 100
        return partial(float, sum(recordings) / 100)


def timed(queue, check, **settings):
    case = Case("c", "c", "c", "c", {}, TimedSettings(**settings))
    return Bench(CpuBackend(cpu_device()), Sensors()).time(case, [lambda: None], queue, check=check).estimate


@pytest.mark.parametrize("settings", [{}, {"timing": "fixed", "iterations": 10, "cold_iterations": 1}])
def test_a_hold_is_checked_each_second_and_keeps_its_figure(settings):
    queue, checks = Simulated(), []
    estimate = timed(queue, lambda: checks.append(queue.seconds), min_time=10, **settings)
    assert checks == pytest.approx(range(1, 10), abs=0.15)
    assert estimate.seconds == pytest.approx(0.01)
    assert estimate.warmup_seconds + estimate.timed_seconds == pytest.approx(10, abs=0.2)


def test_without_min_time_nothing_is_checked_while_timing():
    assert timed(Simulated(), pytest.fail, timing="fixed").launches == 1000


def test_a_failure_says_when():
    queue = Simulated()

    def check():
        if queue.seconds > 2.5:
            raise CaseFailed("wrong data")

    with pytest.raises(CaseFailed, match=r"^after 3 s under load: wrong data$"):
        timed(queue, check, min_time=60)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("memory", {"test": "copy", "chunk_bytes": 2**16}),
        ("stream", {"test": "copy", "precision": "f32", "array_bytes": 2**16}),
        ("working_set", {"size_bytes": 2**16}),
        ("working_set", {"test": "latency", "size_bytes": 2**16}),
        ("transfer", {"size_bytes": 2**20}),
        ("axpy", {"n": 1000}),
        ("scal", {"n": 1000}),
        ("trsm", {"size": 32}),
        ("gemm", {"size": 32, "beta": 1}),
        ("fft", {"length": "64"}),
    ],
)
def test_built_ins_pass_their_checks_in_mid_hold(backend, monkeypatch, name, params):
    monkeypatch.setattr(holds, "CHECK_SECONDS", 0.001)
    monkeypatch.setattr(holds, "_MAX_SHARE", np.inf)
    checks = []

    def counting(sampler, rule, check, seconds):
        return holds.hold(sampler, rule, lambda: checks.append(check()), seconds)

    monkeypatch.setattr("runner.harness.bench.hold", counting)
    workload = workloads()[name]
    settings = workload.settings_type(min_time=0.03, max_time=0.03)
    case = Case(name, "test", "test", name, {**workload.defaults, **params}, settings)
    on = CpuBackend(cpu_device()) if "cpu" in workload.backends else backend
    assert resolve_name(workload.implementation)(case, Bench(on, Sensors())).status == "passed" and checks
