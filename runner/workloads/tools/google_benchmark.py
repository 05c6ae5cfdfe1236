"""Programs built with Google Benchmark. It reads their JSON, console and CSV output."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median
from typing import Annotated, Any

from runner.errors import CaseFailed
from runner.fields import IN_EVERY_ID, Declared, integer, number, text
from runner.model import Case
from runner.programs.documents import JSON_LINE, documents
from runner.programs.log import Log
from runner.programs.numbers import NUMBER
from runner.programs.rows import cells_of
from runner.programs.section import BANDWIDTH, ITEM_RATE, TIME, Quantity, Section, check_count
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, own_program
from runner.spec.workload import known_tool

Entry = dict[str, Any]  # one row of the output, with the keys that the JSON has

_MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}
# It is the host's share of the work, which says little of a GPU's.
_CPU_TIME = Quantity("cpu_time", "us", "none", allow_zero=True)
_RATES = {"bytes_per_second": BANDWIDTH.times(1e-9), "items_per_second": ITEM_RATE}
_NOT_COUNTERS = (
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations", "real_time", "cpu_time"),
)
_AGGREGATES = ("mean", "median", "stddev", "cv")
_TIMES = re.compile(rf" ({NUMBER}) ([num]?s) ++({NUMBER}) \2 ++(\d++)")
_MESSAGE = re.compile(r"(.*?\S) ++(ERROR OCCURRED|SKIPPED): '(.*)")
_COUNTER = re.compile(r"(-?[\d.]++(?:e[-+]?\d++)?)([kKMGTPmun]?)(i?)(?:/s|s)?")
_is_json = re.compile(JSON_LINE).match


class GoogleBenchmarkParams(Declared):
    benchmark: Annotated[
        str, text("A benchmark's full name, or a pattern such as BM_Copy/*.", minLength=1), IN_EVERY_ID
    ] = "*"
    repetitions: Annotated[int | None, integer("Repetitions, of which the median is kept.")] = None
    min_seconds: Annotated[float | None, number("The least time of one repetition.", exclusiveMinimum=0)] = (
        None
    )
    flags: Flags = None


def _counter(name: str, printed: str) -> float | None:
    """Reads a console's 1.5k or 2Gi/s. Byte rates are in powers of 1,024, even where the i is left out."""
    if not (found := _COUNTER.fullmatch(printed)):
        return None
    power = "num KMGTP".index(found[2].replace("k", "K") or " ") - 3
    with suppress(ValueError):
        return float(float(found[1]) * (1024 if found[3] or name == "bytes_per_second" else 1000) ** power)
    return None


