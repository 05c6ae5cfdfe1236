"""The trends of synthetic nights."""

import base64
from dataclasses import replace
from math import isnan
from pathlib import Path

import numpy as np

from runner.model import Check
from runner.reports.trends import GAP
from runner.workflow.decisions import mark

from helpers.reports import page_data
from helpers.runs import judged, rate, result, run_of
from support import store

OTHER = result("other", metrics=[rate(5)])
GOOD, CRASHED = result(metrics=[rate(100)]), result(status="failed", reason="crashed")


def trend_of(case):
    """Returns the case's trend, its figures with None where none was due, and its timeline."""
    data = page_data()
    found = next(each for each in data["subjects"][0]["cases"] if each["id"] == case)
    trend = data["trends"][(found.get("past") or found["metrics"][0])["trend"]]
    values = np.frombuffer(base64.b64decode(trend["values"]), "<f4").tolist()
    return trend, [None if isnan(value) else value for value in values], data["timelines"][trend["timeline"]]


def test_a_night_without_the_figure_is_a_gap_and_a_look_at_other_cases_is_not():
    no_start = {
        "results": (),
        "environment": {"configs": ["blas"], "devices": {}},
        "check": Check("", problems=("x",)),
    }
    runs = [
        run_of([OTHER], 0),
        run_of([GOOD, OTHER], 1),
        run_of([CRASHED, OTHER], 2),
        run_of([replace(CRASHED, metrics=GOOD.metrics), OTHER], 3),
        run_of([OTHER], 4, request={"filters": ["other"]}),
        run_of([CRASHED], 5, request={"filters": ["gemm"], "nightly": True}),
        replace(run_of([GOOD], 6), **no_start),
        run_of([GOOD, OTHER], 7, driver="2.0"),
    ]
    for run in runs:
        store(run)
    _, values, timeline = trend_of("blas/gemm")
    assert values == [None, 100, GAP, GAP, None, GAP, GAP, 100]
    assert trend_of("blas/other")[1] == [5, 5, 5, 5, 5, None, GAP, 5]
    assert timeline["alarms"][6] == "a night could not run"
    assert timeline["marks"] == [[7, ["device driver: 1.0 → 2.0"]]]


def test_a_case_that_failed_last_night_keeps_its_trend():
    store(run_of([GOOD], 0))
    store(run_of([CRASHED], 1))
    assert trend_of("blas/gemm")[1] == [100, GAP]


def test_an_acceptance_marks_only_the_series_that_changed():
    for day, (outcome, value) in enumerate([("same", 100), ("regressed", 80), ("same", 80)]):
        steady = result("other", metrics=judged("same", 5, 5))
        folder = store(run_of([result(metrics=judged(outcome, value, 100)), steady], day))
        if outcome == "regressed":
            mark(folder, Path("results"), "accept", (), "rounds correctly")
    ((at, text),) = trend_of("blas/gemm")[0]["accepted"]
    assert at == 1 and text.endswith(": rounds correctly") and "accepted" not in trend_of("blas/other")[0]


def test_another_back_ends_run_leaves_no_mark_and_no_gap():
    for day, backend in enumerate(["cupy", "opencl", "cupy", "cupy"]):
        store(run_of([replace(GOOD, backend=backend)], day, driver=f"{backend} {day // 3}"))
    _, values, timeline = trend_of("blas/gemm")
    assert values == [100] * 3 and timeline["marks"] == [[2, ["device driver: cupy 0 → cupy 1"]]]
