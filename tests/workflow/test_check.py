"""`--check`, `expect` and `runner baseline`, with a real program whose figures the test dictates."""

import json
import shlex
import shutil
import signal
from dataclasses import replace

import jsonschema
import pytest

from runner.errors import UsageError
from runner.judge.limits import Expectations
from runner.model import Case, Metric
from runner.model.settings import Settings
from runner.store.history import History
from runner.store.journal import records
from runner.workflow.check import review

from helpers.nights import (
    RESULTS,
    calls,
    configure,
    dated,
    figures,
    latest,
    measure,
    result_of,
    run_of,
    seed,
    verdict,
)
from support import ROOT, runner, runner_json, start_runner, store, wait_for, write

RUN = ("run", "mine.json", "--family", "cpu")


def test_a_regression_is_confirmed_stored_and_exits_3():
    configure(["a", "b"])
    seed([100] * 6)
    figures(91, 89, 90)
    document = runner_json(*RUN, "--check", "--label", "commit=4f2a", status=3)
    jsonschema.validate(document, json.loads((ROOT / "schemas/results.schema.json").read_text()))
    assert calls() == ["a", "b", "a", "a"]
    rate, time = document["results"][0]["metrics"]
    assert (rate["value"], rate["verdict"]["figures"], rate["verdict"]["baseline"]) == (90, [91, 89, 90], 100)
    assert rate["verdict"]["change_percent"] == pytest.approx(time["verdict"]["change_percent"]) == -10
    check = document["run"]["check"]
    assert check["suites"][0]["change_percent"] == pytest.approx(100 * (0.9**0.5 - 1), abs=1e-3)
    assert check["differences"] == [{"what": "label commit", "after": "4f2a"}]
    assert runner_json("show", "latest") == document
    assert [change.verdict.outcome for change in latest().changes()] == ["regressed", "same"]
    assert sum(record["type"] == "repeat" for _, record in records(latest().folder)) == 2


def test_a_first_run_is_new_and_a_fluke_is_no_alarm():
    configure()
    first = measure(100)
    assert (verdict(first).outcome, first.exit_status) == ("new", 0)
    second = measure(70, 101, 100)
    assert (verdict(second).outcome, second.results[0].metrics[0].value, second.exit_status) == (
        "same",
        100,
        0,
    )


def test_a_plain_run_measures_once_and_has_no_verdict():
    configure()
    seed([100] * 5)
    plain = measure(50, check=False)
    assert (plain.exit_status, plain.check, calls()) == (0, None, ["a"])


def test_a_regression_stays_one_until_it_is_accepted():
    configure(["a", "b"])
    seed([100] * 5)
    assert [measure(90).exit_status for _ in range(7)] == [3] * 7
    assert "1 regressed, 1 same" in runner("baseline", "accept").stderr
    after = measure(90)
    assert (after.exit_status, verdict(after).baseline, verdict(after, 1).runs) == (0, 90, 12)
    assert measure(87).exit_status == 3
    runner("baseline", "clear")
    assert runner_json("baseline")["baselines"][0]["baseline"] == 100


def test_plain_runs_that_look_into_a_regression_do_not_excuse_it():
    configure()
    seed([100])
    assert measure(80).exit_status == 3
    for _ in range(3):
        measure(80, check=False)
    assert (measure(80).exit_status, verdict(latest()).baseline) == (3, 100)


def test_a_run_resumed_from_elsewhere_is_judged_by_its_own_history(monkeypatch):
    configure()
    seed([100] * 5)
    folder = measure(80, check=False).folder.absolute()
    monkeypatch.chdir(write("elsewhere/empty", "").parent)
    advice = runner("run", "--resume", folder, "--check", status=3).stderr.partition("meant: runner ")[2]
    assert not RESULTS.exists() and "1 regressed" in runner(*shlex.split(advice)).stderr


