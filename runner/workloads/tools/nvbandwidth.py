"""nvbandwidth 0.5 to 0.11, as text or JSON."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, flag, integer, text
from runner.model import Case
from runner.programs.documents import JSON_LINE, documents
from runner.programs.log import Log
from runner.programs.numbers import NUMBER, value_of
from runner.programs.section import BANDWIDTH, LATENCY, Section, check_count
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, options
from runner.spec.workload import known_tool

_FLAGS = {
    "buffer_mib": "--bufferSize",
    "samples": "--testSamples",
    "loop_count": "--loopCount",
    "use_mean": "--useMean",
    "skip_verification": "--skipVerification",
    "disable_affinity": "--disableAffinity",
    "huge_pages": "--useHugePages",
    "target_pairs": "--targetNumPairs",
    "verbose": "--verbose",
    "json": "--json",
}
_OPENING = re.compile(r"(Running) (\w+)\.\s*$|(Waived|Waiving|ERROR)(?: (\w+))?(?::|\.\s*$)\s*(.*)")
_SUM = re.compile(r"(?:SUM|&&&& PERF) (\w+) (\S+)")
# Bisect's rows are labelled 0->4, with both numbers padded from eleven ranks on.
_MATRIX_LINE = rf"\d++(?:-> *+\d++)?(?:\s*+$|\s++(?:{NUMBER}|N/A))"
_WORDS = "Running|Waiv|ERROR|SUM|&&&& PERF|COEFFICIENT_OF_VARIATION|nvbandwidth Version"
_DIRECTION = re.compile(r"_(?:read[12]|write[12]|total)$")
_NOT_FOUND = re.compile(r"Testcase (\S+) not found")
_WAIVED = "nvbandwidth waived it, as this machine lacks what it needs"

Matrix = list[tuple[str, dict[str, Any]]]  # each row's label, and its cells by column


class NvbandwidthParams(Declared):
    # Not by index, which shifts from one version to the next.
    testcase: Annotated[
        str,
        text("A test's name, or a pattern such as host_to_*.", pattern="^[A-Za-z*?][\\w*?]*$"),
        IN_EVERY_ID,
    ] = "*"
    buffer_mib: Annotated[
        int | None, integer("The buffer's size in MiB (the program's default: 512 since 0.7).", maximum=2**20)
    ] = None
    samples: Annotated[int | None, integer("Samples of each cell.")] = None
    loop_count: Annotated[int | None, integer("Copies in each sample.")] = None
    use_mean: Annotated[bool, flag("Keep the samples' mean, not their median.")] = False
    skip_verification: Annotated[bool, flag("Do not check what was copied.")] = False
    disable_affinity: Annotated[bool, flag("Do not bind the thread near each GPU.")] = False
    numa_node: Annotated[
        int | None, integer("Bind the thread and its memory to this node, through numactl.", 0)
    ] = None
    huge_pages: Annotated[bool, flag("Put host buffers on huge pages (0.9 and later).")] = False
    target_pairs: Annotated[
        int | None, integer("Sample this many pairs in multi-node tests (0.9 and later).")
    ] = None
    pair: Annotated[
        str | None, text("Two GPUs' UUIDs, to measure only between them (0.11).", pattern="^\\S+ +\\S+$")
    ] = None
    verbose: Annotated[bool, flag("Log every sample.")] = False
    json: Annotated[bool, flag("Have it print JSON, which has more digits but nothing until the end.")] = (
        False
    )
    flags: Flags = None


def _add_matrix(section: Section, matrix: Matrix, total: object, direction: str) -> None:
    quantity = LATENCY.times(1e-3) if "latency" in section.params["testcase"] else BANDWIDTH
    labels = {"direction": direction} if direction else {}
    before = len(section.metrics)
    section.add(replace(quantity, name="sum"), total, labels=labels)
    if direction == "total":  # the headline
        section.metrics[:] = section.metrics[before:] + section.metrics[:before]
    for row, cells in matrix:
        for column, cell in cells.items():
            if cell != "N/A":
                section.add(quantity, cell, labels={**labels, "row": row, "column": column})


class _Matrix:
    """The lines of the matrix that is being printed."""

    def __init__(self) -> None:
        self._lines: list[list[str]] = []
        self._cells = 0

    def take(self, line: str) -> None:
        cells = re.sub("-> +", "->", line).split()
        if all(map(str.isdecimal, cells)):  # the columns' numbers; figures have decimals
            self._lines, self._cells = [], 0
        self._lines.append(cells)
        self._cells += len(cells) - 1
        check_count(self._cells)

    def rows(self) -> Matrix:
        """Returns no row if any does not fit the columns."""
        columns, *rows = self._lines or [[]]
        if any(len(row) != len(columns) + 1 for row in rows):
            return []
        return [(row[0], dict(zip(columns, row[1:], strict=True))) for row in rows]


class _TextTest:
    def __init__(self, name: str) -> None:
        self.name, self.section = name, Section({"testcase": name})
        self.is_whole = False

    def add(self, matrix: Matrix, key: str, total: str) -> None:
        direction = key.removeprefix(self.name).strip("_")
        self.is_whole = direction not in ("read1", "read2", "write1", "write2")
        if matrix:
            _add_matrix(self.section, matrix, re.sub(r"(GB/s|ns)$", "", total), direction)
        else:
            self.section.fail("a matrix has no row, or a row that does not fit its columns")

    def note_variation(self, line: str) -> None:
        _, key, value = [*line.split(), "", ""][:3]
        if key.startswith(self.name):
            self.section.details.setdefault("coefficient_of_variation", {})[key] = value

    def finish(self) -> Section:
        if not self.is_whole:
            self.section.fail("the test started, but did not finish")
        return self.section


def _read_text(lines: Iterable[str], expected: list[str]) -> Iterator[Section]:
    test: _TextTest | None = None
    matrix, position = _Matrix(), 0
    for line in lines:
        if opening := _OPENING.match(line):
            unknown = _NOT_FOUND.search(line)
            name = opening[2] or opening[4] or (unknown and unknown[1])
            if opening[3] == "ERROR" and not name:
                raise CaseFailed(f"the program said: {line.strip():.300}")
            if test:
                yield test.finish()
            # Up to 0.8 a waiver does not name its test, but tests run in the order asked.
            name = name or (expected[0] if expected else None)
            expected = [each for each in expected if each != name]
            test, matrix, position = _TextTest(opening[2]) if opening[1] else None, _Matrix(), position + 1
            if not test:
                yield _not_run({"testcase": name} if name else {"position": position}, opening)
        elif total := _SUM.match(line):
            if not test or test.is_whole:  # an excerpt may lack the line that begins a test
                yield from [test.finish()] if test else []
                test = _TextTest(_DIRECTION.sub("", total[1]))
            test.add(matrix.rows(), total[1], total[2])
            matrix = _Matrix()
        elif test and line.startswith("COEFFICIENT"):
            test.note_variation(line)
        elif line[0].isdigit():
            matrix.take(line)
    if test:
        yield test.finish()
    if test and test.is_whole and matrix.rows():
        raise CaseFailed("the output ends in a matrix, before its sum")


def _not_run(params: dict[str, Any], opening: re.Match[str]) -> Section:
    if opening[3] == "ERROR":
        return Section(params, problem=f"the program said: {opening.string.strip():.300}")
    return Section(params, skipped=f"waived: {opening[5].strip()}" if opening[5] else _WAIVED)


def _json_test(test: dict[str, Any]) -> Section:
    name, status = str(test["name"]), test["status"]
    section = Section({"testcase": name})
    if status == "Waived":
        section.skipped = f"waived: {test['waiver_reason']}" if test.get("waiver_reason") else _WAIVED
    elif status != "Passed":
        section.fail(f"its status is {status}" + (f": {test['error']}" if "error" in test else ""))
    else:
        rows = test["bandwidth_matrix"]
        # Both directions and their total are stacked, under the total's title and sum.
        stacked = "Total bandwidth" in test.get("bandwidth_description", "") and len(rows) % 3 == 0
        way = "write" if "write" in name else "read"
        directions = (f"{way}1", f"{way}2", "total") if stacked else ("",)
        height = len(rows) // len(directions)
        for index, direction in enumerate(directions):
            own = rows[index * height : (index + 1) * height]
            matrix = [(str(y), {str(x): cell for x, cell in enumerate(row)}) for y, row in enumerate(own)]
            total = test["sum"]
            if direction not in ("", "total"):
                total = round(sum(value_of(cell) for row in own for cell in row if cell != "N/A"), 6)
            _add_matrix(section, matrix, total, direction)
    return section


def _json_version(root: dict[str, Any]) -> dict[str, str]:
    """Returns the version as a detail. From 0.10 on it comes in three parts."""
    parts = [str(root[key]) for key in ("Version Major", "Version Minor", "Version Patch") if key in root]
    version = root.get("version") or ".".join(parts)
    return {"version": str(version)} if version else {}


def _read_json(lines: Iterable[str]) -> Iterator[Section]:
    for document in documents(filter(re.compile(JSON_LINE).match, lines), ["nvbandwidth"]):
        try:
            root = document["nvbandwidth"]
            for section in map(_json_test, root.get("testcases", ())):
                section.details |= _json_version(root)
                yield section
            if "error" in root:
                raise CaseFailed(f"the program said: {root['error']!s:.300}")
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise CaseFailed(f"the JSON is not laid out as nvbandwidth's ({error})") from error


class Nvbandwidth(Tool):
    params_type = NvbandwidthParams
    vendors = ("nvidia",)
    listed = "testcase"
    failures = (r"^(?:Error[: ]|\[(?:CUDA|cuda)\w*\]|NVML_ERROR|ASSERT in expression|Invalid value when)",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        return self.batch([case], hardware)

    def batch_key(self, case: Case) -> object:
        return replace(case.params_as(NvbandwidthParams), testcase="")

    def batch(self, cases: Sequence[Case], hardware: Hardware) -> Command:
        params, names = cases[0].params_as(NvbandwidthParams), [case.params["testcase"] for case in cases]
        if params.json and any(name.startswith("multinode") for name in names):
            raise ValueError("nvbandwidth's JSON holds wrong values for multi-node tests; leave json off")
        launcher = []
        if params.numa_node is not None:
            launcher = ["numactl", f"--cpunodebind={params.numa_node}", f"--membind={params.numa_node}"]
            params = replace(params, disable_affinity=True)  # or it would move itself back beside each GPU
        pair = ["--pair", *params.pair.split()] if params.pair else []
        tests = ["--testcase", *names]
        if names[0].endswith("*"):  # only in a plan that was made without the program
            tests = ["--testcasePrefixes", names[0][:-1]] if names[0][:-1] else []
        arguments = [*options(vars(params), _FLAGS), *pair, *extra_flags(params.flags), *tests]
        return Command(("nvbandwidth",), arguments, launcher=launcher)

    def matcher(self, cases: Sequence[Case]) -> Callable[[Section], int | None]:
        positions = {case.params["testcase"]: position for position, case in enumerate(cases)}
        return lambda section: positions.get(section.params.get("testcase"))

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        names = [case.params["testcase"] for case in cases]
        lines = log.lines(rf"{_WORDS}|{_MATRIX_LINE}|[\"{{}}\[\]]")
        details = {}
        for line in lines:
            if line.startswith("nvbandwidth Version"):
                details["version"] = line.partition(":")[2].strip()
            elif re.match(r'\s*\{\s*("nvbandwidth"|$)', line):
                sections = _read_json(chain([line], lines))
                break
            elif _OPENING.match(line) or re.match(_MATRIX_LINE, line):
                text = filter(re.compile(rf"(?!nvb)(?:{_WORDS})|{_MATRIX_LINE}").match, chain([line], lines))
                sections = _read_text(text, names)
                break
        else:
            return
        for section in sections:
            section.details |= details
            if not names or section.params.get("testcase") in names:
                yield section

    def listing(self) -> Command:
        return Command(("nvbandwidth",), ["--list"])

    def read_listing(self, log: Log) -> list[str]:
        return [line.split()[1].rstrip(":") for line in log.lines(r"\d+, \w+:\s*$")]


WORKLOADS = [known_tool("nvbandwidth", Nvbandwidth(), scope="node")]
