"""What the top of the report says about synthetic runs."""

from dataclasses import replace
from pathlib import Path

import pytest

import runner as api
from runner.reports import trends
from runner.workflow import report
from runner.workflow.decisions import mark

from helpers.reports import header, night, page_data, store_bad_night, store_week
from helpers.runs import judged, mixed_run, rate, result, run_of
from support import runner, store


@pytest.fixture
def week():
    store_week()


def decide(run, action, *filters, **more):
    mark(Path("results", run.id), Path("results"), action, filters, **more)


def test_the_counts_add_up():
    store_bad_night()
    assert header().startswith(
        "1 failed, 2 regressed (1 standing), 1 too noisy to judge, 1 no longer measured<"
    )
    counts = "25 cases: 1 failed, 2 regressed, 1 too noisy, 1 known, 20 passed (1 flaky, 1 not verified)"
    assert f"<td>{counts}; 1 no longer measured</td>" in api.report().read_text()


def test_a_case_that_missed_its_limit_is_not_also_counted_as_regressed():
    store(run_of([result(status="failed", metrics=judged("regressed", 1.0, 2.0))]))
    assert header().startswith("1 failed<")


def test_decisions_on_last_night_show_before_the_next():
    run = store_bad_night()
    decide(run, "known", "gemm_ex", "noisy", reason="bug 12", until="2999-01-01")
    decide(run, "accept", "links", "gone", reason="rewired")
    assert header().startswith("1 failed<")
    page = api.report().read_text()
    assert "3 known, 1 accepted, 20 passed" in page and "Accepted as no longer measured: blas/gone" in page
    assert "The check failed" not in page and ": rewired</td>" in page and "2999-01-01: bug 12</td>" in page


def test_only_an_accepted_regression_turns_the_headline_green():
    store(run := night(0, 0.2))
    decide(run, "known", "size=1024", reason="bug 12", until="2001-01-01")
    decide(run, "accept", "size=512")
    assert header().startswith("1 regressed")
    decide(run, "accept")
    assert header().startswith("No new regressions, 1 accepted") and header(run.id) == header()


def test_two_named_runs_are_judged_against_each_other():
    runs = [
        run_of([result(metrics=judged("same", value, value))], day) for day, value in enumerate((100, 80))
    ]
    before, after = (store(run).name for run in runs)
    assert header(after).startswith("Nothing failed")
    assert header(before, after).startswith("1 regressed") and "<b>20.0% worse</b>" in header(before, after)
    assert f"Run {after} is compared with run {before}." in header(before, after)
    assert header(after, before).startswith("Nothing failed or regressed")


def test_each_device_is_shown_beside_itself():
    def run(day, devices):
        return store(run_of([result(metrics=[rate(100)], device=device) for device in devices], day)).name

    subjects = page_data(run(0, "abc"), run(1, "dba"))["subjects"]
    assert [subjects[each["partner"]]["devices"] for each in subjects[:3]] == [["c"], ["b"], ["a"]]


def test_runs_of_different_configs_are_not_compared():
    runs = [
        store(run_of([result(metrics=[rate(1)], config=name)], day)).name for day, name in enumerate("ab")
    ]
    assert header(*runs).startswith("Nothing failed") and "no case in common" in api.report(*runs).read_text()


def test_a_run_that_died_before_its_first_case_is_bad_news():
    store(replace(night(0), results=(), finished=None, check=None))
    assert header().startswith("Unfinished (0 of 4 cases)")


def test_a_quick_filtered_run_does_not_hide_a_bad_night():
    store(mixed_run())
    store(run_of([result(metrics=[rate(1)])], 0.1, request={"filters": ["gemm"]}))
    assert header().startswith("1 failed, 1 timed out, 1 regressed")
    store(run_of([result(metrics=[rate(1)])], 1))
    assert header().startswith("Nothing failed")


def test_a_machine_that_fell_silent_is_named():
    store(night(0, host="node2"))
    store(night(5))
    assert header().startswith("Nothing failed or regressed") and "Not run lately: blas on node2" in header()


def test_a_run_that_was_not_checked_still_shows_what_fell():
    for day, value in enumerate([100.0] * 6 + [70.0]):
        store(run_of([result(metrics=[rate(value)])], day))
    assert header().startswith("1 may have regressed")


def test_what_does_not_fit_is_told_and_still_counted(week, monkeypatch):
    store(mixed_run(day=6, host="node2"))
    monkeypatch.setattr(report, "MAX_CASES", 6)
    monkeypatch.setattr(trends, "MAX_FIGURES", 30)
    assert header().startswith("2 failed, 1 timed out, 2 regressed")
    assert "1 of the runs are only counted" in api.report().read_text()
    assert "trends show one metric of each case" in api.report(api.runs(machine="node1")[-1]).read_text()


def test_a_damaged_run_is_named_and_the_rest_is_shown(week):
    (store(night(7)) / "journal.jsonl").write_text("{broken\n")
    assert "journal.jsonl:1: damaged" in api.report().read_text()


def test_no_results_is_an_error_that_makes_nothing():
    assert "no results folder" in runner("report", status=2).stderr
    Path("results").mkdir()
    assert "no runs in results" in runner("report", status=2).stderr
    assert not Path("results/report.html").exists()
