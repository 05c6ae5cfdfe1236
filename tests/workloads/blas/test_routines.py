"""The libraries' routines, through the command and in this process."""

import json
from dataclasses import replace

import numpy as np
import pytest

from runner.errors import CaseFailed, CaseSkipped
from runner.spec.precisions import PRECISIONS
from runner.workloads.blas.libraries import clblast as opencl_blas
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.matrices import FillPattern, Matrix, StagedMatrices, matrices_on
from runner.workloads.blas.operands import turns
from runner.workloads.blas.verify import Verifier

from support import runner, runner_json, without_gpu, write

CUPY = pytest.param("cupy", marks=pytest.mark.gpu)
QUICK = {"timing": "fixed", "iterations": 2, "cold_iterations": 1}
SCALARS = [{"alpha": 1, "beta": 0}, {"alpha": -0.3, "beta": 0.7}]
BOTH_FILLS = ["rand_int", "hpl"]
BATCHES = [
    {"m": 33, "n": 20, "k": 41, "batch_count": 5},
    {"size": 16, "batch_count": 3, "stride_a": 0, "ldb": 20, "stride_b": 400, "stride_c": 300},
    {"size": 16, "batch_count": 4, "lda": 64, "stride_a": 16, "ldc": 64, "stride_c": 16},
]


def suite(benchmark, **matrix):
    return {benchmark: {"benchmark": benchmark, "matrix": matrix}}


def run(backend, suites, status=0):
    write("c.json", json.dumps({"defaults": QUICK, "suites": suites}))
    family = ["--family", "cpu"] if backend == "opencl" else []
    return runner_json("run", "c.json", "--backend", backend, *family, status=status)["results"]


def assert_all_pass(results):
    assert [(r["id"], r["reason"]) for r in results if r["status"] != "passed"] == []
    shares = [result["details"]["verification"]["share_of_tolerance"] for result in results]
    assert 0.01 < max(shares) < 0.8, "the tolerance should be neither slack nor close"


def classic(precision):
    common = {"precision": precision, "initialization": BOTH_FILLS}
    vectors = {"shape": [{"n": 1}, {"n": 4099, "incx": 3}, {"n": 100_003}], **common}
    level2 = {"shape": [{"m": 67, "n": 301, "lda": 70, "incx": 2, "incy": 3}], **common}
    triangles = {"side": ["L", "R"], "uplo": ["U", "L"], "diag": ["N", "U"], "transpose": ["N", "C"]}
    return (
        suite("gemm", m=67, n=45, k=301, ldc=70, transpose=["NN", "CT", "NC"], scalars=SCALARS, **common)
        | suite("gemm_strided_batched", shape=BATCHES, transpose=["NT", "TN"], scalars=SCALARS, **common)
        | suite("trsm", m=70, n=45, lda=75, ldb=71, alpha=-0.7, precision=precision, **triangles)
        | suite("gemv", transpose=["N", "T", "C"], scalars=SCALARS, **level2)
        | suite("ger", alpha=0.3, **level2)
        | suite("axpy", alpha=[1, 0.3], incy=[1, 2], **vectors)
        | suite("scal", alpha=[2, -0.3], **vectors)
        | suite("dot", **vectors)
        | suite("nrm2", **vectors)
    )


@pytest.mark.parametrize("backend", ["cpu", CUPY])
def test_every_classic_routine(backend):
    assert_all_pass(run(backend, classic(["s", "d", "c", "z"])))


@pytest.mark.usefixtures("clblast")
def test_clblast_on_pocl():
    """In one real type, and the routines whose complex form differs in name: each build takes seconds."""
    suites = classic("s") | {
        "complex": suite("dot", n=99, precision="c")["dot"],
        "by value": suite("axpy", n=99, precision=["c", "z"], alpha=0.3)["axpy"],
        "tuned": suite("ger", size=300, impl="tuned")["ger"],
    }
    results = run("opencl", suites)
    assert_all_pass(results)
    assert "the library's routine" in results[-1]["details"]["tuning"]["screened_us"]
    assert all("host's clock" in " ".join(r["notes"]) for r in results if r["suite"] == "trsm")