def test_a_history_from_the_future_or_unreadable_is_no_pass():
    configure()
    first = measure(100)
    shutil.rmtree(first.folder)
    journal = store(dated(first, -400)) / "journal.jsonl"
    slow = measure(80)
    assert slow.exit_status == 3
    shutil.rmtree(slow.folder)
    journal.write_text(journal.read_text().replace('"format_version": 1', '"format_version": 99'))
    blind = measure(80)
    assert blind.exit_status == 1 and "upgrade runner" in blind.check.notes[0]


def test_cases_that_start_afresh_beside_others_are_told_of():
    store(run_of([result_of(), result_of("c/s/n=2")], 1))
    now = [result_of(), result_of("c/s/n=2", method={"timing": "fixed"}), result_of("c/s/n=3")]
    check = reviewed(run_of(now)).check
    assert [each.reason for each in check.missing] == ["measured another way: timing was unset, is fixed"]
    note = check.notes[-1]
    assert note == "1 case(s) were not compared, and start afresh: timing was unset, is fixed"


def test_a_check_that_always_filters_hears_of_vanished_cases():
    configure(["a", "b"])
    measure(filters=["s"])
    configure(["a"])
    assert [each.id for each in measure(filters=["s"]).check.missing] == ["mine/s/n=b"]


def test_a_pin_holds_for_its_cases_until_it_is_undone():
    configure(["a", "b"])
    seed([110] + [100] * 5)
    first = min(RESULTS.glob("2*")).name
    runner("baseline", "pin", first, "--filter", "n=a")
    pinned = measure(100)
    assert [verdict(pinned, case).baseline for case in (0, 1)] == [110, 100]
    assert pinned.exit_status == 3 and f"pinned run {first}" in pinned.check.baseline
    runner("baseline", "unpin")
    assert measure(100).exit_status == 0


def test_tolerance_is_set_by_the_suite():
    configure(tolerance_percent=15)
    seed([100] * 5)
    assert [measure(value).exit_status for value in (90, 80)] == [0, 3]


def test_a_suspect_that_then_crashes_fails():
    configure()
    seed([100] * 5)
    judged = measure(90, "crash")
    assert (judged.exit_status, judged.results[0].status) == (1, "failed")
    assert "not when measured again" in judged.results[0].reason


def test_a_run_killed_during_its_check_is_no_baseline_and_resumes_checked():
    configure()
    seed([100])
    figures(80, "hang", 80)
    process = start_runner(*RUN, "--check")
    wait_for(lambda: len(calls()) == 2 and "hang" not in open("figures-a").read())  # noqa: PTH123, SIM115
    process.send_signal(signal.SIGTERM)
    process.communicate()
    cut = latest()
    assert verdict(measure(100)).runs == 1
    figures(80)
    assert "machine" in runner("run", "--resume", cut.id, "--machine", "other", status=2).stderr
    runner("run", "--resume", cut.id, status=3)
    assert calls() == ["a", "a"]


def test_vanished_and_skipped_cases_are_reported_but_not_filtered_ones():
    configure(["a", "b"])
    seed([100] * 2)
    assert measure(filters=["n=a"]).check.missing == ()
    configure(["a"])
    judged = measure()
    assert [(each.id, each.reason) for each in judged.check.missing] == [("mine/s/n=b", "vanished")]
    assert judged.exit_status == 1
    configure(["a"], skip="no licence")
    assert "now skipped: no licence" in [each.reason for each in measure().check.missing]


def test_comparing_nothing_fails_and_says_why():
    configure()
    seed([100] * 2, machine="ci")
    told = runner(*RUN, "--check", "--machine", "other", status=1).stdout
    assert "machine was ci, is other" in told
    runner(*RUN, "--check", env={"RUNNER_MACHINE": "ci"})


