"""Every fault here is injected after a real GEMM, by a kernel or on the host."""

import re
import time
from itertools import count, pairwise

import numpy as np
import pytest

from runner.devices.backends.base import KernelBackend
from runner.devices.backends.cpu import host_array
from runner.devices.sensors import Sensors
from runner.errors import CaseFailed, CaseSkipped
from runner.harness.bench import Bench
from runner.harness.launches import in_turn
from runner.model import Case
from runner.spec.precisions import GEMM_TYPES, PRECISIONS
from runner.workloads.blas.burn.comparers import RECORDS, Tolerance, comparer_on
from runner.workloads.blas.burn.params import BurnSettings
from runner.workloads.blas.burn.rotation import Rotation
from runner.workloads.blas.burn.run import run
from runner.workloads.blas.libraries import library_for

from support import runner, runner_json, write

CUPY = pytest.param("cupy", marks=pytest.mark.gpu)
everywhere = pytest.mark.parametrize("backend", ["cpu", "opencl", CUPY], indirect=True)
on_cpu = pytest.mark.parametrize("backend", ["cpu"], indirect=True)

SIZE = 32
# It counts its own launches, as a graph replays them unseen by the host.
FLIP = """
KERNEL flip(GLOBAL u32 *result, GLOBAL u32 *launches, u32 first, u32 period, u32 word, u32 stride, u32 bits) {
    u32 launch = (*launches)++;
    if (launch >= first && (launch - first) % period == 0) result[word + launch * stride % 512] ^= bits;
}
"""


def burn(backend, launches=40, **params):
    settings = BurnSettings(timing="fixed", min_time=0, iterations=launches, cold_iterations=1)
    case = Case("burn", "test", "test", "burn", {"precision": "f32", "size": SIZE, **params}, settings)
    return run(case, Bench(backend, Sensors()))


@pytest.fixture
def after_gemm(request, backend, monkeypatch):
    """Installs `change(gemm, result)`, which returns the launch to use in place of a GEMM."""
    if backend.name == "opencl":
        request.getfixturevalue("clblast")
    library = library_for(backend)
    honest = library.routine

    def install(change):
        monkeypatch.setattr(
            library, "routine", lambda call: lambda buffers: change(honest(call)(buffers), buffers["C"])
        )

    return install


@pytest.fixture
def flip(backend, after_gemm):
    """Flips bits of a word of the result in one launch, or in every `period`-th from there on."""

    def install(first, period=2**31, word=5 * SIZE + 3, stride=0, bits=1):
        if isinstance(backend, KernelBackend):
            kernel = backend.compile(backend.render("prelude.j2") + FLIP)("flip")
            arguments = [
                backend.upload(np.zeros(1, np.uint32)),
                *map(np.uint32, (first, period, word, stride, bits)),
            ]
            after_gemm(lambda gemm, result: in_turn(gemm, kernel(1, 1, [result, *arguments])))
            return
        launches = count()

        def on_host(result):
            if (launch := next(launches)) >= first and (launch - first) % period == 0:
                host_array(result, np.uint32)[word + launch * stride % 512] ^= bits

        after_gemm(lambda gemm, result: in_turn(gemm, lambda: on_host(result)))

    return install


@everywhere
def test_one_low_bit_in_one_launch_among_thousands_fails(backend, flip):
    flip(first=1500)
    found = burn(backend, launches=2000)
    assert found.status == "failed" and not found.metrics
    assert re.fullmatch(
        r"1 of 2,\d{3} results were wrong. The first was launch 1,500, after [\d.]+ s, "
        r"in 1 entry, at row 3, column 5 \(bits 0x1\). Operand sets: \d+",
        found.reason,
    )


@everywhere
def test_a_sound_device_passes_with_every_result_checked(backend, after_gemm):
    found = burn(backend)
    checked = found.details["verification"]
    assert (found.status, found.metrics[0].name, checked["method"]) == (
        "passed",
        "gflops",
        "every result, bit for bit",
    )
    assert checked["results"] > 40 and checked["wrong_results"] == 0 and checked["operand_sets"] >= 4


@pytest.mark.parametrize("backend", ["cpu", CUPY], indirect=True)
@pytest.mark.parametrize("precision", GEMM_TYPES)
def test_each_type_passes_or_is_skipped(backend, precision):
    try:
        found = burn(backend, precision=precision, size=33 if PRECISIONS[precision].letter else 64)
    except CaseSkipped:
        assert precision not in ("f32", "f64", "f32_c", "f64_c")
    else:
        assert (found.status, found.details["verification"]["method"]) == (
            "passed",
            "every result, bit for bit",
        )


