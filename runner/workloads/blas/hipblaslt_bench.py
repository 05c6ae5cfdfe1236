"""hipblaslt-bench."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from runner.model import Case, Params
from runner.programs.log import Log
from runner.programs.numbers import GB_PER_GIB
from runner.programs.section import BANDWIDTH, GFLOPS, TIME, Section
from runner.programs.table import CsvTable
from runner.programs.tool import Command, Tool, extra_flags, options
from runner.workloads.blas.rocblas_bench import PROTOCOL, section_of

_SAME_NAME = (
    "transA transB alpha beta lda stride_a ldb stride_b ldc stride_c ldd stride_d "
    "precision compute_type activation_type batch_count initialization"
)
_FLAGS = {
    **{"verify": "-v", "m": "-m", "n": "-n", "k": "-k"},
    **{name: f"--{name}" for name in _SAME_NAME.split()},
    **{"iterations": "--iters", "cold_iterations": "--cold_iters"},
}
_SUMS = {"f64_r": "f64_r", "i8_r": "i32_r"}  # it takes no other compute type with these
# Its GB/s column divides by 2**30.
_FIGURES = {"hipblaslt-gflops": GFLOPS, "hipblaslt-gb/s": BANDWIDTH.times(GB_PER_GIB), "us": TIME}


def compute_type(params: Params) -> str:
    return str(params.get("compute_type", _SUMS.get(params["precision"], "f32_r")))


def layout(params: Params) -> dict[str, int]:
    """m, n and k, then each operand's leading dimension and stride, under the program's names."""
    if missing := [key for key in "mnk" if key not in params and "size" not in params]:
        raise ValueError(f"needs {' and '.join(missing)}, or size")
    found = {key: params.get(key, params.get("size")) for key in "mnk"}
    (m, n, k), (trans_a, trans_b) = found.values(), params["transpose"]
    shapes = {
        "a": (m, k) if trans_a == "N" else (k, m),
        "b": (k, n) if trans_b == "N" else (n, k),
        **{"c": (m, n), "d": (m, n)},
    }
    for operand, (rows, columns) in shapes.items():
        leading = params.get(f"ld{operand}", rows)
        if leading < rows:  # it would run with another, and not say so
            raise ValueError(f"ld{operand} is {leading}, less than the {rows} rows of {operand.upper()}")
        found |= {f"ld{operand}": leading, f"stride_{operand}": leading * columns}
    return found


class HipblasltBench(Tool):
    vendors = ("amd",)
    failures = (r"^(?:(?:rocblaslt |hipBLASLt )?[Ee]rror\b|Memory access fault)", "NO solution found")

    def command(self, case: Case, vendor: str) -> Command:
        counts = {key: PROTOCOL[key] for key in ("iterations", "cold_iterations")}
        params = {"compute_type": compute_type(case.params), **counts, **case.params, **layout(case.params)}
        params["transA"], params["transB"] = params["transpose"]
        return Command(("hipblaslt-bench",), [*options(params, _FLAGS), *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        rows = CsvTable(["hipblaslt-Gflops", "us"], repeated_names=True).rows(log)
        # Asked for several solutions, it prints a row for each, and then the winner's again.
        for _, group in groupby((section_of(row, _FIGURES) for row in rows), key=lambda found: found.params):
            # A solution that failed comes before any that did not.
            yield max(group, key=lambda section: math.inf if section.problem else section.metrics[0].value)


TOOL = HipblasltBench()