def reviewed(run):
    with History(RESULTS) as history:
        return review(run, history)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"device": "GPU-2"}, "device was H100 (GPU-1), is H100 (GPU-2)"),
        ({"backend": "opencl"}, "back end was cupy, is opencl"),
        ({"method": {"timing": "fixed"}}, "timing was unset, is fixed"),
        ({"case": "c/s/n=2"}, "a case was c/s/n=1, is c/s/n=2"),
        ({"metrics": (Metric("gflops", 0.1, "TFLOP/s", "higher"),)}, "TFLOP/s"),
    ],
)
def test_what_starts_another_series(change, words):
    store(run_of([result_of()], 1))
    judged = reviewed(run_of([result_of(**change)]))
    assert verdict(judged).outcome == "new" and words in judged.check.notes[0]


def test_a_label_joins_throwaway_hosts_across_drivers_and_keeps_their_gpus_apart():
    def night(host, days_ago, driver):
        results = [result_of(value=value, device=f"GPU-{host}{value}") for value in (100, 200)]
        return run_of(results, days_ago, host, driver, machine="pool")

    store(night("x", 1, "570"))
    judged = reviewed(night("y", 0, "580"))
    assert [verdict(judged, position).baseline for position in (0, 1)] == [100, 200]
    assert ("device driver", "570", "580") in [(d.what, d.before, d.after) for d in judged.check.differences]


def test_figures_of_failed_cases_are_no_baseline():
    store(run_of([result_of(value=100)], 2))
    store(run_of([result_of(value=500, status="failed", reason="wrong sums")], 1))
    assert verdict(reviewed(run_of([result_of()]))).baseline == 100


def test_a_breach_of_expect_fails_the_case_in_any_run():
    configure(["a", "b"], expect={"time": {"max": 20}})
    write("families/cpu.yaml", "mine: {s: {expect: {gflops: [{min: 1e3, when: {n: b}}, {min: 10}]}}}")
    a, b = runner_json(*RUN, status=1)["results"]
    assert (a["status"], b["status"], b["metrics"][0]["value"]) == ("passed", "failed", 100)
    assert b["reason"] == "gflops is 100 GFLOP/s, below the expected minimum of 1000"
    assert "above the expected maximum of 20" in measure(40, check=False).results[0].reason


def limits_of(**expect):
    return Expectations(
        [Case("c/s/x", "c", "s", "gemm", {"size": 4096, "precision": "f32"}, Settings(expect=expect))]
    )


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"min": 100, "max": 100}, "passed"),
        ({"min": 101, "when": {"precision": "S", "size": "4 KiB"}}, "failed"),
        ({"min": 101, "when": {"precision": ["d", "fp32"], "alpha": 1.0}}, "failed"),
        ({"min": 101, "when": {"precision": "d"}}, "passed"),
        ({"min": 101, "labels": {"row": "1"}}, "passed"),
        ({"min": 101, "labels": {"row": "0"}}, "failed"),
        ({"min": 1, "labels": {"row": "7"}}, "failed"),
    ],
)
def test_limits_choose_cases_and_cells(limit, status):
    cells = tuple(Metric("gflops", 100 + row, "", "higher", {"row": str(row)}) for row in (0, 1))
    result = result_of(
        params={"size": 4096, "precision": "f32"}, metrics=cells if "labels" in limit else cells[:1]
    )
    assert limits_of(gflops=[limit]).enforce(result).status == status


def test_a_mistyped_limit_never_passes():
    assert "did you mean 'gflops'" in limits_of(gflop=[{"min": 1}]).enforce(result_of()).reason
    assert limits_of(gflop=[{"min": 1}]).enforce(replace(result_of(), status="skipped")).status == "skipped"
    for limit, words in [
        ({"min": 1, "when": {"sizes": 1}}, "did you mean 'size'"),
        ({"min": 1, "when": {"precision": "q7"}}, "not valid"),
        ({"min": 2, "max": 1}, "no case could pass"),
        ({}, "needs min or max"),
    ]:
        with pytest.raises(UsageError, match=words):
            limits_of(gflops=[limit])
    configure(expect={"gflops": {"min": 1, "when": {"m": 1}}})
    assert "no case has the parameter 'm'" in runner("validate", "mine.json", status=2).stderr