@on_cpu
@pytest.mark.parametrize(("first", "period"), [(3, 2**31), (1, 2), (2, 3), (19, 20)])
def test_mismatches_in_the_trial_launches_are_faults_too(backend, flip, first, period):
    flip(first, period, stride=7)
    found = burn(backend, launches=200)
    results, wrong = (found.details["verification"][key] for key in ("results", "wrong_results"))
    assert found.status == "failed" and wrong == len(range(first, results + 1, period))
    assert len(found.details["wrong_launches"]) == min(wrong, RECORDS)


@everywhere
def test_a_wrong_first_result_is_not_taken_for_an_unrepeatable_library(backend, flip):
    flip(first=0)
    with pytest.raises(CaseFailed, match=r"the first result differs .* row 3, column 5"):
        burn(backend)


@on_cpu
def test_the_same_wrong_result_every_time_fails_against_the_reference(backend, flip):
    flip(first=0, period=1, bits=2**31)
    with pytest.raises(CaseFailed, match="wrong result in 1 of 32 rows"):
        burn(backend)


@on_cpu
def test_a_launch_that_writes_nothing_fails(backend, after_gemm):
    launches = count()
    after_gemm(lambda gemm, _: lambda: next(launches) == 30 or gemm())
    assert re.match(r"1 of .* 1,024 entries", burn(backend).reason)


@everywhere
def test_an_unrepeatable_library_is_checked_within_tolerance(backend, flip, after_gemm):
    flip(first=0, period=1, stride=7)
    found = burn(backend)
    assert found.status == "passed" and "within tolerance" in found.notes[0]


@on_cpu
def test_an_unrepeatable_library_still_fails_on_a_wrong_result(backend, after_gemm):
    launches = count()

    def vary(result):
        launch = next(launches)
        host_array(result, np.uint32)[launch] ^= 2**22 if launch == 40 else 1

    after_gemm(lambda gemm, result: in_turn(gemm, lambda: vary(result)))
    assert burn(backend).reason.startswith("1 of ")


@pytest.mark.parametrize("backend", ["opencl", CUPY], indirect=True)
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_the_device_compares_each_format_within_tolerance(backend, name):
    def stored(values):
        array = np.array([*values, *[7] * 16], "f4" if name == "bf16" else PRECISIONS[name].dtype)
        return backend.upload((array.view("u4") >> 16).astype("u2") if name == "bf16" else array)

    expected, close = [1, -64, 0, 2**-15, 3], [1.0625, -68, 2**-8, -(2**-15), 3]
    comparer = comparer_on(backend, stored(expected), PRECISIONS[name], 5, Tolerance(0.1, 0.01))
    wrong = [[*close[:4], last] for last in (3.5, -3, np.inf, np.nan)]
    for values in [[*close, 99], *wrong]:  # what follows the entries is padding
        comparer.bind(stored(values), 0)()
    tally = comparer.tally()
    assert [(each.launch, each.entries, each.entry) for each in tally.records] == [
        (n, 1, 4) for n in range(1, 5)
    ]


@on_cpu
def test_a_pulsed_load_starts_work_only_in_every_other_stretch(backend):
    starts = []
    rotation = Rotation(backend, [lambda: (starts.append(time.monotonic()), time.sleep(0.002))], 0.05)
    while len(starts) < 60:
        rotation.launch()
    assert max(later - earlier for earlier, later in pairwise(starts)) >= 0.045
    assert np.mean(np.array(starts) % 0.1 < 0.05) > 0.8  # a busy machine may delay some


def test_a_burn_lasts_its_min_time():
    matrix = "{size: 64, load: [{}, {pulse_seconds: 0.05}]}"
    config = write("c.yaml", f"suites: {{s: {{benchmark: burn, min_time: 0.3, matrix: {matrix}}}}}")
    results = runner_json("run", config, "--family", "cpu")["results"]
    assert [result["status"] for result in results] == ["passed", "passed"]
    assert all(result["seconds"] >= 0.2 and result["metrics"][0]["name"] == "gflops" for result in results)


def test_a_fixed_count_cannot_be_pulsed():
    config = write("c.yaml", "suites: {s: {benchmark: burn, timing: fixed, matrix: {pulse_seconds: 1}}}")
    assert "cannot be pulsed" in runner("validate", config, status=2).stderr
