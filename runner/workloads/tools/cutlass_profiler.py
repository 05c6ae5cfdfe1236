"""CUTLASS's cutlass_profiler, by the CSV table that it prints last or writes to a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, flag, integer, text
from runner.model import Case
from runner.model.settings import CountSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.numbers import GB_PER_GIB
from runner.programs.section import BANDWIDTH, GFLOPS, TIME, Section, check_count
from runner.programs.table import CsvTable, Row
from runner.programs.tool import ColdIterations, Command, Flags, Hardware, Iterations, Tool, extra_flags
from runner.spec.workload import known_tool

_FLAGS = {
    **{
        name: name
        for name in ("operation", "kernels", "m", "n", "k", "A", "B", "C", "batch_count", "providers")
    },
    **{"accumulator": "accumulator-type", "iterations": "profiling-iterations"},
    **{"cold_iterations": "warmup-iterations"},
}
_SIZES = ("m", "n", "k", "h", "w", "c", "r", "s", "batch_count", "beta")
# Its GB/s column divides by 2**30.
_FIGURES = {"gflops": GFLOPS, "runtime": TIME.times(1000), "gb/s": BANDWIDTH.times(GB_PER_GIB)}
_DID_NOT_RUN = ("not_run", "not_supported", "invalid_problem")
_OPERAND = "A type and a layout, such as f16:row."


class CutlassSettings(ToolSettings, CountSettings):
    pass


class CutlassParams(Declared):
    operation: Annotated[str, text("The kind of kernel, such as gemm or conv2d."), IN_EVERY_ID] = "gemm"
    kernels: Annotated[str | None, text("Patterns for the kernels' names, with commas between.")] = None
    m: Annotated[int | None, integer("A dimension.")] = None
    n: Annotated[int | None, integer("A dimension.")] = None
    k: Annotated[int | None, integer("A dimension.")] = None
    batch_count: Annotated[int | None, integer("Products in one call.")] = None
    A: Annotated[str | None, text(_OPERAND)] = None
    B: Annotated[str | None, text(_OPERAND)] = None
    C: Annotated[str | None, text(_OPERAND)] = None
    accumulator: Annotated[str | None, text("The type of the sums, such as f32.")] = None
    providers: Annotated[str | None, text("Whose kernels to time, such as cutlass,cublas.")] = None
    verify: Annotated[bool, flag("Compare each kernel's result with a reference.")] = True
    iterations: Iterations = None
    cold_iterations: ColdIterations = None
    flags: Flags = None


def _problem(rows: Sequence[Row], must_verify: bool) -> Section:
    """Returns the fastest CUTLASS kernel's figures, then the rate of each kernel."""
    sizes = {key: rows[0][key] for key in _SIZES if rows[0].get(key)}
    section = Section({"operation": rows[0].get("operationkind", "")})
    section.params |= {
        key: int(cell) if cell.isdecimal() and len(cell) < 20 else cell for key, cell in sizes.items()
    }
    kernels, timed = Section(), list[tuple[bool, float, Row]]()
    for row in rows:
        name, disposition = row["operation"], row["disposition"]
        if disposition in _DID_NOT_RUN and not row["gflops"]:
            section.skipped = section.skipped or f"{name}: {disposition}"
        elif disposition not in ("passed", "not_verified", *_DID_NOT_RUN) or row["status"] != "success":
            section.fail(f"{name} is {disposition}, with the status {row['status']}")
        else:
            if must_verify and disposition == "not_verified" and row["provider"] == "CUTLASS":
                section.fail(f"{name} could not be verified; set verify to false to time it all the same")
            before, labels = len(kernels.metrics), {"provider": row["provider"], "kernel": name}
            kernels.add(replace(GFLOPS, name="kernel_gflops"), row["gflops"], labels=labels)
            timed += [
                (row["provider"] == "CUTLASS", metric.value, row) for metric in kernels.metrics[before:]
            ]
    if timed:
        fastest = max(timed, key=lambda each: each[:2])[2]
        for column in (column for column in _FIGURES if column in fastest):
            section.add(_FIGURES[column], fastest[column])
        section.details["kernel"] = fastest["operation"]
    section.metrics += kernels.metrics
    section.problem = section.problem or kernels.problem
    return section


class CutlassProfiler(Tool):
    params_type = CutlassParams
    vendors = ("nvidia",)
    failures = (r"^(?:terminate called|Error: |CUDA error)",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(CutlassParams)
        given = [
            f"--{_FLAGS[key]}={value}"
            for key, value in vars(params).items()
            if key in _FLAGS and value is not None
        ]
        verify = f"--verification-enabled={str(params.verify).lower()}"
        return Command(("cutlass_profiler",), [*given, verify, *extra_flags(params.flags)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        table = CsvTable(
            ["GFLOPs", "Runtime"], ["Problem", "Provider", "Operation", "Disposition", "Status"], True
        )
        problems: dict[tuple[int, str], list[Row]] = {}
        for count, row in enumerate(table.rows(log)):
            check_count(count)
            problems.setdefault((table.headers, row["problem"]), []).append(row)
        must_verify = bool(cases) and cases[0].params_as(CutlassParams).verify
        return (_problem(rows, must_verify) for rows in problems.values())


WORKLOADS = [known_tool("cutlass_profiler", CutlassProfiler(), CutlassSettings)]
