"""The statistics, fed with numbers."""

import math
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.judge.baselines import GoodRuns
from runner.judge.verdicts import CEILING_PERCENT, MAX_FIGURES, Judge
from runner.model import FAILING, Metric
from runner.store.series import STATES


def baselines_of(table, higher=True, unchecked=False, since=None):
    """Rows hold figures oldest first. `unchecked` may list a flag for each run."""
    table = np.asarray(table, float)
    count, runs = table.shape
    good, rows = GoodRuns(count, runs), np.arange(count)
    flags = np.broadcast_to(unchecked, runs)[::-1]
    for age, (values, flag) in enumerate(zip(table.T[::-1], flags, strict=True), start=1):
        if age == since:
            good.start_afresh(rows)
        good.add(rows, values, values, np.full(count, STATES.index("unchecked" if flag else "same")))
    return good.baselines([higher] * count, [None] * count)


def judge_of(history, better="higher", tolerance=None, **more):
    return Judge(baselines_of([history], better == "higher", **more)[0], better, tolerance)


def trial(judge, draw):
    """`draw` gives a figure, or a figure and its interval's half-width."""

    def measure():
        value, margin = drawn if isinstance(drawn := draw(), tuple) else (drawn, 0)
        return Metric(
            "x", value, "", judge.better, interval=(value - margin, value + margin) if margin else None
        )

    measured = [measure()]
    while judge.wants_more(measured):
        measured += [measure(), measure()]
    return judge.decide(measured).verdict


NOISY = [100, 112, 90, 108, 93, 100, 110, 88, 100, 95, 107, 100]


@pytest.mark.parametrize("history", [NOISY, [100] * 30 + [300, 100, 100] * 4, [100, 70, 130, 100, 100]])
def test_no_noise_excuses_a_loss_of_fifteen_percent(history):
    judge = judge_of(history)
    assert judge.threshold_percent == CEILING_PERCENT
    assert [trial(judge, lambda x=x: x).outcome for x in (85, 40)] == ["regressed"] * 2


def test_only_a_wider_tolerance_raises_the_ceiling():
    judge = judge_of(NOISY, tolerance=30)
    assert [trial(judge, lambda x=x: x).category for x in (80, 69)] == ["same", "regressed"]


@pytest.mark.parametrize(
    ("history", "figures", "category"),
    [
        (NOISY, [100, 60, 140, 70, 130, 80, 120], "too noisy"),
        ([100] * 30, [50, 50, 100, 50, 100, 50, 100], "too noisy"),
        ([60, 140, 70, 150, 100, 145, 65], [100] * 7, "too noisy"),  # the baseline itself is in doubt
        (NOISY, [100] * 7, "same"),
        ([100] * 30, [50, 100, 100], "same"),
        ([100] * 30, [50, 50, 100, 50, 50, 50, 50], "regressed"),
        ([100] * 30, [94, 94, 100, 94, 100, 94, 94], "inconclusive"),
        ([100] * 30, [(100, 30), 60, 140, 70, 130, 80, 120], "too noisy"),  # the interval gave it away
    ],
)
def test_a_large_loss_must_be_confirmed_or_ruled_out(history, figures, category):
    assert trial(judge_of(history), iter(figures).__next__).category == category


@pytest.mark.parametrize(
    ("history", "baseline"),
    [
        ([100] * 30 + [200] * 3, 200),
        ([100] * 30 + [200] * 14, 200),
        ([100] * 30 + [200] * 2, 100),
        ([100] * 10 + [200, 200, 100] * 3, 100),
        ([100, 200], 100),
        ([70, 100, 100], 100),
        ([100] * 3 + [99] * 300, 100),
    ],
)
def test_a_gain_raises_the_baseline_once_it_has_held_for_three_runs(history, baseline):
    assert judge_of(history).baseline.value == baseline


def test_a_counter_is_judged_against_its_baseline_and_not_its_worst_night():
    errors = judge_of([0] * 5 + [1000] + [0] * 5, "lower")
    assert [trial(errors, lambda x=x: x).outcome for x in (0, 15)] == ["same", "regressed"]


