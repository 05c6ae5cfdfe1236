"""Declares the `fft` benchmark, and rocfft-bench."""

from runner.model import Case
from runner.spec.workload import NATIVE, Workload, known_tool
from runner.workloads.fft.params import FftParams, FftSettings
from runner.workloads.fft.rocfft_bench import PROGRAM, RocfftBench

_TOOL = RocfftBench()


def _check(case: Case) -> None:
    _TOOL.check(case)
    if case.params_as(FftParams).points == 1:
        raise ValueError("a transform needs at least two points")


WORKLOADS = [
    Workload(
        "fft",
        "benchmark",
        FftParams,
        FftSettings,
        backends=(NATIVE, "cupy", "cpu"),
        check=_check,
        tool=_TOOL,
        implementation="runner.workloads.fft.run:run",
        library="runner.workloads.fft.library:loaded_library",
    ),
    known_tool(PROGRAM, _TOOL),
]
