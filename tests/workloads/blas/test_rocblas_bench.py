"""The native back end of the BLAS benchmarks. A synthetic stand-in plays rocblas-bench."""

import json
import shlex
from pathlib import Path

import pytest

from runner.measure.stopping import SETTLE_SECONDS
from runner.model import Findings, Metric
from runner.spec.registry import tool_of
from runner.workflow.placement import plan
from runner.workflow.selection import Selection

from helpers.standins import ROCBLAS, calls, config, figures, install, planned, run
from support import ROOT, capture, runner, runner_json, write

DEFAULTS = {
    "--alpha": "1",
    "--beta": "0",
    "--incx": "1",
    "--incy": "1",
    "--transposeA": "N",
    "--transposeB": "N",
}
GEMM = {"benchmark": "gemm", "matrix": {"size": [100, 200, 300], "precision": ["s", "d"]}}
NATIVE = ("--backend=native", "--bin-dir=bin")


def flags_of(line):
    words = shlex.split(line)[1:]
    return dict(zip(words[::2], words[1::2], strict=True))


def rates(results):
    return {(r["params"]["size"], r["params"]["precision"]): figures(r).get("gflops") for r in results}


RATES = {(size, name): rate for size in (100, 200, 300) for name, rate in (("f32", 1000), ("f64", 500))}


@pytest.mark.parametrize("family", ["default", "gfx94X-dcgpu"])
def test_the_plan_is_therocks_114_commands(family):
    def meaning(lines):
        return sorted(sorted((DEFAULTS | flags_of(line)).items()) for line in lines.splitlines())

    asked = ["plan", capture("therock/rocblas.json"), "--backend=native"]
    asked += [] if family == "default" else ["--family", family]
    theirs = capture(f"therock/rocblas_commands_{family}.txt").read_text()
    assert meaning(runner(*asked, "--format=commands").stdout) == meaning(theirs)
    assert len({case["id"] for case in runner_json(*asked)["cases"]}) == 114


@pytest.mark.parametrize(
    ("benchmark", "matrix", "words"),
    [
        ("gemm", {"size": 8, "precision": "bf16"}, "--function gemm_ex|--precision bf16_r|--compute_type s"),
        ("gemm", {"size": 8, "precision": "i8"}, "--c_type i32_r|--d_type i32_r|--compute_type i32_r"),
        ("gemm", {"size": 8, "precision": "tf32"}, "--precision s|--math_mode 1"),
        ("ger", {"size": 8, "precision": "c"}, "--function geru"),
        ("axpy", {"n": 8, "cache": "cold"}, "--flush_memory_size 805306368"),
        ("dot", {"n": 8, "flags": "--algo 1 --atomics_not_allowed"}, "--algo 1 --atomics_not_allowed"),
        # The switch takes no value: the program would refuse a 1 after it.
        (
            "gemm_strided_batched",
            {"size": 8, "batch_count": 2, "stride_a": 0},
            "--stride_a 0|--any_stride --",
        ),
    ],
)
def test_flags(benchmark, matrix, words):
    (line,) = planned(config(s={"benchmark": benchmark, "matrix": matrix}), backend="native")
    assert [each for each in words.split("|") if each not in line] == []


def test_other_functions_and_flags_pass_through_therocks_file():
    entry = {"name": "syrk", "function": "syrk", "extra_args": {"d": {"uplo": "L", "outofplace": ""}}}
    data = {"benchmark_config": {"iterations": 7, "benchmarks": [entry]}}
    Path("r.json").write_text(json.dumps(data | {"syrk": {"sizes": [64], "precision": "d"}}))
    (line,) = planned("r.json", backend="native")
    assert line.endswith(" --outofplace")
    expected = {
        "--function": "syrk",
        "--precision": "d",
        "-n": "64",
        "--ldc": "64",
        "--uplo": "L",
        "--iters": "7",
    }
    assert expected.items() <= flags_of(line.removesuffix(" --outofplace")).items()


def test_the_program_is_looked_for_in_order(monkeypatch):
    folders = ["given", "therock", "rocm/bin", "path"]
    programs = [install("rocblas-bench", folder=folder) for folder in folders]
    monkeypatch.setenv("THEROCK_BIN_DIR", "therock")
    monkeypatch.setenv("ROCM_PATH", "rocm")
    monkeypatch.setenv("PATH", "path")
    for program, bin_dir in zip(programs, ["given", None, None, None], strict=True):
        assert planned(config(s=GEMM), backend="native", bin_dir=bin_dir)[0].split()[0] == str(program)
        if program == programs[1]:
            monkeypatch.delenv("THEROCK_BIN_DIR")
        program.unlink()


def test_fixed_timing_passes_the_configs_counts():
    install("rocblas-bench", ROCBLAS)
    results = run(config(s=GEMM | {"iterations": 7, "cold_iterations": 3}), *NATIVE)
    assert rates(results) == RATES and {result["method"]["timing"] for result in results} == {"fixed"}
    batch = json.loads(Path("bin/last_batch.json").read_text())
    assert {(case["iters"], case["cold_iters"]) for case in batch} == {(7, 3)}
    # These default to other values under --yaml than on the command line.
    assert {(case["incx"], case["uplo"], case["KL"]) for case in batch} == {(1, "U", 32)}