@given(
    st.lists(st.tuples(st.floats(1, 1000), st.booleans()), min_size=1, max_size=60),
    st.lists(st.floats(0.01, 0.849), min_size=4, max_size=4),
    st.lists(st.floats(0.01, 10), min_size=3, max_size=3),
    st.sampled_from(["higher", "lower"]),
    st.randoms(),
)
@settings(max_examples=200)
def test_for_any_history_a_confirmed_loss_past_the_ceiling_is_red(history, slow, others, better, random):
    """Most of tonight's measurements show the loss; the rest may be anything."""
    values, unchecked = zip(*history, strict=True)
    judge = judge_of(values, better, unchecked=unchecked)
    assert min(values) - 1e-9 <= judge.baseline.value <= max(values) + 1e-9

    def figures(shares):
        return [judge.baseline.value * share ** (1 if better == "higher" else -1) for share in shares]

    assert trial(judge, cycle(figures(slow)).__next__).outcome == "regressed"
    mixed = figures(slow + others)
    random.shuffle(mixed)
    assert judge.decide([Metric("x", each, "", better) for each in mixed]).verdict.category in FAILING


@pytest.mark.parametrize(
    ("runs", "value", "outcome"),
    [
        (5, 98, "same"),
        (5, 97.9, "regressed"),
        (5, 102.1, "improved"),
        (4, 97, "same"),
        (4, 94.9, "regressed"),
        (1, 104, "same"),
        (1, 106, "improved"),
    ],
)
def test_tolerance_is_five_percent_until_five_runs(runs, value, outcome):
    assert judge_of([100] * runs).verdict(value).outcome == outcome


def test_a_suites_tolerance_holds_at_any_age():
    assert judge_of([100] * 2, tolerance=1).verdict(98.5).outcome == "regressed"
    assert judge_of([100] * 30, tolerance=10).verdict(91).outcome == "same"


def test_a_change_within_the_noise_is_inconclusive():
    judge = judge_of([100, 104, 97, 103, 96, 101, 99, 105, 95, 100])
    assert [judge.verdict(value).outcome for value in (99, 94, 70)] == ["same", "inconclusive", "regressed"]


@pytest.mark.parametrize(
    "history", [[100] * 14 + [150] + [100] * 15, [80] * 14 + [100] * 16, [60, 100, 100, 100, 100]]
)
def test_an_outlier_or_a_step_does_not_blind_the_check(history):
    assert judge_of(history).verdict(97).outcome == "regressed"


def test_only_the_last_thirty_runs_set_the_level():
    assert judge_of([50] * 100 + [100] * 30).baseline.value == 100


@given(st.lists(st.floats(50, 150), min_size=1, max_size=45), st.floats(50, 150))
def test_a_rate_and_its_time_agree(rates, rate):
    fast = judge_of(rates).verdict(rate)
    slow = judge_of([1000 / each for each in rates], "lower").verdict(1000 / rate)
    assert fast.outcome == slow.outcome
    assert fast.change_percent == pytest.approx(slow.change_percent, abs=1e-4)


@given(st.lists(st.floats(-1e150, 1e150), min_size=2, max_size=45), st.booleans(), st.booleans())
def test_any_figures_give_a_verdict_that_can_be_stored(figures, higher, unchecked):
    verdict = judge_of(figures[1:], "higher" if higher else "lower", unchecked=unchecked).verdict(figures[0])
    assert all(map(math.isfinite, (verdict.baseline, verdict.change_percent, verdict.threshold_percent)))


def test_zero_and_negative_figures():
    errors = judge_of([0] * 6, "lower")
    assert [errors.verdict(value).outcome for value in (0, 3)] == ["same", "regressed"]
    margin = judge_of([-10] * 6)
    assert [margin.verdict(value).outcome for value in (-10, -12, -8)] == ["same", "regressed", "improved"]
    assert judge_of([100] * 6).verdict(0).change_percent == -100


@pytest.mark.parametrize("nightly_loss", [0.0001, 0.001, 0.004])
def test_a_slow_drift_is_caught_before_it_costs_three_percent(nightly_loss):
    history = [100.0] * 10
    while judge_of(history).verdict(value := history[-1] * (1 - nightly_loss)).outcome != "regressed":
        history.append(value)
        assert value > 97


def test_unchecked_slow_runs_do_not_become_the_level():
    judge = judge_of([100] * 6 + [90] * 60, unchecked=True)
    assert (judge.baseline.value, judge.verdict(90).outcome) == (100, "regressed")


def test_an_accepted_level_keeps_the_noise_but_not_the_step():
    assert judge_of([100] * 3 + [80], since=1).baseline.noise_percent == 0
    baseline = judge_of([100, 103, 97, 102, 98, 80], since=1).baseline
    assert (baseline.value, baseline.runs) == (80, 1)
    assert 5 < baseline.noise_percent < 20


