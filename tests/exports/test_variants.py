"""`relative_to`, on synthetic results and through the command."""

import json
import math
from pathlib import Path

import pytest

from runner.exports import variants
from runner.exports.formats import markdown, table

from helpers import standins
from helpers.runs import HOSTILE, duration, rate, result, run_of
from support import runner, runner_json


def case(value, reference=None, metric=rate, more=None, **params):
    details = {"relative_to": reference or {"impl": "a"}}
    outcome = {"metrics": [metric(value)]} if value else {"status": "failed", "metrics": [metric(1e9)]}
    return result("s", params, details=details, **outcome | (more or {}))


def compared(*results):
    (found,) = variants.document(run_of(results))
    return found


def speedups(shape):
    return [variant["speedup"] for variant in shape["variants"]]


def test_speedups_best_variants_and_means():
    figures = {1: (100, 200, 50), 2: (10, 80, 90), 3: (30, 15, 3)}
    found = compared(*(case(v, n=n, impl=i) for n in figures for i, v in zip("abc", figures[n], strict=True)))
    assert list(map(speedups, found["shapes"])) == [[2, 0.5], [8, 9], [0.5, 0.1]]
    assert [shape["best"]["impl"] for shape in found["shapes"]] == ["b", "c", "a"]
    assert [mean["speedup"] for mean in found["geometric_means"]] == pytest.approx([2, 0.45 ** (1 / 3)])
    assert found["best_of_each_shape"]["speedup"] == pytest.approx(18 ** (1 / 3))
    margin = math.hypot(0.01, 0.01)
    interval = found["shapes"][0]["variants"][0]["interval"]
    assert interval == pytest.approx((2 * (1 - margin), 2 * (1 + margin)), rel=1e-3)


def test_a_shorter_time_is_a_speedup_and_has_no_interval_unless_both_figures_do():
    (shape,) = compared(case(30, metric=duration, impl="a"), case(10, metric=duration, impl="b"))["shapes"]
    assert (speedups(shape), shape["variants"][0]["interval"]) == ([3], None)


def test_variants_with_different_headlines_are_compared_by_a_figure_that_all_have():
    first = case(1, impl="a", more={"metrics": [rate(5), duration(40)]})
    (shape,) = compared(first, case(10, metric=duration, impl="b"))["shapes"]
    assert (shape["metric"], speedups(shape)) == ("time", [4])


def test_a_parameter_that_the_reference_lacks_is_tuned():
    tuned = [case(n * block, n=n, impl="b", block=block) for n in (1, 2) for block in range(1, 9)]
    run = run_of([case(1, n=1, impl="a"), case(4, n=2, impl="a"), *tuned])
    assert [shape["best"] for shape in variants.document(run)[0]["shapes"]] == [{"impl": "b", "block": 8}] * 2
    best, each = variants.Variants(run).tables(in_full=False)
    assert best.rows[0] == ["1", "8.00x (7.89 to 8.11)", "impl=b block=8"]
    assert each.rows[-1] == ["geometric mean", "impl=b block=8", "5.66x (5.58 to 5.74)"]


def test_a_failed_case_never_wins_and_the_mean_says_what_it_covers():
    figures = {1: (10, 20), 2: (10, None), 3: (None, 20)}
    run = run_of([case(v, n=n, impl=i) for n in figures for i, v in zip("ab", figures[n], strict=True)])
    (shown,) = variants.Variants(run).tables(in_full=False)
    assert [row[1] for row in shown.rows] == [
        "2.00x (1.97 to 2.03)",
        "failed",
        "not compared",
        "2.00x (1.97 to 2.03) on 1 of 3 shapes",
    ]
    assert [row[-1] for row in shown.rows] == ["impl=b", "", "unknown; reference: failed", ""]


def test_a_win_within_the_intervals_is_a_tie_and_unverified_variants_are_named():
    run = run_of(
        [case(100, impl="a"), case(101, impl="b", more={"notes": ("not verified",)}), case(90, impl="c")]
    )
    (shown,) = variants.Variants(run).tables(in_full=False)
    assert (shown.rows[0][-1], shown.footnotes) == ("impl=b, tied with impl=a", ["not verified: impl=b"])


@pytest.mark.parametrize(
    "references",
    [[], [{"n": 2}], [{"n": 1, "block": 1}, {"n": 1, "block": 2}]],
    ids=["none", "another shape", "several"],
)
def test_a_case_without_one_reference_is_not_compared(references):
    run = run_of([*(case(1, impl="a", **params) for params in references), case(2, impl="b", n=1)])
    assert variants.document(run)[0]["unpaired"] == ["blas/s/impl=b,n=1"]
    assert "Not compared" in table.render(run)


def test_devices_are_compared_apart_and_users_text_stays_text():
    results = [
        case(v, impl=i, more={"device": f"GPU-{v % 2}"})
        for v, i in ((1, "a"), (2, "a"), (3, HOSTILE), (8, HOSTILE))
    ]
    assert [speedups(each["shapes"][0]) for each in variants.document(run_of(results))] == [[3], [4]]
    assert "<img" not in markdown.render(run_of(results))


def test_every_format_shows_it_for_a_program_and_for_the_stored_run():
    suite = {
        "command": ["echo", "rate {{ n * block }}"],
        "metrics": {"rate": {"pattern": r"rate (\d+)", "unit": "GB/s", "better": "higher"}},
        "matrix": {"n": [1, 3], "block": [64, 256]},
        "relative_to": {"block": "64"},
    }
    config = standins.config(s=suite)
    assert "4.00x" in runner("run", config).stdout
    assert "4.00x" in runner("show", "latest", "--format", "markdown").stdout
    assert runner_json("show", "latest")["speedups"][0]["geometric_means"][0]["speedup"] == pytest.approx(4)
    runner("report", "--output", "report.html")
    assert "speed-up over block=64" in Path("report.html").read_text()
    assert "Not compared" in runner("run", config, "--set", "suites.s.matrix.block=256").stdout


def gemm(reference):
    suite = {"benchmark": "gemm", "matrix": {"size": 8, "precision": ["s", "d"]}, "relative_to": reference}
    return standins.config(s=suite | {"timing": "fixed", "iterations": 3, "cold_iterations": 0})


def test_the_reference_may_be_respelt_or_a_default():
    found = json.loads(
        runner("run", gemm({"precision": "double", "impl": "vendor"}), "--format", "json").stdout
    )
    assert found["speedups"][0]["shapes"][0]["variants"][0]["params"] == {
        "precision": "f32",
        "impl": "vendor",
    }


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"precison": "s"}, "has no parameter 'precison'; did you mean 'precision'"),
        ({"size": 9}, "relative_to: no case has size=9"),
        ({"size": [8]}, "expected text or a number"),
        ("f32", "expected a mapping"),
    ],
)
def test_a_reference_that_is_no_case_is_refused(reference, message):
    assert message in runner("validate", gemm(reference), status=2).stderr
