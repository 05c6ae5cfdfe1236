"""Every way in the race must be right, not only the one that wins on this machine."""

import numpy as np
import pytest

from runner.errors import CaseFailed, CaseSkipped
from runner.measure.sampling import Sampler
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.tuned import Tuner
from runner.workloads.blas.tuned.race import LIBRARY, race
from runner.workloads.blas.tuned.scratch import Scratch
from runner.workloads.blas.verify import Verifier

CUPY = pytest.param("cupy", marks=pytest.mark.gpu)
on_kernel_backends = pytest.mark.parametrize("backend", ["opencl", CUPY], indirect=True)


@pytest.fixture(autouse=True)
def unoptimised(monkeypatch):
    """Halves PoCL's time to build each variant. The tests that run configs build them optimised."""
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


def our_ways(operands):
    scratch = Scratch(operands)
    entries = Tuner(operands.backend, operands.call).entries(operands, scratch)
    for name, launches in entries.items():
        if name != LIBRARY:
            operands.reset_output()
            scratch.spoil()
            yield name, launches[0]


def padding_of(operands):
    call = operands.call
    shape = call.operands[call.output]
    memory = operands.backend.download(operands.buffers(0)[call.output], np.uint8)
    elements = memory[: shape.elements * call.result.size_bytes].reshape(shape.elements, -1)
    batch, column, row = np.ogrid[: shape.batches, : shape.columns, : shape.rows]
    return np.delete(elements, (batch * shape.stride + column * shape.ld + row).ravel(), axis=0)


def check_every_way(operands):
    names = []
    for name, launch in our_ways(operands):
        before = padding_of(operands)
        try:
            launch()
        except CaseSkipped:
            continue
        assert np.array_equal(padding_of(operands), before), f"{name} wrote outside its output"
        Verifier(operands).check(launch)
        names.append(name)
    return names


# Ragged at both ends of a column, smaller than a chunk, tall, and wide.
MATRICES = [
    (1, 1, 1),
    (3, 2, 3),
    (67, 301, 70),
    (129, 135, 129),
    (256, 40, 256),
    (9001, 3, 9003),
    (2, 999, 2),
]


@on_kernel_backends
@pytest.mark.parametrize(
    ("function", "precision", "more"),
    [
        ("ger", "f32", {}),
        ("ger", "f64_c", {"alpha": -0.3, "incx": 2, "incy": 3}),
        ("gemv", "f32", {"transpose": "N", "alpha": 0.7, "beta": -0.4, "incx": 2, "incy": 3}),
        ("gemv", "f64", {"transpose": "N"}),
        ("gemv", "f32", {"transpose": "T"}),
        ("gemv", "f32_c", {"transpose": "C", "alpha": 0.7, "beta": -0.4, "incx": 2, "incy": 3}),
    ],
)
def test_level_2_kernels(operands_of, function, precision, more):
    for m, n, lda in MATRICES:
        assert check_every_way(operands_of(function, precision=precision, m=m, n=n, lda=lda, **more))


@on_kernel_backends
@pytest.mark.parametrize(
    ("function", "precision", "more"),
    [
        ("axpy", "f32", {"alpha": 0.3}),
        ("axpy", "f32_c", {"incx": 2, "incy": 3}),
        ("scal", "f64", {}),
        ("dot", "f32", {}),
        ("dot", "f64", {"incx": 3, "incy": 2}),
        ("nrm2", "f32_c", {}),
    ],
)
def test_level_1_kernels(operands_of, function, precision, more):
    for n in (1, 5, 2048, 70_003):
        assert check_every_way(operands_of(function, precision=precision, n=n, **more))


@on_kernel_backends
@pytest.mark.parametrize("value", [1e30, 1e-30])
def test_nrm2_survives_squares_that_leave_the_range(backend, operands_of, value):
    operands = operands_of("nrm2", precision="f32_c", n=50)
    buffers = operands.buffers(0)
    backend.copy(buffers["x"], backend.upload(np.full(100, value, np.float32)))()
    for _, launch in our_ways(operands):
        launch()
        assert backend.download(buffers["result"], np.float32)[0] == pytest.approx(
            10 * value, rel=1e-5, abs=0
        )


