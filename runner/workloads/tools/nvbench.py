"""Programs built with NVBench. It reads their JSON and Markdown output."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, integer, number, text
from runner.model import Case
from runner.programs.documents import JSON_LINE, documents
from runner.programs.log import Log
from runner.programs.numbers import NUMBER
from runner.programs.section import BANDWIDTH, ITEM_RATE, TIME, Quantity, Section
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, options, own_program
from runner.spec.workload import known_tool

_FLAGS = {
    **{"axis": "--axis", "min_samples": "--min-samples", "min_seconds": "--min-time"},
    **{"max_noise": "--max-noise", "stopping_criterion": "--stopping-criterion"},
}
_SECONDS = TIME.times(1e6)
# By the Markdown column's name, the headline first. Each takes the figure in seconds, items/s or bytes/s.
_FIGURES = {
    "GPU Time": _SECONDS,
    "Batch GPU": replace(_SECONDS, name="batch_time"),
    "GlobalMem BW": BANDWIDTH.times(1e-9),
    "Elem/s": ITEM_RATE,
    "CPU Time": replace(_SECONDS, name="cpu_time", better="none"),
}
_COLUMN_OF_TAG = {
    **{"nv/cold/time/gpu/mean": "GPU Time", "nv/batch/time/gpu/mean": "Batch GPU"},
    **{f"nv/{kind}/time/cpu/mean": "CPU Time" for kind in ("cold", "cpu_only")},
    **{f"nv/{kind}/bw/item_rate": "Elem/s" for kind in ("cold", "cpu_only")},
    **{f"nv/{kind}/bw/global/bytes_per_second": "GlobalMem BW" for kind in ("cold", "cpu_only")},
}
# NVBench catches a benchmark's exception, records it as a skip, and exits with 0.
_is_error = re.compile(r"Unexpected error|Possible deadlock|Skipped because a previous state", re.I).match
_FIGURE = re.compile(rf"({NUMBER}) ?(?:([num]?)s|([KMGTP]?)(i?)(?:B/s)?)")
_RUN = re.compile(r"Run: ++(?:\[\d++/\d++\] )?([^\[]++)(?<= )\[(.*)\]")
_MARKDOWN = r"Run: |Fail: |Skip: |\| |##+ |# Benchmark Results"
_is_markdown = re.compile(_MARKDOWN).match


class NvbenchParams(Declared):
    benchmark: Annotated[
        str, text("A benchmark's name, or a pattern such as copy_*.", minLength=1), IN_EVERY_ID
    ] = "*"
    axis: Annotated[str | None, text("Replaces an axis, as in Elements[pow2]=[20,24].")] = None
    min_samples: Annotated[int | None, integer("The least number of timed launches.")] = None
    min_seconds: Annotated[float | None, number("The least time to sample each state.", minimum=0)] = None
    max_noise: Annotated[float | None, number("The noise to stop at, in percent.", minimum=0)] = None
    stopping_criterion: Annotated[str | None, text("stdrel or entropy.")] = None
    flags: Flags = None


def _add_state(section: Section, figures: Mapping[str, object], labels: Mapping[str, str]) -> None:
    if not figures.keys() & {"GPU Time", "Batch GPU", "CPU Time"}:
        section.fail(f"the state {' '.join(map('='.join, labels.items()))} has no time")
    for column, quantity in _FIGURES.items():
        if column in figures:
            on_host = column == "CPU Time" and "GPU Time" not in figures
            section.add(_SECONDS if on_host else quantity, figures[column], labels=labels)


def _skip_state(section: Section, state: str, reason: str) -> None:
    if _is_error(reason):
        section.quote(None if section.quotes_program else f"{reason} [{state}]")
    else:
        section.skipped = section.skipped or f"{reason:.200} [{state}]"


def _json_benchmark(benchmark: dict[str, Any]) -> Section:
    section, states = Section({"benchmark": str(benchmark["name"])}), benchmark["states"] or ()
    several = len({state.get("device") for state in states}) > 1
    for state in states:
        if state["is_skipped"]:
            _skip_state(section, state["name"], state["skip_reason"])
            continue
        labels = {"device": str(state["device"])} if several else {}
        labels |= {str(axis["name"]): str(axis["value"]) for axis in state["axis_values"] or ()}
        data = {
            each["tag"]: datum
            for each in state["summaries"] or ()
            for datum in each.get("data", ())
            if datum["name"] == "value"
        }
        _add_state(
            section, {_COLUMN_OF_TAG[tag]: data[tag]["value"] for tag in data.keys() & _COLUMN_OF_TAG}, labels
        )
        for tag, datum in data.items():
            if not tag.startswith("nv/") and datum["type"] != "string":  # the benchmark's own summaries
                section.add(Quantity(tag, "", "none", allow_zero=True), datum["value"], labels=labels)
    return section


def _in_base_unit(cell: str) -> object:
    """Reads 1.5 ms, 63.9G or 476.4 GiB/s. Other text is returned as it is, and will fail as no number."""
    if not (found := _FIGURE.fullmatch(cell)) or "," in cell:
        return cell
    power = "num KMGTP".index(found[2] or found[3] or " ") - 3
    try:
        return float(found[1]) * (1024 if found[4] else 1000) ** power
    except ValueError:
        return cell


class _Markdown:
    """Collects the benchmarks of Markdown output, and passes on the lines that may be JSON."""

    def __init__(self) -> None:
        self._sections: list[Section] = []
        self._open: dict[str, Section] = {}  # the benchmarks of the present run
        self._name = self._state = self._device = ""
        self._columns: list[str] = []
        self._in_results = False

    def json_lines(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if _is_markdown(line):
                self._take(line.rstrip())
            else:
                yield line

    def _section(self) -> Section:
        if self._name not in self._open:
            self._sections.append(self._open.setdefault(self._name, Section({"benchmark": self._name})))
        return self._open[self._name]

    def _take(self, line: str) -> None:
        if run := _RUN.match(line):
            if self._in_results:
                self._open, self._in_results = {}, False
            self._name, self._state = run[1].strip(), run[2]
            self._section()
        elif line.startswith(("Fail: ", "Skip: ")) and self._name:
            reason = line[6:].strip()
            _skip_state(self._section(), self._state, reason)
            if line.startswith("Fail"):
                self._section().fail(f"the program said: {reason}")
        elif line.startswith("# Benchmark Results"):
            self._open, self._in_results = {} if self._in_results else self._open, True
        elif line.startswith("## "):
            self._name, self._device, self._columns = line[3:], "", []
        elif device := re.match(r"### \[(\d+)\]", line):
            self._device, self._columns = device[1], []
        elif line.startswith("| "):
            self._take_row([cell.strip() for cell in line.strip("|").split("|")])

    def _take_row(self, cells: list[str]) -> None:
        if "Samples" in cells:
            self._columns = cells
        elif self._columns and len(cells) != len(self._columns):
            self._section().fail(f"a row has {len(cells)} cells for {len(self._columns)} columns")
        elif self._columns:
            row = dict(zip(self._columns, cells, strict=True))
            labels = {"device": self._device} if self._device not in ("", "0") else {}
            labels |= {
                key: row[key].rpartition(" = ")[2] for key in self._columns[: self._columns.index("Samples")]
            }
            _add_state(
                self._section(), {key: _in_base_unit(row[key]) for key in _FIGURES if row.get(key)}, labels
            )

    def sections(self) -> Iterator[Section]:
        for section in self._sections:
            if not section.metrics and not section.skipped:
                section.fail("the benchmark started, but has no table of results")
            yield section


class Nvbench(Tool):
    params_type = NvbenchParams
    vendors = ("nvidia",)
    listed = "benchmark"
    failures = (r"^NVBench encountered an",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(NvbenchParams)
        chosen = ["--benchmark", params.benchmark] if params.benchmark != "*" else []
        arguments = [*chosen, *options(vars(params), _FLAGS), *extra_flags(params.flags)]
        return Command(own_program(case), arguments, results_flags=("--json", "{}"))

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        markdown, has_json = _Markdown(), False
        try:
            for document in documents(
                markdown.json_lines(log.lines(f"{_MARKDOWN}|{JSON_LINE}")), ['"benchmarks"']
            ):
                has_json = True
                yield from map(_json_benchmark, document["benchmarks"] or ())
        except (AttributeError, KeyError, TypeError) as error:
            raise CaseFailed(f"the JSON is not laid out as NVBench's ({error})") from error
        if not has_json:
            yield from markdown.sections()

    def listing(self) -> Command:
        return Command((), ["--list"])

    def read_listing(self, log: Log) -> list[str]:
        found = (re.match(r"## \[\d+\] `(.+)` \(\d+ configurations?\)", line) for line in log.lines("## "))
        return list(dict.fromkeys(each[1] for each in found if each))


WORKLOADS = [known_tool("nvbench", Nvbench())]
