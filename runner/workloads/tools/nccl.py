"""nccl-tests, and rccl-tests, which prints the same table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, choice, flag, integer, text
from runner.model import Case
from runner.model.settings import CountSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.numbers import NUMBER, value_of
from runner.programs.section import BANDWIDTH, TIME, Section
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
from runner.spec.workload import known_tool

_FLAGS = {
    "min_bytes": "--minbytes",
    "max_bytes": "--maxbytes",
    "step_factor": "--stepfactor",
    "gpus": "--ngpus",
    "threads": "--nthreads",
    "op": "--op",
    "datatype": "--datatype",
    "iterations": "--iters",
    "cold_iterations": "--warmup_iters",
    "check": "--check",
}
_ROW_START = re.compile(r"\s*(\d{1,20})\s+\d+\s+([a-z]\w*)(?:\s+([a-z]\w*))?")
# NCCL_DEBUG writes its lines into the middle of rows, often with no space before the host's name.
_DEBUG = re.compile(
    r"(?:\[[\d :.-]++\] )?(?<![\w./-])([\w./-]++):\d++:\d++ \[\d+\] (?:\S++ ){0,2}?[NR]CCL .*"
)
_LAST_CELL = re.compile(r"(?:N/A|0|-1|\d++\.\d++)(?=[A-Za-z])")
# A log that was pasted as Markdown has lost its # signs.
_LINES = (
    r"#?\s*+(?:size\s++count\s|Rank\s++\d|Avg bus bandwidth|nThread |Reducing maxBytes|(?:out-of|in)-place"
    rf"|Collective test starting)|{NUMBER}\s++(?:{NUMBER}|N/A)\s"
)
# These start a process for each GPU.
_MPI_LAUNCHER = re.compile(r"\b(?:mpirun|mpiexec|orterun|prterun|srun|jsrun|aprun|flux)\b")
# Rates have two decimals, so one below this may be printed as zero.
_SMALLEST_RATE = 0.02


class NcclSettings(ToolSettings, CountSettings):
    pass


class NcclParams(Declared):
    collective: Annotated[
        str, text("The test, such as all_reduce or alltoall.", pattern="^[a-z0-9_]+$"), IN_EVERY_ID
    ] = "all_reduce"
    datatype: Annotated[str, text("The elements' type, such as float, half or int8.")] = "float"
    op: Annotated[str, choice("The reduction.", "sum", "prod", "min", "max", "avg", "mulsum", "all")] = "sum"
    min_bytes: Annotated[int, integer("The first message size.")] = 2**30
    max_bytes: Annotated[int | None, integer("The last message size; by default the first.")] = None
    step_factor: Annotated[int, integer("Multiplies the size from one row to the next.", 2)] = 2
    gpus: Annotated[
        int | str | None,
        {"description": "GPUs for each thread, or all.", "anyOf": [integer(""), {"enum": ["all"]}]},
    ] = None
    threads: Annotated[int | None, integer("Threads in each process.")] = None
    check: Annotated[bool | None, flag("Verify the results, as the program does unless told.")] = None
    iterations: Iterations = None
    cold_iterations: ColdIterations = None
    flags: Flags = None


class _Run:
    """The table of one start of a program."""

    def __init__(self) -> None:
        self.section, self.ranks = Section(), 0
        self.hosts: set[str] = set()
        self.columns: list[str] = []
        self.placements = ["out-of-place", "in-place"]
        self._has_root = False
        self._size, self._labels = 0, dict[str, str]()
        self._cells: list[str] | None = None

    def header(self, names: list[str]) -> None:
        first = next((index for index, name in enumerate(names) if name.endswith("time")), 0)
        # Later columns, such as a timestamp or the algorithm, can be blank or hold spaces.
        ends = [index + 1 for index, name in enumerate(names) if name in ("busbw", "#wrong", "error")]
        self.columns = names[first : max(ends, default=len(names))]
        self._has_root = "root" in names
        for name in ("algbw", "busbw"):
            if name not in self.columns:
                self.section.fail(f"the column '{name}' is missing")

    def row(self, line: str) -> None:
        line = _DEBUG.sub(self._cell_before_host, line)
        if start := _ROW_START.match(line):
            self.check_no_open_row()
            self._size = int(start[1])
            self._labels = {"size_bytes": start[1], "type": start[2]} | ({"op": start[3]} if start[3] else {})
            self._cells = line[start.end() :].split()[self._has_root :]
        elif self._cells is not None:
            self._cells += line.split()
        if self._cells is not None and len(self._cells) >= len(self.columns):
            self._add(self._cells)
            self._cells = None

    def _cell_before_host(self, debug: re.Match[str]) -> str:
        """Returns the row's cell that a debug line's host name is joined to, if any."""
        word = debug[1]
        if hosts := [host for host in self.hosts if word.endswith(host)]:
            return word.removesuffix(max(hosts, key=len))
        return cell[0] if (cell := _LAST_CELL.match(word)) else ""

    def check_no_open_row(self) -> None:
        if self._cells is not None:
            self.section.fail(f"the row for {self._size} bytes is cut short")

    def _add(self, cells: list[str]) -> None:
        placements, slow = iter(self.placements), False
        labels = self._labels
        for name, cell in zip(self.columns, cells, strict=False):
            if name.endswith("time"):
                labels = self._labels | {"placement": next(placements, "other")}
                before = len(self.section.metrics)
                self.section.add(replace(TIME, allow_zero=not self._size), cell, labels=labels)
                timed = len(self.section.metrics) > before
                slow = timed and self._size <= _SMALLEST_RATE * 1000 * value_of(cell) * max(1, self.ranks)
            elif name in ("algbw", "busbw"):
                alone = name == "busbw" and self.ranks == 1  # one GPU uses no bus
                self.section.add(replace(BANDWIDTH, name=name, allow_zero=slow or alone), cell, labels=labels)
            elif name == "#wrong" and cell not in ("0", "N/A"):
                self.section.fail(f"{cell:.20} elements are wrong at {self._size} bytes")

    def finish(self, average: str) -> Section:
        self.check_no_open_row()
        section, rows = self.section, self.section.metrics
        if not rows:
            section.fail("the output has no row")
            return section
        idle = not any(metric.value for metric in rows if metric.name == "busbw")
        section.metrics = []
        section.add(replace(BANDWIDTH, name="average_busbw", allow_zero=idle), average)
        if idle:  # a zero is no headline
            headline = [metric for metric in rows if metric.name == "algbw"][-2:][:1]
            section.metrics[:0] = headline
            rows = [metric for metric in rows if metric not in headline]
        section.metrics += rows
        section.details["ranks"] = self.ranks
        return section


class NcclTests(Tool):
    params_type = NcclParams
    vendors = ("nvidia", "amd")
    version_pattern = r"[NR]CCL version +:? *(\S+)"
    failures = (
        r"^#? *(?:Out of bounds values|Avg bus bandwidth).*FAILED",
        r"Test (?:\w+ )?(?:failure|timeout)",
        r"invalid \w+ \S+, defaulting to ",  # and then measures that instead
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(NcclParams)
        max_bytes = params.max_bytes or params.min_bytes
        if params.min_bytes > max_bytes:
            raise ValueError("min_bytes is more than max_bytes")
        under_mpi = _MPI_LAUNCHER.search(" ".join(case.settings_as(ToolSettings).launcher))
        gpus = params.gpus or (1 if under_mpi else "all")
        values = vars(params) | {
            "max_bytes": max_bytes,
            "gpus": max(1, hardware.gpus // (params.threads or 1)) if gpus == "all" else gpus,
            "check": None if params.check is None else int(params.check),
        }
        program = params.collective.removesuffix("_perf") + "_perf"
        return Command((program,), [*options(values, _FLAGS), *extra_flags(params.flags)])

    def is_from_rocm(self, case: Case) -> bool:
        return case.workload == "rccl-tests"

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        run, first_ranks = _Run(), 0
        for line in log.lines(_LINES):
            words = line.lstrip("#").split()
            if words[0] in ("Collective", "nThread"):
                if run.columns:
                    yield _unfinished(run)
                    run = _Run()
                if words[0] == "Collective":
                    run.section.params["collective"] = _collective(words[-1])
            elif words[0] == "Rank":
                run.ranks += 1
                run.hosts.update(host for word, host in pairwise(words) if word == "on")
                first_ranks += words[1:2] == ["0"]
                if cases and first_ranks > 1:
                    raise CaseFailed("each process ran by itself; under mpirun it must be built with MPI=1")
            elif words[0] == "Reducing" and cases:  # the average would then be that of other sizes
                run.section.fail(f"max_bytes does not fit; the program said: {' '.join(words):.100}")
            elif words[0] == "Reducing":
                run.section.notes.append(" ".join(words)[:100])
            elif words[0].endswith("-place"):
                run.placements = [word for word in words if word.endswith("-place")]
            elif words[0] == "size":
                run.header(words)
            elif words[0] == "Avg":
                yield run.finish("".join(line.partition(":")[2].split()[:1]))
                run = _Run()
            elif run.columns:
                run.row(line)
        if run.columns:
            yield _unfinished(run)


def _collective(program: str) -> str:
    """Returns all_reduce for all_reduce_perf, with or without a folder and a suffix such as _mpi."""
    return program.rpartition("/")[2].partition("_perf")[0]


def _unfinished(run: _Run) -> Section:
    run.section.fail("the output ends before the average bus bandwidth")
    return run.section


WORKLOADS = [
    known_tool(name, NcclTests(), NcclSettings, scope="node") for name in ("nccl-tests", "rccl-tests")
]