@pytest.mark.gpu
def test_the_types_of_machine_learning():
    types = [
        *({"precision": name} for name in ("bf16", "tf32", "f8", "i8")),
        *({"precision": name, "compute_type": "s", "output_type": "s"} for name in ("h", "bf16", "f8")),
    ]
    common = {"types": types, "transpose": "TN", "initialization": BOTH_FILLS, "impl": ["vendor", "tuned"]}
    shapes = [{"m": 64, "n": 48, "k": 16384}, {"size": 512, "alpha": -2, "beta": 1}]
    suites = suite("gemm_ex", shape=shapes, **common)
    assert_all_pass(run("cupy", suites | suite("gemm_strided_batched_ex", size=64, batch_count=7, **common)))


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
@pytest.mark.parametrize(
    ("function", "params", "fault"),
    [
        ("gemm", {"size": 40, "precision": "f32_c", "transpose": "CN"}, {"transA": "T"}),
        ("gemv", {"size": 40, "precision": "f64_c", "transpose": "T"}, {"transA": "C"}),
        ("gemm_strided_batched", {"size": 20, "batch_count": 9, "beta": 1}, {"k": 19}),
        ("axpy", {"n": 100_003}, {"n": 100_002}),
        ("axpy", {"n": 8192, "precision": "f32_c"}, {"alpha": 1.001}),
        ("scal", {"n": 100_003, "incx": 2}, {"incx": 1}),
        ("nrm2", {"n": 1000}, {"n": 999}),
        ("trsm", {"size": 300}, {"diag": "U"}),
        ("trsm", {"size": 300, "diag": "U"}, {"diag": "N"}),
        ("trsm", {"size": 300}, {"uplo": "L"}),
        ("trsm", {"size": 300}, {"side": "R"}),
        ("trsm", {"size": 300}, {"transA": "T"}),
        ("trsm", {"size": 300}, {"n": 299}),
    ],
)
def test_a_call_that_is_slightly_off_fails(backend, operands_of, function, params, fault):
    operands = operands_of(function, **params)
    wrong = replace(operands.call, arguments={**operands.call.arguments, **fault})
    (launch,) = operands.launches([library_for(backend).routine(wrong)])
    launch()
    with pytest.raises(CaseFailed):
        Verifier(operands).check(launch)


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
@pytest.mark.parametrize("function", ["gemm", "axpy", "nrm2", "trsm"])
def test_a_device_that_returns_only_zeros_fails(backend, operands_of, monkeypatch, function):
    operands = operands_of(function, size=8)
    monkeypatch.setattr(backend, "download", lambda b, dtype: np.zeros(b.size_bytes, np.uint8).view(dtype))
    with pytest.raises(CaseFailed, match="ran nothing"):
        Verifier(operands).check(lambda: None)


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
@pytest.mark.parametrize(
    ("function", "params"),
    [("scal", {}), ("trsm", {"alpha": 3}), ("trsm", {"precision": "f32_c", "diag": "U", "side": "R"})],
)
def test_calls_that_overwrite_their_input_do_not_drift(backend, operands_of, function, params):
    operands = operands_of(function, size=64, **params)
    output = operands.buffers(0)[operands.call.output].slice(0, 256)
    before = backend.download(output, np.float32)
    for launch in (
        operands.launches([library_for(backend).routine(call) for call in turns(operands.call)]) * 2000
    ):
        launch()
    assert backend.download(output, np.float32) == pytest.approx(before, abs=0.01)


def decoded(bits, precision):
    """By the formats' definitions, apart from the kernel's way."""
    if precision.is_integer:
        return bits.view(precision.dtype).astype(float)
    bits, places, width = bits.astype(int), precision.mantissa_bits, precision.exponent_bits
    exponent, fraction = (bits >> places) % 2**width, bits % 2**places / 2**places
    return (-1.0) ** (bits >> (places + width)) * (1 + fraction) * 2.0 ** (exponent - 2 ** (width - 1) + 1)


