"""BabelStream 3.4 and later, as text or CSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from runner.fields import Declared, integer, text
from runner.model import Case
from runner.model.settings import IterationSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.numbers import decimal_mark, is_number
from runner.programs.rows import cells_of
from runner.programs.section import BANDWIDTH, Quantity, Section, check_count
from runner.programs.table import delimiters_of
from runner.programs.tool import (
    Command,
    DeviceNumber,
    Flags,
    Hardware,
    Iterations,
    Tool,
    extra_flags,
    options,
)
from runner.spec.precisions import precision_choice
from runner.spec.workload import known_tool

_FLAGS = {"elements": "--arraysize", "iterations": "--numtimes", "float": "--float", "device": "--device"}
_MODELS = {"nvidia": ("cuda",), "amd": ("hip",), "intel": ("sycl2020-usm", "sycl2020-acc", "sycl")}
_HOST_MODELS = ("omp", "tbb", "serial")
_RATE_COLUMN = re.compile(r"(?:max[_ ])?([kmgt])(i?)b(?:ytes)?(?:/s|[_ ]per[_ ]sec)", re.IGNORECASE)
_TRIAD_ONLY = re.compile(r"Bandwidth \(([KMGT])(i?)B/s\):\s+(\S+)")
# Init and Read are left out: 5.0 swaps their figures, and later versions dropped them.
_KERNELS = ("copy", "mul", "add", "triad", "dot", "nstream")
_WORD = rf"[ \"]*+(?i:function|{'|'.join(_KERNELS)})\b"
_LINES = rf"{_WORD}|Bandwidth \(|(?:[^\s,;]*+[,;\t])+?{_WORD}"


class BabelStreamSettings(ToolSettings, IterationSettings):
    pass


class BabelStreamParams(Declared):
    model: Annotated[
        str | None,
        text("The build, such as cuda for cuda-stream; by default the GPU's own.", pattern="^[\\w.-]+$"),
    ] = None
    elements: Annotated[int | None, integer("The length of each array.")] = None
    precision: Annotated[str, precision_choice("The elements' type.", "f32", "f64")] = "f64"
    iterations: Iterations = None
    device: DeviceNumber = None
    flags: Flags = None


def _scale(prefix: str, binary: str) -> float:
    return float((1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1)) / 1e9


@dataclass(frozen=True)
class _Header:
    delimiter: str | None  # None for the text table
    width: int
    kernel: int
    rate: int
    quantity: Quantity


def _cells(line: str, delimiter: str | None) -> list[str]:
    return cells_of(line, delimiter) if delimiter else line.replace(" (sec)", "").split()


def _header(line: str) -> _Header | None:
    delimiter = next(iter(delimiters_of(line)), None)
    names = [name.lower() for name in _cells(line, delimiter)]
    for index, name in enumerate(names if "function" in names else ()):
        if unit := _RATE_COLUMN.match(name):
            quantity = BANDWIDTH.times(_scale(*unit.groups()))
            return _Header(delimiter, len(names), names.index("function"), index, quantity)
    return None


class BabelStream(Tool):
    params_type = BabelStreamParams
    version_pattern = r"^Version: (\S+)"
    # Version 5.0 exits with 0 after these.
    failures = ("Validation failed", "FAILED validation", "^Error: ")

    def runs_on(self, case: Case, vendor: str) -> bool:
        return case.params.get("model") not in _HOST_MODELS

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(BabelStreamParams)
        if params.iterations == 1:
            raise ValueError("iterations must be at least 2, as the first is not counted")
        models = [params.model] if params.model else _MODELS.get(hardware.vendor, ("omp", "cuda", "hip"))
        programs = [f"{model}-stream" for model in models] + ([] if params.model else ["babelstream"])
        values = vars(params) | {"float": params.precision == "f32"}
        return Command(programs, ["--csv", *options(values, _FLAGS), *extra_flags(params.flags)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        header: _Header | None = None
        section, rates = Section(), list[tuple[Quantity, str, str]]()
        for line in log.lines(_LINES):
            if new := _header(line):
                if header:
                    yield _finished(section, rates)
                header, section, rates = new, Section(), []
            elif alone := _TRIAD_ONLY.match(line):
                rates.append((BANDWIDTH.times(_scale(alone[1], alone[2])), "triad", alone[3]))
            elif header:
                cells = _cells(line, header.delimiter)
                if not any(map(is_number, cells[1:])):
                    continue
                if len(cells) != header.width:
                    section.fail(
                        f"the row '{line.strip():.80}' has {len(cells)} cells for {header.width} columns"
                    )
                elif (kernel := cells[header.kernel].lower()) in _KERNELS:
                    rates.append((header.quantity, kernel, cells[header.rate]))
            check_count(len(rates))
        if not header and not rates:
            section.fail("the output has no row: found no header with the columns 'function' and a rate")
        yield _finished(section, rates)


def _finished(section: Section, rates: list[tuple[Quantity, str, str]]) -> Section:
    decimal = decimal_mark(rate for _, _, rate in rates)
    for quantity, kernel, rate in sorted(rates, key=lambda row: row[1] != "triad"):  # the usual headline
        section.add(quantity, rate, labels={"kernel": kernel}, decimal=decimal)
    if not rates:
        section.fail("the output has a header, but no row")
    return section


WORKLOADS = [known_tool("babelstream", BabelStream(), BabelStreamSettings)]
