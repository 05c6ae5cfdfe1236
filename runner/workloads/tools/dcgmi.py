"""DCGM's `dcgmi diag`, as a table or as JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, text
from runner.model import Case
from runner.programs.documents import JSON_LINE, documents
from runner.programs.log import Log
from runner.programs.section import CHECKS_PASSED, Section, check_count
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, options
from runner.spec.workload import known_tool

_FLAGS = {"run": "--run", "parameters": "--parameters"}
_CATEGORY = re.compile(r"[|+]-----  (\w[\w ]*?)  -")
_STATUS = re.compile(r"(?:(\w+): )?(Pass|Fail|Warn|Skip|Not Run)\b")


class DcgmiParams(Declared):
    run: Annotated[
        str, text("A level from 1 to 4, or the names of tests, with commas between."), IN_EVERY_ID
    ] = "1"
    parameters: Annotated[str | None, text("The tests' settings, as in diagnostic.test_duration=60.")] = None
    flags: Flags = None


@dataclass
class _Test:
    name: str
    category: str
    results: list[tuple[str, str]] = field(default_factory=list)  # a status in four letters, and its GPUs
    warnings: list[str] = field(default_factory=list)

    def has(self, *statuses: str) -> bool:
        return any(status in statuses for status, _ in self.results)


def _json_tests(document: Any) -> Iterator[_Test]:
    root = document.get("DCGM Diagnostic") or document.get("DCGM GPU Diagnostic") or document
    if error := root.get("runtime_error"):
        raise CaseFailed(f"the program said: {error!s:.300}")
    for iteration in root.get("iterations", ()):
        yield from _json_tests(iteration)
    for category in filter(None, root.get("test_categories", ())):
        for entry in filter(None, category["tests"]):
            test = _Test(str(entry["name"]), str(category["category"]))
            for result in filter(None, [*entry.get("results", ()), entry.get("test_summary")]):
                gpu = next(
                    (f"GPU {result[key]}" for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), ""
                )
                test.results.append((result["status"].lower()[:4], gpu))
                said = result.get("warnings") or []
                said = said if isinstance(said, list) else [said]
                test.warnings += [str(each["warning"] if isinstance(each, dict) else each) for each in said]
            yield test


class _Table:
    """Collects the tests of the table, and passes on the lines that may be JSON."""

    def __init__(self) -> None:
        self.tests: list[_Test] = []
        self.is_closed = True
        self._category = self._row = ""

    def json_lines(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if category := _CATEGORY.match(line):
                self._category, self.is_closed = category[1], False
            elif line.startswith("+-"):
                self.is_closed = True
            elif not line.startswith("|"):
                yield line
            elif not self.is_closed:
                name, _, cell = line[1:].partition("|")
                self._take(name.strip(), cell.strip("| "))

    def _take(self, name: str, cell: str) -> None:
        self._row, status = name or self._row, _STATUS.match(cell)
        if self._row.startswith(("Warning", "Error")) and self.tests:
            warnings = self.tests[-1].warnings
            if name or not warnings:
                warnings.append(cell)
            else:  # the table wraps long text, even in the middle of a word
                warnings[-1] = f"{warnings[-1]} {cell}"[:300]
        elif status and not re.match(r"Info\b", self._row):
            if name or not self.tests:
                self.tests.append(_Test(name, self._category))
                check_count(len(self.tests))
            self.tests[-1].results.append((status[2].lower()[:4], status[1] or cell.partition(" - ")[2]))


def _section(tests: Sequence[_Test]) -> Section:
    section, failures = Section(), []
    for test in tests:
        said = f": {test.warnings[0]:.300}" if test.warnings else ""
        if test.has("fail", "warn"):
            gpus = ", ".join(gpu for status, gpu in test.results if gpu and status in ("fail", "warn"))
            failures.append(f"{test.name} failed{f' ({gpus})' if gpus else ''}{said}")
        elif test.has("skip") or said:
            section.notes.append(f"{test.name}{' was skipped' * test.has('skip')}{said}")
    passed = [test for test in tests if test.has("pass") and not test.has("fail", "warn")]
    # The deployment tests look only at the software. DCGM skips the others on GPUs that it does not know.
    load = [test for test in tests if test.category != "Deployment"]
    if failures:
        section.fail("; ".join(failures))
    elif not any(test.has("pass") for test in load or tests):
        section.fail("DCGM skipped its tests, so the GPUs were not checked")
    section.add(CHECKS_PASSED, len(passed))
    return section


class DcgmiDiag(Tool):
    params_type = DcgmiParams
    vendors = ("nvidia",)
    failures = (r"^Error: ",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(DcgmiParams)
        return Command(
            ("dcgmi",), ["diag", *options(vars(params), _FLAGS), "--json", *extra_flags(params.flags)]
        )

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        table = _Table()
        lines = table.json_lines(log.lines(rf"\||\+-|{JSON_LINE}"))
        try:
            tests = [
                test for each in documents(lines, ['"DCGM ', '"runtime_error"']) for test in _json_tests(each)
            ]
        except (AttributeError, KeyError, RecursionError, TypeError) as error:
            raise CaseFailed(f"the JSON is not laid out as DCGM's ({error})") from error
        if tests := tests or table.tests:
            section = _section(tests)
            if not table.is_closed:
                section.fail("the table is cut short")
            yield section


WORKLOADS = [known_tool("dcgmi-diag", DcgmiDiag(), scope="node")]
