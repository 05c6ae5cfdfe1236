"""clpeak 1 and 2."""

import re
from collections.abc import Iterator, Sequence

from runner.model import Case
from runner.tools.log import Log
from runner.tools.numbers import NUMBER
from runner.tools.section import BANDWIDTH, GFLOPS, GIOPS, LATENCY, Quantity, Section
from runner.tools.tool import Command, Tool, extra_flags, options

# Our name for each test, and the flag that selects it in versions 1 and 2.
_TESTS = {
    "global_bandwidth": ("--global-bandwidth", "--global-memory-bandwidth"),
    "compute_hp": ("--compute-hp", "--half-precision-compute"),
    "compute_sp": ("--compute-sp", "--single-precision-compute"),
    "compute_dp": ("--compute-dp", "--double-precision-compute"),
    "compute_integer": ("--compute-integer", "--integer-compute"),
    "compute_intfast": ("--compute-intfast", "--integer-compute-fast"),
    "transfer_bandwidth": ("--transfer-bandwidth", "--transfer-bandwidth"),
    "kernel_latency": ("--kernel-latency", "--kernel-launch-latency"),
}
_FLAGS = (
    {"platform": "--platform", "device": "--device", "event_timer": "--use-event-timer"},
    {"platform": "--cl-platform", "device": "--cl-device", "event_timer": "--use-event-timer"},
)
_UNITS = {
    **{"gbps": BANDWIDTH, "gb/s": BANDWIDTH, "gflops": GFLOPS, "tflops": GFLOPS.times(1000)},
    **{"giops": GIOPS, "gops": GIOPS, "tops": GIOPS.times(1000), "us": LATENCY, "ns": LATENCY.times(1e-3)},
}
_PLACE = re.compile(r"\s*(Backend|Platform|Device)(?: \d+)?: (.*)")
_HEADING = re.compile(r"\s+([A-Za-z][^\n]*) \((GBPS|GB/s|[GT][A-Z/]*S|us|ns|US|NS)\)\s*$")
_ROW = re.compile(rf"\s+(\S[^:]*?)\s*: +({NUMBER})( us)?\s*$")
_UNSUPPORTED = re.compile(r"\s+No .* support! Skipped")
_LINES = r"\s*(?:Backend|Platform|Device)(?: \d+)?: | {2,}+\S"


class Clpeak(Tool):
    failures = (r"^(?:no platforms found| *Tests skipped|.{0,50}?\bcl[A-Z]\w+ \(-\d+\))",)

    def command(self, case: Case, vendor: str) -> Command:
        params, version = case.params, case.params["version"] - 1
        test = [_TESTS[params["test"]][version]] if params["test"] != "all" else []
        return Command(("clpeak",), [*test, *options(params, _FLAGS[version]), *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section: Section | None = None
        platform, devices = "", 0
        heading: tuple[str, Quantity] | None = None
        for line in log.lines(_LINES):
            if place := _PLACE.match(line):
                if section:
                    yield _finished(section)
                section = heading = None
                if place[1] == "Device":
                    section = Section({"platform": platform, "device": f"{devices}: {place[2].strip()}"})
                    devices += 1
                else:
                    platform = place[2].strip()
            elif not section:
                continue
            elif found := _HEADING.match(line):
                heading = found[1], _UNITS.get(found[2].lower()) or Quantity("rate", found[2], "higher")
            elif _UNSUPPORTED.match(line):
                section.skipped = line.strip()
            elif (row := _ROW.match(line)) and (group := (row[1], LATENCY) if row[3] else heading):
                labels = {"device": section.params["device"], "test": group[0]}
                section.add(group[1], row[2], labels=labels | ({} if row[3] else {"variant": row[1]}))
        if section:
            yield _finished(section)


def _finished(section: Section) -> Section:
    if not section.metrics and not section.skipped:
        section.fail(f"device {section.params['device']} printed no result")
    return section


TOOL = Clpeak()