class _Tables:
    """Collects the entries of console and CSV output, and passes on the lines that may be JSON."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._counters: list[str] = []  # the console's columns, under --benchmark_counters_tabular
        self._csv: list[str] = []

    def json_lines(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if line.startswith(("name,iterations,real_time", "Benchmark  ")):
                self._csv = cells_of(line, ",") if "," in line else []
                self._counters = line.partition("Iterations")[2].replace("UserCounters...", "").split()
            elif self._csv and line.startswith('"'):
                self._add(self._csv_entry(line))
            elif "s  " in line and (times := _TIMES.search(line)):
                self._add(self._console_entry(times))
            elif "D: '" in line and (said := _MESSAGE.match(line)):
                kind = "skip_message" if said[2] == "SKIPPED" else "error_message"
                self._add({"name": said[1], kind: said[3].rstrip().removesuffix("'")})
            elif _is_json(line):
                yield line

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        check_count(len(self.entries))

    def _csv_entry(self, line: str) -> Entry:
        entry: Entry = {key: cell for key, cell in zip(self._csv, cells_of(line, ","), strict=False) if cell}
        for key in entry.keys() - {"name", "label", "error_message"}:
            with suppress(ValueError):
                entry[key] = float(entry[key])
        return entry

    def _console_entry(self, times: re.Match[str]) -> Entry:
        name, words = times.string[: times.start()].strip(), times.string[times.end() :].split()
        pairs = (
            zip(self._counters, words, strict=False)
            if self._counters
            else (w.partition("=")[::2] for w in words)
        )
        counters = {key: _counter(key, printed) for key, printed in pairs}
        keys = ("real_time", "time_unit", "cpu_time", "iterations")
        return counters | {"name": name} | dict(zip(keys, times.groups(), strict=True))


def _named(entries: Sequence[Entry]) -> Iterator[tuple[str, str, Entry]]:
    """Gives each entry with its benchmark and its aggregate. Only the JSON states them.

    Elsewhere an aggregate is a suffix, but a benchmark may be called reduce_mean too. Repetitions always give
    a deviation. A program's own aggregates follow that, and have the same count in place of iterations.
    """
    names, repeated = Counter(entry["name"] for entry in entries), ("", None)
    for entry in entries:
        name, count = entry["name"], entry.get("iterations")
        stem, _, suffix = name.rpartition("_")
        if "run_name" in entry:
            yield str(entry["run_name"]), entry.get("aggregate_name", ""), entry
        elif suffix in ("BigO", "RMS") or (
            suffix in _AGGREGATES and (names[f"{stem}_stddev"] or names[stem] > 1)
        ):
            repeated = stem, count
            yield stem, suffix, entry
        elif name.startswith(f"{repeated[0]}_") and count == repeated[1]:
            yield repeated[0], name.removeprefix(f"{repeated[0]}_"), entry
        else:
            yield name, "", entry


def _by_benchmark(entries: Sequence[Entry]) -> dict[str, dict[str, list[Entry]]]:
    """Groups entries by benchmark, and then by aggregate. Single repetitions are under the empty name."""
    found: dict[str, dict[str, list[Entry]]] = {}
    for name, aggregate, entry in _named(entries):
        if aggregate not in ("BigO", "RMS"):  # these describe a family, and are no times
            found.setdefault(name, {}).setdefault(aggregate, []).append(entry)
    return found


def _section(name: str, aggregates: dict[str, list[Entry]]) -> Section:
    section = Section({"benchmark": name})
    for entry in (entry for entries in aggregates.values() for entry in entries):
        if entry.get("error_occurred") or "error_message" in entry:
            section.quote(str(entry.get("error_message", "an error occurred")))
        elif entry.get("skipped") or "skip_message" in entry:
            section.skipped = str(entry.get("skip_message") or "the benchmark skipped itself")
    if section.problem or section.skipped:
        return section
    entries = aggregates.get("") or aggregates.get("median") or aggregates.get("mean")
    if not entries or len(units := {entry["time_unit"] for entry in entries}) > 1:
        section.fail("the output has no repetition, median or mean in one unit of time")
        return section
    scale = _MICROSECONDS[units.pop()]
    section.add(TIME.times(scale), *(entry["real_time"] for entry in entries))
    section.add(_CPU_TIME.times(scale), *(entry["cpu_time"] for entry in entries))
    for key in (key for key in entries[0] if key not in _NOT_COUNTERS):
        values = [entry.get(key) for entry in entries]
        if all(type(value) in (int, float) and math.isfinite(value or 0) for value in values):
            # Nothing says whether a user's counter should be high or low.
            counter = Quantity(key if key not in ("time", "bandwidth") else f"{key}_counter", "", "none")
            section.add(
                _RATES[key] if key in _RATES and all(values) else replace(counter, allow_zero=True), *values
            )
    if spread := {key: each for key, each in aggregates.items() if key not in ("", "cv")}:
        times = {
            key: median(float(entry["real_time"]) for entry in each) * scale for key, each in spread.items()
        }
        section.details["aggregates_us"] = {key: time for key, time in times.items() if math.isfinite(time)}
    if "label" in entries[0]:
        section.details["label"] = str(entries[0]["label"])[:200]
    return section


class GoogleBenchmark(Tool):
    params_type = GoogleBenchmarkParams
    listed = "benchmark"
    failures = (
        r"^(?:Failed to match any benchmarks|Could not compile benchmark re)",
        r"unrecognized command-line flag",
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(GoogleBenchmarkParams)
        exact = re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", params.benchmark)  # the filter is a POSIX expression
        flags = {
            "filter": None if params.benchmark == "*" else f"^{exact}$",
            "repetitions": params.repetitions,
            "min_time": params.min_seconds,
        }
        return Command(
            own_program(case),
            [
                *(f"--benchmark_{key}={value}" for key, value in flags.items() if value),
                *extra_flags(params.flags),
            ],
            results_flags=("--benchmark_out_format=json", "--benchmark_out={}"),
        )

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        tables = _Tables()
        try:
            found = documents(tables.json_lines(log.lines()), ['"benchmarks"'])
            reports = [document["benchmarks"] for document in found] or [tables.entries]
            for report in reports:
                yield from (_section(name, each) for name, each in _by_benchmark(report).items())
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise CaseFailed(f"the output is not laid out as Google Benchmark's ({error})") from error

    def listing(self) -> Command:
        return Command((), ["--benchmark_list_tests"])

    def empty_listing(self) -> Command:
        return Command((), ["--benchmark_list_tests", "--benchmark_filter=^$"])

    def read_listing(self, log: Log) -> list[str]:
        return list(dict.fromkeys(log.lines(r"\S")))


WORKLOADS = [known_tool("google-benchmark", GoogleBenchmark())]