@pytest.mark.parametrize("backend", ["opencl", CUPY], indirect=True)
@pytest.mark.parametrize("name", ["f16", "bf16", "f8", "i8", "i32"])
def test_narrow_formats_are_written_and_read_as_defined(backend, name):
    precision, matrices = PRECISIONS[name], matrices_on(backend)
    matrix = Matrix(backend.allocate(4096 * precision.size_bytes), precision, 4096, 1, 1, 4096)
    ones = backend.upload(np.ones(2))
    for pattern in (FillPattern(1, 2, signed=True), FillPattern(1, 127 * precision.is_integer, signed=True)):
        matrices.fill(matrix, pattern)
        values = decoded(backend.download(matrix.buffer, f"u{precision.size_bytes}"), precision)
        assert np.array_equal(backend.download(matrices.project(matrix, ones), np.float64)[::2], values)
        assert values.all() and -values.min() == pytest.approx(pattern.largest or 0.5, rel=0.07)
    matrices.fill(matrix, FillPattern(poison=True))
    assert np.isnan(backend.download(matrices.project(matrix, ones), np.float64)).all()


@pytest.mark.parametrize("backend", ["opencl"], indirect=True)
def test_a_device_without_doubles_is_verified_on_the_host(backend, operands_of, monkeypatch):
    from runner.workloads.blas.tuned import Tuner

    monkeypatch.setattr(backend, "has_doubles", False)
    monkeypatch.setattr(opencl_blas, "_SONAME", "libabsent.so")
    monkeypatch.delitem(vars(library_for(backend)), "_api", raising=False)
    operands = operands_of("ger", m=67, n=30, lda=70)
    assert isinstance(operands.matrices, StagedMatrices)
    (launch,), tuning = Tuner(backend, operands.call).fastest(operands)
    assert tuning["choice"].startswith("our kernel")
    assert 0 < Verifier(operands).check(launch)["share_of_tolerance"] < 1
    with pytest.raises(CaseFailed):
        Verifier(operands).check(lambda: None)
    with pytest.raises(CaseSkipped, match="CLBlast, which is not installed"):
        library_for(backend).routine(operands.call)


@without_gpu
def test_what_a_device_lacks_is_skipped_with_the_reason():
    suites = suite("gemm", size=16, precision=["bf16", "TF32", "int8", "fp8"]) | suite(
        "trsm", size=9, impl="tuned"
    )
    *types, tuned = run("cpu", suites, status=1)
    for result, name in zip(types, ["bf16", "tf32", "i8", "f8"], strict=True):
        assert result["status"] == "skipped" and f"has no {name} " in result["reason"]
    assert tuned["status"] == "skipped" and "cupy or opencl" in tuned["reason"]


def test_flops_follow_rocblas_bench():
    suites = (
        suite("gemm_strided_batched", m=3, n=5, k=7, batch_count=2, precision="c")
        | suite("trsm", m=3, n=5, side=["left", "right"])
        | suite("gemv", m=3, n=5, precision="z")
        | suite("ger", m=3, n=5, precision="c")
        | {name: suite(name, n=10, precision=["s", "c"])[name] for name in ("axpy", "scal", "nrm2", "dot")}
    )
    counts = [r["metrics"][0]["value"] * r["metrics"][-1]["value"] * 1000 for r in run("cpu", suites)]
    assert counts == pytest.approx([1680, 45, 75, 138, 138, 20, 80, 10, 60, 20, 80, 20, 80])


@pytest.mark.parametrize(
    ("benchmark", "matrix", "message"),
    [
        ("gemm_ex", {"precision": "bf16", "compute_type": "bf16"}, "can be: f32 and bf16, f32 and f32"),
        ("gemm", {"precision": "i8", "alpha": 0.5}, "whole numbers"),
        ("gemm_strided_batched", {"batch_count": 2, "stride_c": 63}, "outputs would overlap"),
        ("gemv", {"precision": "bf16"}, "'bf16' is not valid here"),
        ("scal", {"alpha": 1}, "must not be 1"),
        ("trsm", {"side": "R", "n": 20, "lda": 8}, "less than the matrix's 20 rows"),
    ],
)
def test_a_case_that_makes_no_sense_is_refused(benchmark, matrix, message):
    write("c.json", json.dumps({"suites": suite(benchmark, size=8, **matrix)}))
    assert message in runner("validate", "c.json", status=2).stderr
