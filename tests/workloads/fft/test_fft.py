"""The fft benchmark: on the CPU everywhere, and through CuPy where there is a GPU."""

import itertools
import math

import numpy as np
import pytest

from runner.errors import CaseFailed
from runner.workloads.fft.params import FftParams
from runner.workloads.fft.signals import Signals
from runner.workloads.fft.through_scipy import transform

from helpers import standins, therock
from helpers.logs import ROCFFT
from support import runner, runner_json, without_gpu

TRANSFORMS = ["complex_forward", "complex_inverse", "real_forward", "real_inverse"]
BRIEF = {"benchmark": "fft", "timing": "fixed", "iterations": 40, "cold_iterations": 1}


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cupy", marks=pytest.mark.gpu)])
def test_every_kind_of_transform_is_timed_and_verified(backend):
    matrix = {
        "length": ["2", "127", "12x15", "6x5x8"],
        "transform": TRANSFORMS,
        "precision": ["f32", "f64"],
        "out_of_place": [False, True],
        "batch": 3,
    }
    results = standins.run(standins.config(s=BRIEF | {"matrix": matrix}), "--backend", backend)
    assert [result["status"] for result in results] == ["passed"] * 64
    for result in results:
        figures, params = standins.figures(result), result["params"]
        points = math.prod(map(int, params["length"].split("x")))
        flops = 3 * points * math.log2(points) * (2.5 if "real" in params["transform"] else 5)
        assert figures["gflops"] * figures["time"] * 1000 == pytest.approx(flops)
        assert result["details"]["verification"]["share_of_tolerance"] < 0.5
        assert result["software"]["version"]


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_the_reference_is_the_unnormalised_transform_by_definition(kind):
    signal = np.random.default_rng(1).random((3, 5))
    sign = -1 if kind.endswith("forward") else 1
    rows, columns = (np.exp(sign * 2j * np.pi * np.outer(range(n), range(n)) / n) for n in signal.shape)
    data = rows.conj() @ signal @ columns.conj() if kind == "real_inverse" else signal
    expected = rows @ data @ columns
    found = transform(kind, data[:, :3] if kind == "real_inverse" else data, signal.shape)
    np.testing.assert_allclose(found, expected[:, :3] if kind == "real_forward" else expected, atol=1e-12)


def _with_entry(output, value):
    output[2, 7, 3] = value
    return output


FAULTS = {
    "one entry off by a thousandth": lambda y: _with_entry(y, y[2, 7, 3] + abs(y).mean() / 1000),
    "a NaN": lambda y: _with_entry(y, math.nan),
    "zeros": np.zeros_like,
    "members in the wrong order": lambda y: y[::-1],
    "one member repeated": lambda y: y[[0] * len(y)],
    "normalised": lambda y: y / 480,
    "half precision": lambda y: y.view(np.float32).astype(np.float16).astype(np.float32).view(y.dtype),
}


@pytest.mark.parametrize(("kind", "fault"), list(itertools.product(TRANSFORMS, FAULTS)))
def test_a_wrong_output_fails(kind, fault):
    params = FftParams(length="24x20", transform=kind, batch=4)
    shape = params.shape if params.is_forward else params.spectrum_shape
    data = np.empty((4, *shape), np.float32 if kind == "real_forward" else np.complex64)
    signals = Signals(params, np)
    signals.fill(data)
    output = transform(kind, data, params.shape)
    assert signals.check(output) < 0.1
    with pytest.raises(CaseFailed, match=r"transform 2: entry \[7, 3\]" if "a " in fault else "wrong result"):
        signals.check(FAULTS[fault](output))


def test_what_only_rocfft_bench_can_run_is_skipped_with_the_reason():
    rows = [{"precision": "f16"}, {"flags": "--istride 2"}, {"batch": 10**12}]
    config = standins.config(s=BRIEF | {"matrix": {"length": 64, "row": rows}})
    output = runner("run", config, "--backend", "cpu", status=1).stdout
    for reason in ("f16 needs rocfft-bench", "--istride 2 needs rocfft-bench", "GB of memory"):
        assert reason in output


@pytest.mark.parametrize(("matrix", "message"), [({}, "needs a length"), ({"length": "1x1"}, "two points")])
def test_a_case_without_a_transform_is_refused(matrix, message):
    config = standins.config(s={"benchmark": "fft", "matrix": matrix})
    assert message in runner("validate", config, status=2).stderr


@without_gpu
def test_therocks_file_runs_on_scipy_and_keeps_its_series_on_rocfft_bench():
    config = therock.config("rocfft")
    on_cpu = standins.run(config, "--set", "defaults.max_time=0.02")
    assert {(result["status"], result["backend"]) for result in on_cpu} == {("passed", "cpu")}
    standins.install("rocfft-bench", f"print({ROCFFT!r})")
    native = runner_json("run", config, "--backend", "native", "--bin-dir", "bin")["results"]
    assert [result["id"] for result in native] == [result["id"] for result in on_cpu]
    assert native[1]["id"] == "rocfft/fft/length=20x30x40,out_of_place=true,transform=real_inverse"
    assert native[1]["method"] == {"program": "rocfft-bench"}
