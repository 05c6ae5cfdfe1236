"""hipblaslt-bench."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, Effect, choice, flag, integer, number, text
from runner.model import Case, Params
from runner.model.settings import FIXED_COUNT, INITIALIZATION, CountSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.numbers import GB_PER_GIB
from runner.programs.section import BANDWIDTH, GFLOPS, TIME, Section, check_count
from runner.programs.table import CsvTable
from runner.programs.tool import (
    ColdIterations,
    Command,
    Flags,
    Hardware,
    Iterations,
    Tool,
    extra_flags,
    options,
)
from runner.spec.precisions import PRECISIONS
from runner.spec.workload import known_tool
from runner.workloads.blas.bench_rows import RowReader
from runner.workloads.blas.params import TRANSPOSE_PAIRS

_SAME_NAME = (
    "transA transB alpha beta lda stride_a ldb stride_b ldc stride_c ldd stride_d "
    "precision compute_type activation_type batch_count initialization"
)
_FLAGS = {
    **{"verify": "-v", "m": "-m", "n": "-n", "k": "-k"},
    **{name: f"--{name}" for name in _SAME_NAME.split()},
    **{"iterations": "--iters", "cold_iterations": "--cold_iters"},
}
_SOLUTION = re.compile(r"\[(\d{1,9})\]:?\w++,")
_SUMS = {"f64_r": "f64_r", "i8_r": "i32_r"}  # it takes no other compute type with these
# Its GB/s column divides by 2**30.
_FIGURES = {"hipblaslt-gflops": GFLOPS, "hipblaslt-gb/s": BANDWIDTH.times(GB_PER_GIB), "us": TIME}


class HipblasltSettings(ToolSettings, CountSettings):
    initialization: Annotated[str | None, INITIALIZATION, Effect.MEASUREMENT] = None


class HipblasltParams(Declared):
    size: Annotated[int | None, integer("Sets m, n and k.")] = None
    m: Annotated[int | None, integer("A dimension of the product.")] = None
    n: Annotated[int | None, integer("A dimension of the product.")] = None
    k: Annotated[int | None, integer("A dimension of the product.")] = None
    lda: Annotated[int | None, integer("A leading dimension; by default the matrix's rows.")] = None
    ldb: Annotated[int | None, integer("A leading dimension; by default the matrix's rows.")] = None
    ldc: Annotated[int | None, integer("A leading dimension; by default the matrix's rows.")] = None
    ldd: Annotated[int | None, integer("A leading dimension; by default the matrix's rows.")] = None
    batch_count: Annotated[int, integer("Products in one call.")] = 1
    transpose: Annotated[str, choice("Whether A, then B, is transposed.", *TRANSPOSE_PAIRS), IN_EVERY_ID] = (
        "NN"
    )
    precision: Annotated[
        str,
        choice(
            "The operands' type.",
            *("f16_r", "bf16_r", "f32_r", "f64_r", "i8_r", "f8_r", "bf8_r", "f8_fnuz_r", "bf8_fnuz_r"),
            aliases={
                word: PRECISIONS[name].rocblas
                for name in ("f16", "bf16", "f32", "f64", "i8", "f8")
                for word in (name, *PRECISIONS[name].spellings.split())
            },
        ),
        IN_EVERY_ID,
    ] = "f16_r"
    compute_type: Annotated[
        str | None, text("The type of the sums, as the program spells it (default: f32_r where it can be).")
    ] = None
    initialization: Annotated[str | None, INITIALIZATION] = None
    activation_type: Annotated[str, text("A function applied to the result, such as relu or gelu.")] = "none"
    alpha: Annotated[float, number("Scales the product.", **{"not": {"const": 0}})] = 1
    beta: Annotated[float, number("Scales C.")] = 0
    verify: Annotated[bool, flag("Compare the result with the CPU's.")] = True
    iterations: Iterations = None
    cold_iterations: ColdIterations = None
    flags: Flags = None


def compute_type(params: Params) -> str:
    return str(params.get("compute_type", _SUMS.get(params["precision"], "f32_r")))


def layout(params: Params) -> dict[str, int]:
    """Returns m, n and k, then each operand's leading dimension and stride, under the program's names."""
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
    params_type = HipblasltParams
    vendors = ("amd",)
    version_pattern = r"hipBLASLt version: (\S+)"
    failures = (r"^(?:rocblaslt |hipBLASLt )?[Ee]rror\b", "Memory access fault", "NO solution found")

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = self.values(case)
        counts = dict.fromkeys(("iterations", "cold_iterations"), FIXED_COUNT)
        values = {"compute_type": compute_type(params), **counts, **params, **layout(params)}
        values["transA"], values["transB"] = params["transpose"]
        return Command(("hipblaslt-bench",), [*options(values, _FLAGS), *extra_flags(params.get("flags"))])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        """Gives one section for each run. A run numbers its solutions, and repeats the winner of several."""
        table, reader = CsvTable(["hipblaslt-Gflops", "us"], repeated_names=True), RowReader(log, _FIGURES)
        solutions, last = list[Section](), 0
        for row in table.rows(log):
            section, numbered = reader.section(row), _SOLUTION.search(table.header_line)
            number = int(numbered[1]) if numbered else 0
            if "Winner" in table.title:
                yield _fastest([*solutions, section])
                solutions = []
                continue
            if solutions and (number <= last or "Is supported" in table.title):
                yield _without_winner(solutions)
                solutions = []
            solutions.append(section)
            check_count(len(solutions))
            last = number
        if solutions:
            yield _without_winner(solutions)
        if table.ends_in_header:
            raise CaseFailed("the output ends after a header, before its row")


def _fastest(solutions: Sequence[Section]) -> Section:
    """Returns the fastest solution, or one that failed."""
    return max(solutions, key=lambda section: math.inf if section.problem else section.metrics[0].value)


def _without_winner(solutions: Sequence[Section]) -> Section:
    section = _fastest(solutions)
    if len(solutions) > 1:
        section.fail(f"the run ends after {len(solutions)} solutions, before it names the winner")
    return section


WORKLOAD = known_tool("hipblaslt-bench", HipblasltBench(), HipblasltSettings)