@pytest.fixture
def numpy_gemm(backend, monkeypatch):
    """PoCL's library has no narrow types, so a GEMM on the host stands between the real copies."""
    if backend.language == "cuda":
        return

    def blas(call):
        def view(memory, name):
            rows, columns, ld, batches, stride = call.operands[name]
            kind = call.type_of(name)
            steps = [step * kind.size_bytes for step in (stride, 1, ld)]
            array = np.ndarray((batches, rows, columns), kind.dtype, memory[name], 0, steps)
            return array if dict(call.product)[name] == "N" else array.swapaxes(1, 2)

        def launch(buffers):
            memory = {name: backend.download(buffer, np.uint8) for name, buffer in buffers.items()}
            a, b, c = (view(memory, name) for name in "ABC")
            c[...] = call.alpha * a.astype(float) @ b + (call.beta * c if call.beta else 0)
            backend.copy(buffers["C"], backend.upload(memory["C"]))()

        return lambda buffers: lambda: launch(buffers)

    monkeypatch.setattr(library_for(backend), "routine", blas)


@on_kernel_backends
@pytest.mark.usefixtures("numpy_gemm")
@pytest.mark.parametrize("precision", ["i8", "f16", "f32"])
@pytest.mark.parametrize(
    "layout",
    [
        {"m": 67, "n": 45, "k": 131, "transpose": "NN"},
        {"m": 3, "n": 1, "k": 2, "transpose": "TT", "alpha": 2, "beta": -1},
        {"m": 64, "n": 32, "k": 48, "lda": 65, "ldb": 33, "ldc": 67, "transpose": "NT"},
        # A shared A, and outputs that lie side by side.
        {"m": 21, "n": 19, "k": 70, "batch_count": 3, "stride_a": 0, "stride_c": 22, "ldc": 67, "beta": 1},
    ],
)
def test_gemm_on_copies(operands_of, precision, layout):
    names = check_every_way(operands_of("gemm_strided_batched", "rand_int", precision=precision, **layout))
    assert any("copies" in name for name in names)


@on_kernel_backends
def test_a_winner_that_writes_nothing_cannot_live_off_the_losers(backend, operands_of, monkeypatch):
    operands = operands_of("dot", n=100)
    tuner = Tuner(backend, operands.call)
    (honest,) = [launch for _, launch in our_ways(operands)][:1]
    slow = [lambda: [honest() for _ in range(50)]]
    monkeypatch.setattr(tuner, "entries", lambda *_: {"slow": slow, "idle": [lambda: None]})
    (launch,), tuning = tuner.fastest(operands)
    assert tuning["choice"] == "idle"
    with pytest.raises(CaseFailed, match="unwritten"):
        Verifier(operands).check(launch)


class SyntheticQueue:
    """A launch returns its seconds: (in a short heat, under sustained load)."""

    asynchronous = False

    def record(self, launches):
        return launches

    def submit(self, recordings):
        launches = [launch for recording in recordings for launch in recording]
        seconds = sum(launch()[len(launches) > 10] for launch in launches)
        return lambda: seconds


def refuse():
    raise CaseSkipped("not here")


@pytest.mark.parametrize(
    ("ours", "winner"),
    [
        ((50, 50), "ours"),
        ((95, 95), "ours"),
        ((99.5, 99.5), LIBRARY),
        ((95, 103), LIBRARY),
        ((130, 130), LIBRARY),
    ],
)
def test_the_library_loses_only_to_a_sustained_gain(ours, winner):
    entries = {LIBRARY: [lambda: (1e-4, 1e-4)], "ours": [lambda: [us / 1e6 for us in ours]], "no": [refuse]}
    found, seconds = race(SyntheticQueue(), entries)
    assert found == winner and seconds.keys() == {LIBRARY, "ours"}


def test_a_gain_that_lasts_one_window_does_not_win(monkeypatch):
    spent, until = [], Sampler.until
    monkeypatch.setattr(Sampler, "until", lambda *given: (until(*given), spent.append(1))[0])
    entries = {
        LIBRARY: [lambda: (1e-4, 1e-4)],
        "ours": [lambda: (95e-6, 95e-6 if len(spent) < 2 else 102e-6)],
    }
    assert race(SyntheticQueue(), entries)[0] == LIBRARY


def test_a_race_with_no_runner_gives_the_refusal():
    with pytest.raises(CaseSkipped, match="not here"):
        race(SyntheticQueue(), {LIBRARY: [refuse]})
