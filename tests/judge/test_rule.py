"""The whole check on synthetic nights: the ceiling, gains, suites, onsets and what changed."""

import json
import random

import jsonschema
import pytest

from runner.exports import formats
from runner.exports.digest import red_lines
from runner.model import Metric, Software
from runner.store.history import History
from runner.workflow.compare import compare

from helpers.checks import night, nights
from helpers.nights import RESULTS, verdict
from support import ROOT


def suite(value, size=30):
    return {f"c/s/n={number}": value for number in range(size)}


def test_a_cold_first_night_does_not_hide_a_drop():
    assert nights([70, 100, 40, 40, 40, 40]) == [0, 0, 3, 3, 3, 3]


def test_a_plain_slow_run_is_no_baseline():
    nights([100, 50], check=False)
    assert nights([50]) == [3]


def test_losing_a_gain_is_red_at_once_but_a_lucky_night_raises_no_bar():
    assert not any(nights([100] * 10 + [200, 100, 100, 200, 200, 200]))
    lost = night({"c/s/a": 100})
    assert (lost.exit_status, verdict(lost).baseline) == (3, 200)


def test_a_gain_is_measured_again_before_it_counts():
    nights([100] * 5)
    fluke = night({"c/s/a": 150}, [{"c/s/a": 100}])
    assert (verdict(fluke).outcome, fluke.results[0].metrics[0].value) == ("same", 100)


def test_a_case_too_noisy_to_judge_fails_and_says_what_to_do():
    nights([100] * 5)
    repeats = [{"c/s/a": value} for value in (130, 60, 120, 70, 100, 110)]
    noisy = night({"c/s/a": 75}, repeats)
    assert (noisy.exit_status, noisy.results[0].outcome) == (1, "too noisy")
    assert "too noisy to judge" in noisy.check.problems[0] and "tolerance_percent" in noisy.check.problems[0]
    assert 'type="too noisy"' in formats.render("junit", noisy)
    assert night({"c/s/a": 75}, repeats, tolerance=45).exit_status == 0


@pytest.mark.parametrize("seed", range(12))
def test_after_any_history_a_confirmed_loss_past_the_ceiling_never_exits_0(seed):
    """The history holds checked and plain runs, trials and looks. The loss is from its slowest figure."""
    draw = random.Random(seed)
    values = [100 * draw.lognormvariate(0, draw.choice([0, 0.05, 0.5])) for _ in range(draw.randint(1, 12))]
    night({"c/s/a": values[0]})
    for value in values[1:]:
        request = draw.choice([{}, {}, {"trial": True}, {"filters": ["s"]}, {"sets": ["x=1"]}])
        night({"c/s/a": value}, check=draw.random() < 0.7, **request)
    assert nights([0.85 * min(values) - 1e-4] * 4) == [3] * 4


def test_a_suite_that_slows_down_together_is_a_regression_until_it_is_fixed():
    night(suite(100))
    slow = [night(suite(95.5)) for _ in range(4)]
    assert [run.exit_status for run in slow] == [3] * 4
    assert slow[0].check.suites[0].regressed and slow[0].check.remeasurements >= 60
    assert "its suite as a whole is 4.5% worse" in red_lines(slow[0])[0] and slow[0].has_changes_to_accept
    assert night(suite(100)).exit_status == 0


@pytest.mark.parametrize(
    ("tonight", "options", "regressed"),
    [
        (suite(97, 8), {}, 8),
        (suite(97, 7), {}, 0),
        (suite(98.5, 8), {}, 0),
        (suite(97, 8), {"tolerance": 4}, 0),
        (suite(97, 8), {"repeats": [suite(100, 8)]}, 0),  # a passing disturbance
        (suite(100, 8) | {"c/s/n=0": 50}, {}, 1),  # one case does not bring the others down
    ],
)
def test_when_a_suite_is_judged_as_a_whole(tonight, options, regressed):
    night(dict.fromkeys(tonight, 100))
    judged = night(tonight, **options)
    assert [result.outcome for result in judged.results].count("regressed") == regressed
    assert judged.exit_status == (3 if regressed else 0)


def test_new_regressions_are_told_from_standing_ones_with_their_labels():
    def commit(name, a, b):
        return night({"c/s/a": a, "c/s/b": b}, labels={"commit": name, "team": "x"})

    for name, a in (("c1", 100), ("c2", 100), ("c3", 80)):
        commit(name, a, 100)
    judged = commit("c4", 80, 50)
    new, standing = red_lines(judged)
    assert new.startswith("c/s/b") and "(new, between commit=c3 and commit=c4)" in new
    assert "(standing, between commit=c2 and commit=c3)" in standing
    assert "standing, between commit=c2" in formats.render("table", judged)
    schema = json.loads((ROOT / "schemas/results.schema.json").read_text())
    jsonschema.validate(json.loads(formats.render("json", judged)), schema)


