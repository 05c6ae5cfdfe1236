"""rocblas-bench. A case's parameters are its flags."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import yaml

from runner.model import Case, Params
from runner.programs.log import Log
from runner.programs.numbers import decimal_mark, value_of
from runner.programs.section import BANDWIDTH, GFLOPS, TIME, Quantity, Section
from runner.programs.table import CsvTable
from runner.programs.tool import Command, Tool, extra_flags, options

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
# Columns that tell of the run, and not of the problem.
_OUTCOME = re.compile(
    r"us$|cpu-|.*(gflops|gb/s|freq|mclk|_iters)|norm_error|efficiency|[ar]tol|solution_|kernel_|splitk|wgm"
)
# A relative error that leaves no digit right. The programs print it, and exit with 0.
_WRONG = 0.5
# As TheRock runs it, and as the other back ends do under fixed timing.
PROTOCOL: Params = {"initialization": "rand_int", "iterations": 1000, "cold_iterations": 1000}


def _flags(params: Params) -> dict[str, Any]:
    params = {**params, **PROTOCOL, **params}  # its keys come last, and its values give way
    flags = {
        _RENAMED.get(key, key): value
        for key, value in params.items()
        if key not in ("size", "flags", "calls")
    }
    if "size" in params:
        sized = (*_SIZED, "ldd") if "compute_type" in params else _SIZED
        flags |= {key: params["size"] for key in sized if key not in flags}
    return flags


def _yaml_entry(case: Case) -> dict[str, Any]:
    flags = _DEFAULTS | _flags(case.params)
    precision = flags.pop("precision")
    types = {key: _TYPES.get(name := flags.get(key, precision), name) for key in _TYPE_FLAGS}
    function = {"rocblas_function": f"rocblas_{flags.pop('function')}"}
    return function | {_YAML_NAMES.get(key, key): value for key, value in (flags | types).items()}


def _comparable(value: Any) -> Any:
    """A parameter as the program would print it: to six digits, and a complex scalar by its real part."""
    text = re.sub(r"^\((.*):.*", r"\1", str(value))
    try:
        return int(text) if text.isdecimal() else float(f"{float(text):.6g}")
    except ValueError:
        return text.lower()


@lru_cache(maxsize=100)
def _roles(columns: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The columns that describe the problem, and those that hold an error."""
    errors = [key for key in columns if key.startswith(("norm_error", "atol", "rtol"))]
    return [key for key in columns if not _OUTCOME.match(key)], errors


def _typed(cell: str) -> int | str:
    return int(cell) if cell.isdecimal() and len(cell) < 20 else cell


def section_of(row: dict[str, str], figures: dict[str, Quantity]) -> Section:
    """A row of rocblas-bench, or of a client that was modelled on it."""
    problem, errors = _roles(tuple(row))
    section = Section({key: _typed(row[key]) for key in problem}, details={"printed": row})
    printed = {column: row[column] for column in figures if column in row}
    decimal = decimal_mark(printed.values())
    for column, cell in printed.items():
        section.add(figures[column], cell, decimal=decimal)
    for key in errors:
        try:
            sound = abs(value_of(row[key], decimal)) < _WRONG
        except ValueError:
            sound = False
        if not sound:
            section.fail(f"verification failed: {key} is {row[key]:.60}")
    return section


class RocblasBench(Tool):
    vendors = ("amd",)
    failures = (
        r"^(?:rocBLAS error|[Ee]rror:|Memory access fault)",
        r"rocblas_status_(?!success)",
        ": Failure$",
    )

    def command(self, case: Case, vendor: str) -> Command:
        flags = _flags(case.params)
        if "function" not in flags:
            raise ValueError("needs a function, such as syrk")
        spelt = {key: ("-" if len(key) == 1 else "--") + key for key in ("function", "precision", *flags)}
        return Command(_PROGRAMS, [*options(flags, spelt), *extra_flags(case.params)])

    def batch_key(self, case: Case) -> object:
        return "yaml" if "flags" not in case.params and _flags(case.params).keys() <= _BATCHED else None

    def batch(self, cases: Sequence[Case], vendor: str) -> Command:
        entries = [_yaml_entry(case) for case in cases]
        text = yaml.dump(
            entries, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False, width=9999
        )
        # A file's name would reach a shell unquoted.
        return Command(_PROGRAMS, ["--yaml", "-", "--log_function_name", "--log_datatype"], stdin=text)

    def matcher(self, cases: Sequence[Case]) -> Callable[[Section], int | None]:
        entries = [
            {key.lower(): _comparable(value) for key, value in _yaml_entry(case).items()}
            | {"function": case.params["function"]}
            for case in cases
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
        asked = _flags(cases[0].params) if len(cases) == 1 else {}
        for row in CsvTable(["us"], repeated_names=True).rows(log):
            section = section_of(row, figures)
            function = row.get("function") or asked.get("function", "")
            uncounted = _NO_FLOPS.match(function) if function else "rocblas-gb/s" in row
            if "rocblas-gflops" not in row and not uncounted:
                section.fail("the column 'rocblas-Gflops' is missing")
            for key in ("lda", "ldb", "ldc", "ldd"):
                if key in asked and key in row and row[key] != str(asked[key]):
                    section.notes.append(f"ran with {key} {row[key]}, not {asked[key]}")
            yield section


TOOL = RocblasBench()
