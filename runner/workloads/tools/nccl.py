"""nccl-tests, and rccl-tests, which prints the same table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.errors import CaseFailed
from runner.model import Case
from runner.programs.log import Log
from runner.programs.numbers import NUMBER, value_of
from runner.programs.section import BANDWIDTH, TIME, Section
from runner.programs.tool import Command, Tool, extra_flags, options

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
# NCCL_DEBUG writes these into the middle of rows.
_DEBUG = re.compile(r"(?<!\S)[^\s:]++:\d++:\d++ \[\d+\] NCCL .*")
_LINES = (
    r"#\s*+(?:size\s|Rank\s|Avg bus bandwidth|nThread|Reducing maxBytes|(?:out-of|in)-place)"
    rf"|\s*+{NUMBER}\s++(?:{NUMBER}|N/A)\s"
)
# These start a process for each GPU.
_MPI_LAUNCHER = re.compile(r"\b(?:mpirun|mpiexec|orterun|prterun|srun|jsrun|aprun|flux)\b")
# Rates have two decimals, so one below this may be printed as zero.
_SMALLEST_RATE = 0.02


class _Run:
    """The table of one start of a program."""

    def __init__(self) -> None:
        self.section, self.ranks = Section(), 0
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
        line = _DEBUG.sub("", line)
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
    vendors = ("nvidia", "amd")
    failures = (
        r"^# *(?:Out of bounds values|Avg bus bandwidth).*FAILED",
        r"Test (?:\w+ )?(?:failure|timeout)",
        r"invalid \w+ \S+, defaulting to ",  # and then measures that instead
    )

    def command(self, case: Case, vendor: str) -> Command:
        params = dict(case.params)
        params.setdefault("max_bytes", params["min_bytes"])
        if params["min_bytes"] > params["max_bytes"]:
            raise ValueError("min_bytes is more than max_bytes")
        under_mpi = _MPI_LAUNCHER.search(" ".join(case.settings.get("launcher", ())))
        if params.setdefault("gpus", 1 if under_mpi else "all") == "all":
            params["gpus"] = max(1, case.settings.get("node_gpus", 1) // params.get("threads", 1))
        if "check" in params:
            params["check"] = int(params["check"])
        program = params["collective"].removesuffix("_perf") + "_perf"
        return Command((program,), [*options(params, _FLAGS), *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        run, first_ranks = _Run(), 0
        for line in log.lines(_LINES):
            words = line.lstrip("#").split()
            if words[0] == "nThread" and run.columns:
                yield _unfinished(run)
                run = _Run()
            elif words[0] == "Rank":
                run.ranks += 1
                first_ranks += words[1:2] == ["0"]
                if cases and first_ranks > 1:
                    raise CaseFailed("each process ran by itself; under mpirun it must be built with MPI=1")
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


def _unfinished(run: _Run) -> Section:
    run.section.fail("the output ends before the average bus bandwidth")
    return run.section


TOOL = NcclTests()
