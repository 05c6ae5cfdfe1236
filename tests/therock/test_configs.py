"""TheRock's rocblas.json, and the defects of its own script that we must not share."""

import json
import shlex
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.workflow.placement import plan
from runner.workflow.selection import Selection
from runner.workloads.blas.calls import call_of

from helpers.standins import planned
from helpers.therock import config
from support import capture, runner, runner_json, write

from_each_source = pytest.mark.parametrize("source", ["synthetic", "captured"])


def theirs(family="amd", change=None, source="captured"):
    data = json.loads(config("rocblas", source).read_text())
    if change:
        change(data, data["benchmark_config"]["benchmarks"])
    Path("rocblas.json").write_text(json.dumps(data, indent=2))
    return plan(Selection(["rocblas.json"], family=family))


def calls(cases):
    return sorted(repr(call_of(case)) for case in cases)


@pytest.mark.parametrize("family", ["hopper", "gfx94X-dcgpu", "gfx942", "gfx110X-all"])
def test_our_config_makes_the_same_calls(family):
    cases = theirs(family)
    assert len({case.id for case in cases}) == 114
    assert calls(cases) == calls(plan(Selection(["rocblas"], family=family)))


@pytest.mark.parametrize(("family", "listing"), [("amd", "default"), ("gfx94X-dcgpu", "gfx94X-dcgpu")])
def test_the_cases_are_those_that_its_script_ran(family, listing):
    def signature(words):
        flags = dict(zip(words[1::2], words[2::2], strict=True))
        precision = {"s": "f32", "d": "f64", "h": "f16"}[flags["--precision"]]
        turned = flags.get("--transposeA", "N") + flags.get("--transposeB", "N")
        return flags["--function"], precision, int(flags["-n"]), int(flags.get("--lda", 0)), turned

    def ours(call):
        given = call.arguments
        turned = given.get("transA", "N") + given.get("transB", "N")
        return call.function, call.precision.name, given["n"], given.get("lda", 0), turned

    lines = capture(f"therock/rocblas_commands_{listing}.txt").read_text().splitlines()
    assert sorted(ours(call_of(c)) for c in theirs(family)) == sorted(
        signature(shlex.split(x)) for x in lines
    )


@pytest.mark.parametrize(
    ("family", "shapes", "lengths"),
    [
        ("amd", "{m: 90, n: 80, lda: 90}, {m: 301, n: 60, lda: 304}", "1000"),
        ("gfx942", "{m: 90, n: 80, lda: 90}, {m: 301, n: 60, lda: 304}", "70, 7000"),
        ("gfx110X-all", "{m: 900, n: 800, lda: 900}, {m: 30001, n: 600, lda: 30008}", "1000"),
    ],
)
def test_a_synthetic_config_means_the_same_as_one_in_our_format(family, shapes, lengths):
    ours = f"""
        defaults: {{iterations: 1000, cold_iterations: 7}}
        suites:
          gemm: {{benchmark: gemm, matrix: {{size: 96, transpose: [NT, NN], precision: [s, d]}}}}
          half: {{benchmark: gemm, matrix: {{size: 96, transpose: [NT, NN], precision: h, alpha: 3}}}}
          gemv: {{benchmark: gemv, matrix: {{shape: [{shapes}], transpose: T, precision: [s, d]}}}}
          ger: {{benchmark: ger, matrix: {{shape: [{shapes}], precision: [s, d]}}}}
          dot: {{benchmark: dot, matrix: {{n: [{lengths}], precision: [s, d]}}}}
          mixed: {{benchmark: gemm_ex, matrix: {{size: 48, transpose: NT, precision: h, compute_type: s}}}}
    """
    found, expected = (
        sorted(planned(path, family=family, backend="native"))
        for path in (config("rocblas"), write("ours.yaml", ours))
    )
    assert found == expected and len(found) >= 17


@from_each_source
def test_scalars_and_extra_args_apply_to_every_suite(source):
    def change(data, entries):
        data["gemv"] |= {"alpha": 2, "beta": 0.5}
        entries[0]["extra_args"] = {"d": {"transposeA": "T", "beta": 3}}
        entries[3]["extra_args"] = {"s": {"incx": 2, "algo": 1}}

    cases = theirs(change=change, source=source)

    def seen(suite, precision, *keys):
        matching = (c.params for c in cases if c.suite == suite and c.params["precision"] == precision)
        return {tuple(params.get(key) for key in keys) for params in matching}

    assert seen("gemv", "f32", "alpha", "beta") == {(2, 0.5)}
    assert seen("gemm", "f64", "transpose", "beta") == {("TT", 3), ("TN", 3)}
    assert seen("gemm", "f32", "transpose", "beta") == {("NT", 0), ("NN", 0)}
    assert seen("dot", "f32", "incx", "flags") == {(2, "--algo 1")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data, _: data["ger"]["lda"].pop(), r"rocblas.json:\d+: ger: .*m has 2, n has 2, lda has 1"),
        (lambda data, _: data["ger"]["gpu_overrides"]["gfx110X"]["n"].pop(), "gfx110X: .*equally long"),
        (lambda data, _: data.pop("dot"), "no section 'dot'"),
        (lambda data, _: data["gemm"].pop("sizes"), "'sizes' is missing"),
        (lambda data, _: data["gemm"].update(precison="s"), "did you mean 'precision'"),
        (lambda _, entries: entries[1].update(dimensions="seperate"), "did you mean 'separate'"),
    ],
)
@from_each_source
def test_mistakes_are_errors(source, change, message):
    with pytest.raises(UsageError, match=message):
        theirs(change=change, source=source)


@from_each_source
def test_its_counts_apply_under_fixed_timing_only(source):
    arguments = ("run", config("rocblas", source), "--family=cpu", "--filter=dot/n=1000,precision=f32")
    (fixed,) = runner_json(*arguments, "--timing", "fixed")["results"]
    (adaptive,) = runner_json(*arguments)["results"]
    assert (
        fixed["details"]["measurement"]["launches"] == 1000 < adaptive["details"]["measurement"]["launches"]
    )
    assert [metric["name"] for metric in fixed["metrics"]] == ["gflops", "bandwidth", "time"]


@from_each_source
def test_the_family_comes_from_its_environment_variable(source):
    listed = runner("plan", config("rocblas", source), env={"AMDGPU_FAMILIES": "gfx110X-all"}).stdout
    assert "m=30001" in listed
