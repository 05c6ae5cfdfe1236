"""The rule for power-limited devices, on holds recorded from an H100 and an H200, and on synthetic ones."""

from dataclasses import replace
from statistics import fmean, median

import pytest

from runner.devices.sensors import LoadReadings, Reading

from helpers.holds import LIMIT_W, TRACES, Hold, recorded, synthetic

RECORDINGS = sorted(TRACES.glob("*.jsonl.gz"))
IDLE = Reading(power_w=120)


def error(hold, estimate):
    return abs(hold.held_seconds / estimate.seconds - 1)


def duration(estimate):
    return estimate.warmup_seconds + estimate.timed_seconds


def steady(watts, before=IDLE, reasons=()):
    """A synthetic flat load whose sensors refresh at 0.06 s."""
    return Hold("steady", [0.004] * 2500, [(0, before), (0.06, Reading(1980, None, watts, 50, reasons))])


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_figures_intervals_and_power_match_recorded_holds(path):
    found = [(hold, *hold.replay()) for hold in recorded(path)]
    errors = [error(hold, estimate) for hold, estimate, _ in found]
    assert fmean(each <= 0.015 for each in errors) >= 0.9 and max(errors) <= 0.03
    assert fmean(error(hold, estimate) <= estimate.margin for hold, estimate, _ in found) >= 0.85
    assert median(estimate.margin for _, estimate, _ in found) <= 0.012
    for hold, estimate, telemetry in found:
        assert estimate.stop == "converged"
        assert telemetry["power_w"] == pytest.approx(hold.held_watts, rel=0.1)
        assert duration(estimate) < 0.6 or hold.held_watts > 0.88 * LIMIT_W


def test_recorded_holds_are_matched_without_sensors():
    found = [(hold, *hold.without_sensors().replay()) for hold in recorded(TRACES / "h100.jsonl.gz")]
    assert all(error(hold, estimate) <= 0.015 and telemetry == {} for hold, estimate, telemetry in found)
    assert fmean(error(hold, estimate) <= estimate.margin for hold, estimate, _ in found) >= 0.95


@pytest.mark.parametrize(
    ("window", "tick", "has_sensors"),
    [(0.05, 0.01, False), (0.3, 0.02, False), (1, 0.2, False)]
    + [
        (window, tick, True)
        for window, tick in [(0.05, 0.01), (0.3, 0.02), (1, 0.5), (2, 0.1), (2, 0.7), (3, 1)]
    ],
)
def test_faster_and_slower_controllers(window, tick, has_sensors):
    for seed, demand in enumerate((1.05, 1.2, 1.5), start=10):
        hold = synthetic(demand, window, tick, seed)
        estimate, _ = (hold if has_sensors else hold.without_sensors()).replay()
        assert error(hold, estimate) <= min(0.015, estimate.margin), hold.name


@pytest.mark.parametrize("refresh", [0.01, 0.2])
def test_a_controller_that_acts_late_is_waited_for_however_fast_the_sensors(refresh):
    hold = synthetic(1.2, window=2, tick=0.1, refresh=refresh)
    estimate, _ = hold.replay()
    assert error(hold, estimate) <= 0.015
    assert estimate.burst_seconds == pytest.approx(0.004, rel=0.005) and estimate.seconds > 0.0043


@pytest.mark.parametrize(("watts", "longest"), [(200, 0.07), (500, 0.12), (650, 0.15), (690, 1.21)])
def test_a_flat_load_stops_the_sooner_the_less_it_draws(watts, longest):
    estimate, telemetry = steady(watts).replay()
    assert 0.8 * longest < duration(estimate) <= longest and telemetry["power_w"] == watts


@pytest.mark.parametrize(("memory_bound", "seconds"), [(True, 0.15), (False, 1.2)])
def test_without_sensors_only_a_memory_bound_load_stops_early(memory_bound, seconds):
    estimate, telemetry = steady(500).without_sensors().replay(memory_bound)
    assert duration(estimate) == pytest.approx(seconds, abs=0.01) and telemetry == {}


def test_a_clock_that_is_still_lowered_rules_out_an_early_stop():
    capped = Reading(power_w=700, throttle_reasons=("power cap",))
    estimate, _ = steady(500, capped, capped.throttle_reasons).replay()
    assert estimate.warmup_seconds >= 0.2 and estimate.margin >= 0.009


def test_a_hold_that_is_cut_short_says_so_with_a_wide_interval():
    for hold in recorded(TRACES / "h100.jsonl.gz"):
        estimate, _ = hold.replay(max_seconds=0.3, max_hold_seconds=0.3)
        assert duration(estimate) < 0.32 and error(hold, estimate) <= estimate.margin
        assert estimate.stop == "time limit" or hold.held_watts < 0.98 * LIMIT_W


def test_min_time_times_the_later_half():
    estimate, _ = synthetic(1.2, window=1, tick=0.02).replay(min_seconds=10)
    assert (estimate.warmup_seconds, estimate.timed_seconds) == pytest.approx((5, 5), abs=0.01)


@pytest.mark.parametrize(("window", "own_from"), [(0.04, 0.12), (1.0, 1.02)])
def test_readings_count_from_the_first_refresh_that_covers_only_this_load(window, own_from):
    readings, idle = LoadReadings(LIMIT_W), Reading(345, None, 124, 30, (), window)
    for tick in range(1, 111):
        refreshes = (tick + 8) // 10  # at 0.02 s, 0.12 s and so on
        readings.add(
            tick / 100, replace(idle, clock_mhz=1980, power_w=500 + refreshes) if refreshes else idle
        )
        assert bool(readings.summary(5)) == bool(readings.power(5)) == (tick / 100 >= own_from)
    assert readings.summary(5)["power_w"] > 502 and readings.summary(5)["clock_mhz"] == 1980


def test_a_reading_that_never_changes_counts_once_it_must_have_been_refreshed():
    hold = Hold("constant", [0.004] * 500, [(0, Reading(power_w=300))])
    estimate, telemetry = hold.replay()
    assert 0.28 < duration(estimate) < 0.31 and telemetry["power_w"] == 300


def test_power_is_not_taken_from_the_warm_up():
    capped = ("power cap",)
    rising = [
        (when, Reading(power_w=watts, throttle_reasons=capped))
        for when, watts in ((0, 300), (0.19, 460), (0.29, 550))
    ]
    estimate, telemetry = Hold("rising", [0.004] * 500, rising).replay()
    assert telemetry["power_w"] == 550 and duration(estimate) < 0.31


def test_a_dip_that_the_previous_load_caused_is_not_taken_for_the_rate():
    """Synthetic, after an f8 GEMM on an H100 that stayed at 635 W and 4.6% slow until 0.4 s."""
    capped, rates = ("power cap",), [1.17] * 15 + [0.954] * 100 + [1.0] * 1100
    watts = [660, 634, 635, 636, 635, *[699, 701] * 25]
    sensors = [
        (tenth / 10, Reading(power_w=each, throttle_reasons=capped)) for tenth, each in enumerate(watts)
    ]
    hold = Hold("in debt", [0.004 / rate for rate in rates], sensors)
    assert error(hold, hold.replay(follows_heavy_load=True)[0]) <= 0.01
    light, _ = steady(520, reasons=capped).replay(follows_heavy_load=True)
    assert duration(light) < 0.5
