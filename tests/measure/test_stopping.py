"""The stopping rule, on synthetic series."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.measure.sampling import Sampler
from runner.measure.stopping import StopLimits, StoppingRule


def burst_and_dip(now):
    """An H100's f16 GEMM from idle, in TFLOP/s."""
    return 900 if now < 0.05 else 775 if now < 0.1 else 739 if now < 0.2 else 762


def estimate(rate, noise=0.0, step=0.004, seed=0, **limits):
    rule, jitter, now = StoppingRule(StopLimits(**limits)), random.Random(seed), 0.0
    while True:
        seconds = step * rate(0) / rate(now) * jitter.gauss(1, noise)
        now += seconds
        if found := rule.add(seconds, 1):
            return found, step * rate(0) / found.seconds


@pytest.mark.parametrize("step", [0.001, 0.004, 0.02, 0.06])
@pytest.mark.parametrize("noise", [0, 0.002, 0.005])
def test_the_burst_and_the_dip_are_left_out(step, noise):
    for seed in range(20):
        found, rate = estimate(burst_and_dip, noise, step, seed)
        assert rate == pytest.approx(762, rel=0.008)
        assert found.warmup_seconds >= 0.2 or step > 0.05


def test_a_flat_dip_is_not_taken_for_the_rate():
    found, rate = estimate(lambda now: 780 if now < 0.05 else 580 if 0.19 < now < 0.27 else 690)
    assert found.stop == "converged" and rate == pytest.approx(690, rel=0.01)


def test_a_flat_series_stops_early():
    found, rate = estimate(lambda now: 52, noise=0.0005)
    assert found.stop == "converged" and rate == pytest.approx(52, rel=0.001)
    assert found.warmup_seconds + found.timed_seconds < 0.11


def test_a_slow_ramp_is_waited_out():
    found, rate = estimate(lambda now: min(100, 60 + 100 * now))
    assert found.stop == "converged" and rate == pytest.approx(100, rel=0.006)


def test_noise_ends_at_the_time_limit_and_says_so():
    found, _ = estimate(lambda now: 100, noise=0.2, max_seconds=0.5, confidence=0.001)
    assert found.stop == "time limit" and found.margin > 0.01
    assert found.warmup_seconds + found.timed_seconds == pytest.approx(0.5, abs=0.01)


def test_the_interval_covers_the_truth_about_as_often_as_it_claims():
    runs = [estimate(lambda now: 100, noise=0.02, seed=seed) for seed in range(200)]
    assert sum(abs(rate / 100 - 1) <= found.margin for found, rate in runs) >= 176


@given(st.lists(st.floats(0.002, 0.3), min_size=1, max_size=12))
def test_any_series_ends_with_the_mean_of_its_last_samples(pattern):
    rule, taken = StoppingRule(StopLimits()), []
    for seconds in pattern * 1000:
        taken.append(seconds)
        if estimate := rule.add(seconds, 2):
            break
    timed = taken[-estimate.samples :]
    assert 4 <= len(timed) < len(taken) and (len(taken) == 5 or sum(taken[:-1]) < 1.001)
    assert estimate.seconds == pytest.approx(sum(timed) / len(timed) / 2)


def test_a_soak_lasts_and_reports_decay():
    found, rate = estimate(lambda now: 100 if now < 8 else 90, min_seconds=20)
    assert found.warmup_seconds + found.timed_seconds >= 20
    assert rate == pytest.approx(90) and found.decay == pytest.approx(0.1)


@pytest.mark.parametrize("hold", [2.5, 3, 5, 8])
@pytest.mark.parametrize("phase", [0, 0.3, 0.6])
def test_a_dip_every_second_is_no_decay(hold, phase):
    found, _ = estimate(lambda now: 90 if (now + phase) % 1 > 0.75 else 100, min_seconds=hold)
    assert abs(found.decay) < 0.01


def test_launches_longer_than_the_time_limit_still_get_an_interval():
    found, _ = estimate(lambda now: 1, noise=0.001, step=3)
    assert found.samples == 4 and found.margin < 0.01


class Counting:
    """A synthetic queue on which every launch takes 3 us."""

    asynchronous = True

    def __init__(self):
        self.intervals = []

    def record(self, launches):
        return list(launches)

    def submit(self, recordings):
        done = [launch() for recording in recordings for launch in recording]
        self.intervals.append(done)
        return lambda: len(done) * 3e-6


def test_fixed_timing_is_one_interval_of_exactly_the_count():
    queue = Counting()
    found = Sampler(queue, [lambda: 0]).fixed(700, 1000)
    assert [len(interval) for interval in queue.intervals[-2:]] == [700, 1000]
    assert found.seconds == pytest.approx(3e-6) and found.stop == "fixed count"


def test_copies_take_strict_turns():
    queue = Counting()
    Sampler(queue, [lambda copy=copy: copy for copy in range(7)]).fixed(10, 1000)
    order = [copy for interval in queue.intervals for copy in interval]
    assert order == [index % 7 for index in range(len(order))]
