"""rocblas-bench. A case's parameters are its flags."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import yaml

from runner.errors import CaseFailed
from runner.families import Chain
from runner.fields import IN_EVERY_ID, Declared, Effect, Schema, choice, integer, number, text
from runner.model import Case, Findings, Params
from runner.model.settings import INITIALIZATION, ProtocolSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.section import BANDWIDTH, GFLOPS, TIME, Section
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
from runner.workloads.blas import pilot
from runner.workloads.blas.bench_rows import RowReader

_PROGRAMS = ("rocblas-bench",)
_TYPES = {"h": "f16_r", "s": "f32_r", "d": "f64_r", "c": "f32_c", "z": "f64_c"}
_TYPE_FLAGS = ("a_type", "b_type", "c_type", "d_type", "compute_type")
_RENAMED = {"iterations": "iters", "cold_iterations": "cold_iters"}
_SIZED = ("m", "n", "k", "lda", "ldb", "ldc")
# The command line's defaults. Those of --yaml differ, so a batch spells all of them out.
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys((*_SIZED, "ldd"), 128),
    **{"kl": 32, "ku": 32},
    **{f"stride_{operand}": 128 * 128 for operand in "abcdxy"},
    **{"incx": 1, "incy": 1, "alpha": 1, "beta": 0, "alphai": 0, "betai": 0, "batch_count": 1},
    **{"transposeA": "N", "transposeB": "N", "side": "L", "uplo": "U", "diag": "N"},
}
_YAML_NAMES = {
    **{key: key.upper() for key in ("m", "n", "k", "kl", "ku")},
    **{"transposeA": "transA", "transposeB": "transB"},
}
_BATCHED = {"function", "precision", "initialization", "math_mode", "flush_memory_size"}.union(
    _RENAMED.values(), _TYPE_FLAGS, _DEFAULTS
)
_NO_FLOPS = re.compile("copy|swap|i?am(ax|in)|rotm?g|[sg]et_")
_PROTOCOL = ("initialization", "iterations", "cold_iterations")


class RocblasSettings(ToolSettings, ProtocolSettings):
    initialization: Annotated[str, INITIALIZATION, Effect.MEASUREMENT] = "rand_int"


def _rocblas_type(description: str) -> Schema:
    real = [p for p in PRECISIONS.values() if p.name != "tf32"]
    aliases = {word: p.letter or p.rocblas for p in real for word in (p.name, *p.spellings.split())}
    return choice(description, *dict.fromkeys(aliases.values()), "bf8_r", aliases=aliases)


class RocblasParams(Declared):
    function: Annotated[str | None, text("The routine, such as syrk.", pattern="^[a-z0-9_]+$")] = None
    precision: Annotated[str, _rocblas_type("The operands' type."), IN_EVERY_ID] = "s"
    a_type: Annotated[str | None, _rocblas_type("One type of an _ex function.")] = None
    b_type: Annotated[str | None, _rocblas_type("One type of an _ex function.")] = None
    c_type: Annotated[str | None, _rocblas_type("One type of an _ex function.")] = None
    d_type: Annotated[str | None, _rocblas_type("One type of an _ex function.")] = None
    compute_type: Annotated[str | None, _rocblas_type("One type of an _ex function.")] = None
    size: Annotated[int | None, integer("Sets m, n, k and the leading dimensions.")] = None
    m: Annotated[int | None, integer("A dimension.")] = None
    n: Annotated[int | None, integer("A dimension.")] = None
    k: Annotated[int | None, integer("A dimension.")] = None
    lda: Annotated[int | None, integer("A dimension.")] = None
    ldb: Annotated[int | None, integer("A dimension.")] = None
    ldc: Annotated[int | None, integer("A dimension.")] = None
    ldd: Annotated[int | None, integer("A dimension.")] = None
    batch_count: Annotated[int | None, integer("A dimension.")] = None
    alpha: Annotated[float | None, number("A scalar of the routine.")] = None
    beta: Annotated[float | None, number("A scalar of the routine.")] = None
    transposeA: Annotated[str | None, choice("Whether A is transposed.", *"NTC")] = None
    transposeB: Annotated[str | None, choice("Whether B is transposed.", *"NTC")] = None
    initialization: Annotated[str | None, INITIALIZATION] = None
    calls: Annotated[
        int | None,
        integer("How often an application makes this call; weights the case.", **{"x-label": True}),
    ] = None
    iterations: Iterations = None
    cold_iterations: ColdIterations = None
    flags: Flags = None


def protocol_of(case: Case) -> Params:
    """Returns the initialisation and the counts: the matrix's, or else the suite's."""
    return {key: case.params.get(key, getattr(case.settings, key)) for key in _PROTOCOL}


def _flags(params: Params) -> dict[str, Any]:
    flags = {
        _RENAMED.get(key, key): value
        for key, value in params.items()
        if key not in ("size", "flags", "calls")
    }
    if "size" in params:
        sized = (*_SIZED, "ldd") if "compute_type" in params else _SIZED
        flags |= {key: params["size"] for key in sized if key not in flags}
    return flags


def _yaml_entry(params: Params) -> dict[str, Any]:
    flags = _DEFAULTS | _flags(params)
    precision = flags.pop("precision")
    types = {key: _TYPES.get(name := flags.get(key, precision), name) for key in _TYPE_FLAGS}
    function = {"rocblas_function": f"rocblas_{flags.pop('function')}"}
    return function | {_YAML_NAMES.get(key, key): value for key, value in (flags | types).items()}


def _comparable(value: Any) -> Any:
    """Returns a parameter as the program prints it: to six digits, and a complex scalar by its real part."""
    text = re.sub(r"^\((.*):.*", r"\1", str(value))
    try:
        return int(text) if text.isdecimal() else float(f"{float(text):.6g}")
    except ValueError:
        return text.lower()


class RocblasBench(Tool):
    params_type = RocblasParams
    vendors = ("amd",)
    version_pattern = r"rocBLAS version: (\S+)"
    failures = (
        r"^(?:rocBLAS error|[Ee]rror:)",
        "Memory access fault",
        r"rocblas_status_(?!success)",
        ": Failure$",
    )

    def values(self, case: Case) -> Params:
        # Any other parameter is a flag of that name, so these cannot be one dataclass.
        return {**case.params, **protocol_of(case)}

    def refusal(self, case: Case, families: Chain) -> str | None:
        # On any other GPU, rocBLAS accepts the request and runs f32.
        if str(self.values(case).get("math_mode")) == "1" and "amd" in families and "gfx94x" not in families:
            return "rocBLAS has tf32 only on gfx942"
        return None

    def pilot(self, case: Case) -> Case | None:
        return pilot.short_case(case, self.values(case))

    def after_pilot(self, case: Case, found: Findings) -> Case:
        return pilot.with_counts(case, self.values(case), found)

    def described(self, case: Case, findings: Findings) -> Findings:
        return pilot.described(case, self.values(case), findings)

    def command(self, case: Case, hardware: Hardware) -> Command:
        values = self.values(case)
        flags = _flags(values)
        if "function" not in flags:
            raise ValueError("needs a function, such as syrk")
        spelt = {key: ("-" if len(key) == 1 else "--") + key for key in ("function", "precision", *flags)}
        return Command(_PROGRAMS, [*options(flags, spelt), *extra_flags(values.get("flags"))])

    def batch_key(self, case: Case) -> object:
        fits_yaml = "flags" not in case.params and _flags(self.values(case)).keys() <= _BATCHED
        return case.settings.timeout_seconds if fits_yaml else None  # a batch has one time-out for its cases

    def batch(self, cases: Sequence[Case], hardware: Hardware) -> Command:
        entries = [_yaml_entry(self.values(case)) for case in cases]
        text = yaml.dump(
            entries, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False, width=9999
        )
        # A file's name would reach a shell unquoted.
        return Command(_PROGRAMS, ["--yaml", "-", "--log_function_name", "--log_datatype"], stdin=text)

    def matcher(self, cases: Sequence[Case]) -> Callable[[Section], int | None]:
        entries = [
            {key.lower(): _comparable(value) for key, value in _yaml_entry(values).items()}
            | {"function": values["function"]}
            for values in map(self.values, cases)
        ]
        indexes: dict[tuple[str, ...], dict[tuple[Any, ...], int | None]] = {}

        def match(section: Section) -> int | None:
            columns = tuple(key for key in section.params if key in entries[0])
            if columns not in indexes:
                index = indexes[columns] = {}
                for position, entry in enumerate(entries):
                    key = tuple(entry[column] for column in columns)
                    index[key] = None if key in index else position  # the row could be either's
            return indexes[columns].get(tuple(_comparable(section.params[column]) for column in columns))

        return match

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        figures = {"rocblas-gflops": GFLOPS, "rocblas-gb/s": BANDWIDTH, "us": TIME}
        asked = _flags(self.values(cases[0])) if len(cases) == 1 else {}
        table, reader = CsvTable(["us"], repeated_names=True), RowReader(log, figures)
        precision = asked.get("a_type", asked.get("precision"))
        for row in table.rows(log):
            section = reader.section(row, _TYPES.get(precision or "", precision))
            function = row.get("function") or asked.get("function", "")
            uncounted = _NO_FLOPS.match(function) if function else "rocblas-gb/s" in row
            if "rocblas-gflops" not in row and not uncounted:
                section.fail("the column 'rocblas-Gflops' is missing")
            for key in ("lda", "ldb", "ldc", "ldd"):
                if key in asked and key in cases[0].params and row.get(key, "") not in ("", str(asked[key])):
                    section.fail(f"it ran with {key} {row[key]}, as {asked[key]} is too small for the matrix")
            yield section
        if table.ends_in_header:
            raise CaseFailed("the output ends after a header, before its row")


WORKLOAD = known_tool(
    "rocblas-bench", RocblasBench(), RocblasSettings, other_params={"type": ["string", "number", "boolean"]}
)