def test_a_trial_is_judged_but_never_becomes_history():
    nights([100] * 3)
    assert not any(nights([200] * 16, trial=True))
    slow = night({"c/s/a": 50, "c/s/extra": 1}, trial=True)
    assert (slow.exit_status, slow.has_changes_to_accept) == (3, False)
    main = night({"c/s/a": 100})
    assert (main.exit_status, verdict(main).runs) == (0, 3)
    with History(RESULTS) as history:
        assert [entry.is_red for entry in history.entries(trials=True)][-2:] == [True, False]


def test_experiments_with_set_raise_no_bar_for_the_nights():
    nights([100] * 2)
    assert not any(nights([200] * 4, sets=["env.FAST=1"]))
    assert [*nights([100], sets=["env.FAST=1"]), *nights([100])] == [3, 0]


def test_a_metric_with_better_none_is_never_judged_or_missed():
    def cases(value, better):
        return {"c/s/a": 100, "c/s/b": {"metrics": (Metric("time", value, "s", better),)}}

    night(cases(1, "lower"))
    runs = [night(cases(value, "none")) for value in (9, 99)]
    assert [(run.exit_status, verdict(run, 1)) for run in runs] == [(0, None)] * 2
    assert verdict(compare(runs[0].folder, runs[1].folder, RESULTS), 1) is None
    assert night({"c/s/a": 100}).exit_status == 0


def test_what_changed_names_the_program_and_one_command_for_each_suite():
    def build(value, digest, flag):
        software = Software("/opt/bin/bench", digest * 64, "1.0")
        keys = {"value": value, "software": software}
        return {f"c/s/n={n}": keys | {"details": {"command": f"bench {flag} {n}"}} for n in (1, 2)}

    night(build(100, "a", "-x"))
    night(build(80, "b", "-y"), check=False)
    judged = night(build(80, "b", "-y"))
    assert verdict(judged).outcome == "regressed"
    assert [(each.what, each.before, each.after) for each in judged.check.differences] == [
        ("bench sha256", "a" * 12, "b" * 12),
        ("command of c/s", "bench -x 1", "bench -y 1"),
    ]


@pytest.mark.parametrize(("value", "status"), [(75, 3), (88, 1), (100, 0)])
def test_compare_has_the_same_ceiling(value, status):
    for each in (100, 125, 80, 120, 85, 100):
        before = night({"c/s/a": each}, tolerance=60)
    loose = Metric("gflops", value, "GFLOP/s", "higher", {}, (value - 30, value + 30))
    after = night({"c/s/a": {"metrics": (loose,)}}, check=False)
    assert compare(before.folder, after.folder, RESULTS).exit_status == status


def test_compare_judges_a_suite_as_a_whole():
    before, after = (night(suite(value), check=False).folder for value in (100, 95.5))
    assert [compare(before, after, RESULTS, tolerance).exit_status for tolerance in (None, 5)] == [3, 0]


@pytest.mark.parametrize(
    ("unit", "better", "before", "now", "words"),
    [
        ("ms", "lower", 52.9, 125.8, "125.8 ms, 2.4x slower than 52.90"),
        ("us", "lower", 100, 110, "10.0% slower than"),
        ("errors", "lower", 0, 40, "0 to 40"),
        ("", "lower", 2, 40, "2 to 40"),
        ("W", "lower", 300.5, 400.5, "33.3% higher than"),
        ("GB/s", "higher", 100, 80, "20.0% worse than"),
    ],
)
def test_changes_are_worded_as_people_read_them(unit, better, before, now, words):
    runs = [night({"c/s/a": {"metrics": (Metric("x", value, unit, better),)}}) for value in (before, now)]
    assert words in red_lines(runs[1])[0]


@pytest.mark.parametrize("name", ["table", "markdown", "junit", "csv", "prometheus", "json", "html"])
def test_a_pass_on_the_second_try_is_shown_as_flaky(name):
    assert "flaky" in formats.render(name, night({"c/s/a": {"flaky": "killed by SIGSEGV"}}))


def test_unchecked_runs_do_not_make_a_young_suites_loss_its_baseline():
    night(suite(100))
    for _ in range(2):
        night(suite(96), check=False)
    assert night(suite(96)).exit_status == 3