@pytest.mark.parametrize(
    ("figures", "taken", "outcome"),
    [
        ([99], 1, "same"),
        ([110, 110, 110], 3, "improved"),
        ([110, 100, 100], 3, "same"),
        ([90, 100, 100], 3, "same"),
        ([90, 90, 90], 3, "regressed"),
        ([90, 100, 90, 90, 90, 90, 90], 7, "regressed"),
        ([97.9] * 7, MAX_FIGURES, "regressed"),
        ([98.2, 97, 97], 3, "regressed"),
    ],
)
def test_a_suspect_is_measured_more_when_it_is_close(figures, taken, outcome):
    verdict = trial(judge_of([100] * 30), iter(figures).__next__)
    assert (len(verdict.figures) or 1, verdict.outcome) == (taken, outcome)


def test_a_young_series_learns_its_noise_from_a_suspects_figures():
    scattered = [92, 97, 90, 94, 99, 91, 93]
    assert trial(judge_of([100]), iter(scattered).__next__).outcome == "inconclusive"
    assert trial(judge_of([100] * 30), iter(scattered).__next__).outcome == "regressed"
    assert trial(judge_of([100]), iter([90, 70, 80]).__next__).outcome == "regressed"


def test_plain_runs_cannot_outvote_a_first_checked_one():
    assert judge_of([100, 80, 80], unchecked=[False, True, True]).baseline.value == 100


@pytest.mark.parametrize("history", [[100, 50], [100, 90], [100, 50, 50, 50], [100, 100, 90, 90, 90]])
def test_plain_runs_that_a_check_would_have_failed_are_no_baseline(history):
    judge = judge_of(history, unchecked=True)
    assert (judge.baseline.value, judge.verdict(history[-1]).outcome) == (100, "regressed")


RATES = st.lists(st.floats(50, 150), min_size=1, max_size=60)
RANK = {"regressed": 0, "inconclusive": 1, "same": 1, "improved": 2}


@given(RATES, st.floats(1, 300), st.floats(1, 300), st.booleans())
def test_a_better_figure_never_gets_a_worse_verdict(rates, one, other, unchecked):
    judge = judge_of(rates, unchecked=unchecked)
    assert RANK[judge.verdict(min(one, other)).outcome] <= RANK[judge.verdict(max(one, other)).outcome]


@given(RATES, st.floats(50, 150), st.integers(-40, 40))
def test_the_unit_changes_no_verdict(rates, rate, power):
    plain = judge_of(rates).verdict(rate)
    scaled = judge_of([each * 2.0**power for each in rates]).verdict(rate * 2.0**power)
    assert (plain.outcome, plain.change_percent) == (
        scaled.outcome,
        pytest.approx(scaled.change_percent, abs=1e-4),
    )


@given(RATES, st.booleans())
def test_the_baseline_is_among_the_figures_and_the_best_of_them_is_no_regression(rates, unchecked):
    judge = judge_of(rates, unchecked=unchecked)
    assert min(rates) - 1e-9 <= judge.baseline.value <= max(rates) + 1e-9
    assert judge.verdict(max(rates)).outcome != "regressed"


@given(RATES, st.lists(st.floats(1, 200), min_size=MAX_FIGURES, max_size=MAX_FIGURES))
def test_an_alarm_takes_three_figures_whose_median_is_past_tolerance_and_noise(rates, draws):
    judge = judge_of(rates)
    verdict = trial(judge, iter(draws).__next__)
    assert len(verdict.figures) in (0, 3, 5, 7) and not verdict.unconfirmed
    if verdict.outcome == "regressed":
        change = 100 * (np.median(verdict.figures) / verdict.baseline - 1)
        assert change == pytest.approx(verdict.change_percent, abs=1e-4)
        assert change <= -min(max(2, judge.baseline.noise_percent), CEILING_PERCENT)


@given(
    st.lists(st.lists(st.floats(-5, 150), min_size=12, max_size=12), min_size=2, max_size=5), st.booleans()
)
def test_series_do_not_touch_each_other(table, unchecked):
    alone = [baselines_of([row], unchecked=unchecked)[0] for row in table]
    assert baselines_of(table, unchecked=unchecked) == alone


def test_false_alarms_and_power():
    """bench/verdicts.py does the same at length."""
    random = np.random.default_rng(5)

    def alarms(count, level):
        found = baselines_of(random.normal(100, 0.5, (count, 30)))
        trials = (trial(Judge(each, "higher"), lambda: random.normal(level, 0.5)) for each in found)
        return sum(verdict.outcome == "regressed" for verdict in trials)

    assert alarms(30_000, 100) < 3
    assert alarms(2000, 97) >= 1900
