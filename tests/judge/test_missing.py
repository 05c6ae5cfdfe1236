"""Series that earlier nights measured and tonight does not. The nights are synthetic."""

from dataclasses import replace
from pathlib import Path

import pytest

from runner.model import Check, Metric
from runner.workflow import decisions

from helpers.checks import night, nights
from helpers.nights import RESULTS, run_of, verdict
from support import store, write

BOTH = {"c/s/a": 100, "c/s/b": 100}
ONE = {"c/s/a": 100}


def accept(run, *filters):
    decisions.mark(run.folder, RESULTS, "accept", filters)


def missing(run):
    return [each.id for each in run.check.missing]


@pytest.mark.parametrize(
    ("tonight", "reason"),
    [
        ({}, "vanished"),
        ({"c/s/b,p=s": 50}, "vanished"),
        ({"c/s/b": {"status": "skipped", "reason": "no licence", "metrics": ()}}, "now skipped: no licence"),
        (
            {"c/s/b": {"metrics": (Metric("gflops", 5, "GFLOP/s", "higher", {"algo": "x"}),)}},
            "reports gflops",
        ),
        ({"c/s/b": {"metrics": (Metric("gflops", 5, "TFLOP/s", "higher"),)}}, "gflops in GFLOP/s"),
        ({"c/s/b": {"method": {"min_time": 5}}}, "min_time was unset, is 5"),
    ],
)
def test_a_missing_series_fails_until_it_is_accepted(tonight, reason):
    night(BOTH)
    runs = [night(ONE | tonight) for _ in range(7)]
    assert [run.exit_status for run in runs] == [1] * 7
    assert reason in runs[-1].check.missing[0].reason and runs[-1].has_changes_to_accept
    accept(runs[-1])
    assert night(ONE | tonight).exit_status == 0


def test_accepting_one_case_leaves_the_others_missing():
    night(BOTH | {"c/s/c": 100})
    accept(night(ONE), "b")
    assert missing(night(ONE)) == ["c/s/c"]


def test_nights_that_checked_nothing_do_not_clear_it():
    night(BOTH)
    night(ONE | {"c/s/b": {"status": "failed", "reason": "crashed", "metrics": ()}})
    night(ONE, check=False)
    night(ONE, filters=["a"])
    night(ONE, filters=["a"], nightly=True)
    night(ONE, sets=["x=1"])
    broken = run_of([], 1, check=Check("nothing", problems=("no GPU",)))
    store(replace(broken, environment={"configs": ["c"], "devices": {}}))
    assert missing(night(ONE)) == ["c/s/b"]


@pytest.mark.parametrize("flags", [{"sets": ["x=1"]}, {"filters": ["s"]}, {"trial": True}])
def test_what_only_a_look_measured_is_not_missed(flags):
    night(ONE)
    assert night(BOTH, **flags).exit_status == 0
    assert night(ONE).exit_status == 0


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ({"sets": ["x=1"]}, 0),
        ({"filters": ["a"]}, 0),
        ({"filters": ["a"], "nightly": True}, 0),
        ({"filters": ["a", "b"], "nightly": True}, 1),
        ({"sets": ["x=1"], "nightly": True}, 1),
        ({"trial": True}, 1),
    ],
)
def test_which_runs_must_measure_what_the_nights_did(flags, status):
    night(BOTH)
    assert [night(ONE, **flags).exit_status for _ in range(2)] == [status] * 2


def test_two_jobs_of_one_config_do_not_miss_each_others_series():
    def fixed():
        return night(ONE, method={"timing": "fixed"}, timing="fixed")

    night(ONE)
    accept(fixed())
    assert [run.exit_status for run in (night(ONE), fixed(), night(ONE))] == [0, 0, 0]


def test_a_renamed_config_is_missed_but_a_second_one_is_not():
    old, new = (str(Path(name).absolute()) for name in ("c.yaml", "d.yaml"))
    write(old, "")
    night(ONE, configs=[old])
    assert night({"e/s/a": 100}, configs=[new]).exit_status == 0
    Path(old).unlink()
    runs = [night({"d/s/a": 50}, configs=[new + "2"]) for _ in range(2)]
    assert all("c/s/a" in missing(run) for run in runs)


def test_a_series_that_our_upgrade_restarts_is_noted_and_not_missing():
    nights([100] * 6)
    restarted = night({"c/s/a": 94}, method={"rule": 2})
    assert (restarted.exit_status, verdict(restarted).outcome, missing(restarted)) == (0, "new", [])
    assert "1 case(s) start a new series, as runner now times" in restarted.check.notes[0]
    assert [*nights([100]), *nights([94], method={"rule": 2})] == [0, 0]


def test_our_upgrade_hides_no_large_loss():
    nights([100] * 6)
    assert nights([50, 50], method={"rule": 2}) == [3, 3]


def test_a_repeat_counts_whichever_rule_timed_it():
    nights([100] * 6)
    assert night({"c/s/a": 50}, [{"c/s/a": {"value": 50, "method": {"rule": 2}}}]).exit_status == 3


@pytest.mark.parametrize(("value", "status"), [(95, 0), (50, 3)])
def test_gemm_ml_goes_on_without_the_hold_that_it_used_to_ship_with(value, status):
    nights([100] * 3, "gemm-ml/prefill/a", method={"timing": "adaptive", "min_time": 2.0})
    run = night({"gemm-ml/prefill/a": value}, method={"timing": "adaptive", "rule": 2})
    assert (run.exit_status, missing(run)) == (status, [])
    assert "no longer holds each case" in run.check.notes[0]


@pytest.mark.parametrize(("case", "seconds"), [("gemm-ml/prefill/a", 5), ("c/s/a", 2)])
def test_a_hold_that_the_user_removed_is_missing(case, seconds):
    nights([100], case, method={"min_time": seconds})
    assert missing(night({case: 100}, method={"rule": 2})) == [case]


def test_soaks_gemms_are_not_missing_where_a_burn_has_taken_their_place():
    old, kept = "soak/compute/precision={},size=8192,transpose=NN", {"soak/memory/a": 100}
    night({old.format("f32"): 100, old.format("f16"): 100} | kept)
    burn = {"value": 70, "workload": "burn"}
    burns = {f"soak/compute/precision={name},size=8192": burn for name in ("f32", "f16")}
    assert missing(night(dict([*burns.items()][:1]) | kept)) == [old.format("f16")]
    run = night(burns | kept)
    assert run.exit_status == 0 and "is now a burn" in run.check.notes[0]
