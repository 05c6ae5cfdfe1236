import json
import os
from pathlib import Path

import jsonschema
import pytest

from support import ROOT, runner, runner_json, without_gpu, write

BACKENDS = ["cpu", pytest.param("cupy", marks=pytest.mark.gpu)]
QUICK = {"timing": "fixed", "iterations": 2, "cold_iterations": 1}


def run(backend, suites, status=0, faults=None, defaults=QUICK):
    write("c.json", json.dumps({"defaults": defaults, "suites": suites}))
    path = os.pathsep.join([str(Path(__file__).parent / "faults"), os.environ.get("PYTHONPATH", str(ROOT))])
    env = {"PYTHONPATH": path, "FAULTS": json.dumps({"on": backend, **faults})} if faults else {}
    return runner_json("run", "c.json", "--backend", backend, status=status, env=env)["results"]


def suite(benchmark, settings=None, **matrix):
    return {benchmark: {"benchmark": benchmark, "matrix": matrix, **(settings or {})}}


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_argument_is_honoured(backend):
    real = {"precision": ["s", "d"], "initialization": ["rand_int", "hpl"]}
    half = {**real, "precision": ["s", "d", "h"]} if backend == "cupy" else real
    scalars = [{"alpha": 1, "beta": 0}, {"alpha": -0.3, "beta": 0.7}]
    shapes = [{"m": 67, "n": 45, "k": 301, "lda": 311, "ldb": 303, "ldc": 70}, {"size": 1}, {"size": 256}]
    level2 = {"shape": [{"m": 67, "n": 301, "lda": 70, "incx": 2, "incy": 3}, {"size": 700}], **real}
    mixed = {**half, "precision": "h" if backend == "cupy" else "s", "compute_type": "s"}
    suites = (
        suite("gemm", shape=shapes, transpose=["NN", "NT", "TN", "TT"], scalars=scalars, **half)
        | suite("gemm_ex", shape=shapes, transpose=["NT", "TN"], scalars=scalars, **mixed)
        | suite("gemv", transpose=["N", "T"], scalars=scalars, **level2)
        | suite("ger", alpha=[1, 0.3], **level2)
        | suite("dot", n=[1, 1001, 1_000_003], incx=[1, 3], **real)
    )
    results = run(backend, suites)
    assert {result["status"] for result in results} == {"passed"}
    shares = [result["details"]["verification"]["share_of_tolerance"] for result in results]
    assert 0.01 < max(shares) < 0.7, "the tolerance should be neither slack nor close"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("initialization", ["rand_int", "hpl"])
def test_a_wrong_kernel_fails_and_gives_no_number(backend, initialization):
    faults = {"200": "scaled", "201": "transposed", "202": "short", "203": "narrow"}
    if backend == "cpu":
        faults |= {"204": "one entry", "205": "infinite"}
    cases = suite("gemm", size=[*map(int, faults), 206], precision=["s", "d"], initialization=initialization)
    for result in run(backend, cases, status=1, faults=faults):
        fault = faults.get(str(result["params"]["size"]))
        assert result["status"] == ("failed" if fault else "passed")
        if fault:
            assert ("non-finite" if fault in ("narrow", "infinite") else "wrong result") in result["reason"]
            assert result["metrics"] == []


@pytest.mark.parametrize("benchmark", ["gemv", "ger", "dot"])
def test_one_wrong_entry_fails_level_1_and_2(benchmark):
    (result,) = run("cpu", suite(benchmark, size=500), status=1, faults={"500": "one entry"})
    assert "wrong result in 1 of" in result["reason"]


@pytest.mark.parametrize(
    ("backend", "fault", "status", "reason"),
    [
        ("cpu", "crash", "failed", "killed by signal 11"),
        ("cpu", "hang", "timeout", "no result within 4 s"),
        ("cpu", "error", "failed", "ZeroDivisionError"),
        pytest.param("cupy", "illegal address", "failed", "", marks=pytest.mark.gpu),
    ],
)
def test_a_lost_worker_costs_one_case(backend, fault, status, reason):
    results = run(backend, suite("gemm", {"timeout": 4}, size=[8, 9, 10]), status=1, faults={"9": fault})
    assert [result["status"] for result in results] == ["passed", status, "passed"]
    assert reason in results[1]["reason"]
    assert fault == "hang" or "most recent call" in results[1]["log_tail"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_case_too_big_is_skipped_with_both_sizes(backend):
    small, big = run(backend, suite("gemm", size=[8, 1_000_000]))
    assert small["status"] == "passed" and big["status"] == "skipped"
    assert "needs 12,000.06 GB of memory; " in big["reason"] and "GB is free" in big["reason"]


def test_a_run_of_only_skips_is_not_green():
    (result,) = run("cpu", suite("gemm", size=8, precision="h"), status=1)
    assert result["status"] == "skipped" and "has no f16" in result["reason"]


def test_flops_follow_rocblas_bench():
    results = run("cpu", suite("gemm", m=3, n=5, k=7) | suite("gemv", m=3, n=5) | suite("ger", m=3, n=5))
    counts = [result["metrics"][0]["value"] * result["metrics"][-1]["value"] * 1000 for result in results]
    assert counts == pytest.approx([210, 36, 33])


@pytest.mark.parametrize("backend", BACKENDS)
def test_cache_modes_are_flagged_and_recorded(backend):
    warm, cold = run(backend, suite("gemv", size=300, cache=["warm", "cold"]))
    assert "fits in cache" in warm["notes"] and "fits in cache" not in cold.get("notes", [])
    assert (
        cold["method"].items()
        >= {"timing": "fixed", "initialization": "rand_int", "cache": "cold", "iterations": 2}.items()
    )
    assert cold["details"]["measurement"]["launches"] > warm["details"]["measurement"]["launches"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_min_time_holds_the_load(backend):
    (result,) = run(backend, suite("gemm", size=256), defaults={"min_time": "2s"})
    measurement = result["details"]["measurement"]
    assert (
        measurement["warmup_seconds"] + measurement["timed_seconds"] > 1.99 and "decay_percent" in measurement
    )
    low, high = result["metrics"][0]["interval"]
    assert low <= result["metrics"][0]["value"] <= high
    assert backend == "cpu" or result["details"]["telemetry"]["power_w"] > 0


@pytest.mark.gpu
def test_f32_is_not_tf32_even_if_the_environment_asks(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    (result,) = run("cupy", suite("gemm", size=1024, initialization="hpl"))
    assert result["status"] == "passed"


@without_gpu
def test_the_main_job_without_a_gpu():
    done = runner("run", ROOT / "configs/rocblas.json")
    assert "Measuring the CPU, not a GPU" in done.stderr and "rocblas/gemv" in done.stdout
    document = runner_json("show", "latest")
    jsonschema.validate(document, json.loads(runner("schema", "results").stdout))
    assert sum(result["status"] == "passed" for result in document["results"]) >= 30
    assert "scipy" in document["run"]["environment"]["devices"]["cpu"]["libraries"]


@without_gpu
@pytest.mark.parametrize("flag", ["--family=gfx942", "--family=hopper", "--backend=cupy", "--device=1"])
def test_the_cpu_never_stands_in_for_a_gpu(flag):
    errors = runner("run", "rocblas", flag, status=2).stderr
    assert "install" in errors or "no such device" in errors
    assert not Path("results").exists()