def test_adaptive_timing_sizes_the_counts_in_two_starts():
    install("rocblas-bench", ROCBLAS)
    results = run(config(s=GEMM), *NATIVE, "--timing=adaptive")
    assert rates(results) == RATES
    assert [words[:2] for words in calls()] == [["--yaml", "-"]] * 2
    for result, case in zip(results, json.loads(Path("bin/last_batch.json").read_text()), strict=True):
        assert SETTLE_SECONDS <= case["cold_iters"] * figures(result)["time"] / 1e6 < 2 * SETTLE_SECONDS
        assert result["details"]["measurement"]["launches"] == case["iters"]


@pytest.mark.parametrize(("env", "alone"), [({"OMIT": "200 f32_r"}, 1), ({"UNTYPED": "1"}, 6)])
def test_a_case_with_no_row_of_its_own_is_rerun_alone(env, alone):
    install("rocblas-bench", ROCBLAS)
    assert rates(run(config(s=GEMM), *NATIVE, env=env)) == RATES
    assert sum("--function" in words for words in calls()) == alone


@pytest.mark.parametrize(
    ("fault", "reason", "starts"), [("DIE_AT", "signal 6", 3), ("HANG_AT", "no result within", 2)]
)
def test_one_case_that_dies_takes_no_other_with_it(fault, reason, starts):
    install("rocblas-bench", ROCBLAS)
    suite = {"benchmark": "gemm", "matrix": {"size": [100, 200, 300, 400]}, "timeout": 3}
    results = run(config(s=suite), *NATIVE, env={fault: "200"}, status=1)
    assert rates(results) == {(100, "f32"): 1000, (200, "f32"): None, (300, "f32"): 1000, (400, "f32"): 1000}
    assert reason in results[1]["reason"] and len(calls()) == starts


def test_what_it_cannot_measure_is_skipped():
    install("rocblas-bench", ROCBLAS)
    suite = {"benchmark": "gemm", "matrix": {"size": 64, "precision": ["f8", "s"]}}
    skipped, passed = run(config(s=suite), *NATIVE)
    assert "no f8" in skipped["reason"] and passed["status"] == "passed"


@pytest.mark.parametrize(("family", "runs"), [("gfx942", True), ("gfx94X-dcgpu", True), ("gfx950", False)])
def test_tf32_runs_only_where_rocblas_honours_it(family, runs):
    suites = {
        "builtin": {"benchmark": "gemm", "matrix": {"size": 8, "precision": "tf32"}},
        "tool": {"tool": "rocblas-bench", "matrix": {"function": "gemm", "math_mode": 1}},
    }
    assert list(map(bool, planned(config(**suites), backend="native", family=family))) == [runs, runs]


@pytest.mark.parametrize(
    ("keys", "call_seconds", "timeout"),
    [
        ({}, 0.01, 600),
        ({}, 1.5, 9600),
        ({"repeats": 4}, 1.5, 38400),
        ({"timeout": 60, "min_warmup": 1}, 1.5, 60),
    ],
)
def test_the_default_timeout_allows_for_the_counts(keys, call_seconds, timeout):
    suite = {"benchmark": "gemm", "matrix": {"size": 8192, "precision": "d"}}
    (case,) = plan(Selection([str(config(s=suite | keys))]))
    tool = tool_of(case)
    assert tool.values(tool.pilot(case))["iterations"] == 5
    sized = tool.after_pilot(case, Findings(metrics=(Metric("time", call_seconds * 1e6, "us", "lower"),)))
    assert (sized.settings.timeout_seconds, tool.values(sized)["iterations"]) == (timeout, 1000)


def test_slow_cases_keep_their_counts_and_do_not_share_a_time_out_with_quick_ones():
    install("rocblas-bench", ROCBLAS)
    suite = {"benchmark": "gemm", "matrix": {"size": [100, 200, 8191, 8192], "precision": "d"}}
    results = run(config(s=suite), *NATIVE)
    assert [result["details"]["measurement"]["launches"] for result in results] == [1000] * 4
    assert [words[0] for words in calls()] == ["--yaml"] * 3  # the pilot, and a batch for each time-out


def test_the_shipped_config_is_adaptive_and_its_released_series_restart_with_a_note():
    install("rocblas-bench", ROCBLAS)
    night = ["run", "rocblas", *NATIVE, "--filter=gemm/precision=f32,size=2047,*", "--check"]
    as_released = ROOT.joinpath("configs/rocblas.json").read_text().replace('"timing": "adaptive", ', "")
    before = runner_json(night[0], write("rocblas.json", as_released), *night[2:])
    after = runner_json(*night)
    assert [each["results"][0]["method"]["timing"] for each in (before, after)] == ["fixed", "adaptive"]
    assert "2 case(s) start a new series" in after["run"]["check"]["notes"][0]
    assert not after["run"]["check"].get("missing")
