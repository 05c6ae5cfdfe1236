"""Which synthetic runs the report's headline answers for."""

import json
from dataclasses import replace

import pytest

import runner as api
from runner.exports.peers import document
from runner.judge.peers.records import Assessment, Node, Problem
from runner.model import Check, Known, Missing, SuiteChange

from helpers.reports import header
from helpers.runs import judged, rate, result, run_of
from support import store, write

LOOKS = [{"filters": ["gemm"]}, {"sets": ["a=1"]}, {"trial": True}, {"filters": ["gemm"], "nightly": True}]


def good(day, config="blas", **more):
    return run_of([result(metrics=[rate(100)], config=config)], day, **more)


def red(day, **more):
    return run_of([result(status="failed", reason="crashed")], day, **more)


def broken(day, **request):
    return replace(
        good(day, request={"nightly": True, **request}, check=Check("nothing", problems=("no such device",))),
        results=(),
        planned=0,
        environment={"configs": ["blas"], "devices": {}},
    )


@pytest.mark.parametrize("request_made", LOOKS)
@pytest.mark.parametrize(("night", "headline"), [(red, "1 failed"), (broken, "A night could not run")])
def test_only_a_whole_night_clears_a_red_one(night, headline, request_made):
    store(night(0))
    store(good(5, request=request_made))
    assert header().startswith(headline)
    store(good(6, request={"nightly": True, "sets": ["a=1"]}))
    assert header().startswith("Nothing failed")


def test_a_filtered_nightly_clears_itself():
    request = {"filters": ["gemm"], "nightly": True}
    store(red(0, request=request))
    store(good(0.5, request={"filters": ["gemm"]}))
    assert header().startswith("1 failed")
    store(good(1, request=request))
    assert header().startswith("Nothing failed")


def test_a_red_config_that_has_not_run_since_keeps_the_headline_red():
    store(red(0))
    store(good(9, "other"))
    assert header().startswith("1 failed") and "Not run lately: blas" in header()
    store(run_of([result(metrics=[rate(100)], device="GPU-new")], 10))
    assert header().startswith("Nothing failed")


def test_a_later_run_of_one_config_clears_only_that_config():
    store(run_of([result(status="failed", config=name) for name in "ab"]))
    store(good(1, "a"))
    assert header().startswith("1 failed") and "In b/gemm" in header()


def test_a_red_trial_is_shown_only_where_there_is_nothing_else():
    store(red(1, request={"trial": True}))
    assert header().startswith("1 failed")
    store(good(0))
    assert header().startswith("Nothing failed") and "Trials are not shown" in api.report().read_text()


def test_a_look_does_not_make_the_last_night_seem_recent():
    store(good(0))
    store(good(9, request={"filters": ["gemm"]}))
    assert "Last run 2026-01-01" in header()


def test_another_gpus_nightly_does_not_clear_a_missing_gpu():
    store(broken(0, device="GPU-1"))
    store(good(0.1, request={"nightly": True, "device": "GPU-0"}))
    assert "no such device" in header()


def test_a_night_is_cleared_by_the_file_name_of_a_config_that_has_another_name():
    store(broken(0))
    store(good(1, "named", request={"configs": ["/etc/blas.yaml"]}))
    assert header().startswith("Nothing failed")


def test_a_run_dated_in_the_future_hides_nothing():
    store(good(36500))
    store(red(0))
    assert header().startswith("1 failed") and "Last run 2026" in header()


def test_the_headline_gives_every_reason_and_an_unchecked_run_does_not_clear_the_check():
    slow, *_ = judged("regressed", 50, 100)
    noisy = replace(slow, verdict=replace(slow.verdict, outcome="inconclusive", too_noisy=True))
    check = Check(
        "the history",
        suites=(SuiteChange("blas", "a", "GPU-0", -50, 8, regressed=True),),
        missing=(Missing("blas/gone", "GPU", "not run"),),
        problems=("a series is missing",),
    )
    results = [result("a", metrics=[slow]), result("b", metrics=[noisy]), result("c", status="timeout")]
    store(run_of(results, check=check))
    reasons = "1 timed out, 1 regressed, 1 too noisy to judge, 1 no longer measured, 1 slower suite"
    assert header().startswith(reasons)
    store(good(1))
    assert header().startswith(reasons)


def test_a_known_regression_is_named_in_a_green_headline():
    slow, *_ = judged("regressed", 50, 100)
    known = replace(slow, verdict=replace(slow.verdict, known=Known("2999-01-01", "driver bug")))
    store(run_of([result(metrics=[known])]))
    assert header().startswith("No new regressions, 1 known")


def test_a_bad_node_stays_in_the_report_until_a_whole_fleet_run_covers_it():
    def fleet(day, nodes, problems=(), **selection):
        folder, nodes = f"results/fleets/2026010{day}", [Node(name, {}, (), {"passed": 1}) for name in nodes]
        request = {"format_version": 1, "selection": {"configs": ["health"], **selection}}
        write(f"{folder}/fleet.json", json.dumps(request))
        write(f"{folder}/assessment.json", json.dumps(document(Assessment(nodes=nodes, problems=problems))))
        return header()

    assert fleet(1, "ab", [Problem("b", "driver", "old")]).startswith("1 bad node")
    assert fleet(2, "ab", filters=["quick"]).startswith("1 bad node")
    assert fleet(3, "a").startswith("1 bad node")
    assert fleet(4, "b").startswith("No node stands out")
