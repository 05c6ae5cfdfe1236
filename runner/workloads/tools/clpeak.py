"""clpeak 1 and 2."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from runner.fields import choice, flag, integer
from runner.model import Case, Metric
from runner.programs.log import Log
from runner.programs.numbers import NUMBER
from runner.programs.section import BANDWIDTH, GFLOPS, GIOPS, LATENCY, Quantity, Section
from runner.programs.tool import Command, DeviceNumber, Flags, Hardware, Tool, extra_flags, options
from runner.spec.workload import known_tool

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
_PLACE = re.compile(r"\s*+(Backend|Platform|Device)(?: \d+)?: (.*)")
_HEADING = re.compile(r"\s++([A-Za-z].*) \((GBPS|GB/s|[GT][A-Z/]*S|us|ns|US|NS)\)\s*$")
_ROW = re.compile(rf"\s++([^:]++): ++({NUMBER})( us)?(?:\s*+$| +\(was )")
_NO_FIGURE = re.compile(r"\s++(?:No .* support! Skipped|(?:[^:\[]++: )?\[(?:unsupported|skipped)\])")
_LINES = r"\s*+(?:Backend|Platform|Device)(?: \d+)?: | {2,}+[^:\[(!]*+[:\[(!]"
_HOST = re.compile(r"^(?:pthread|cpu|basic)-|\b(?:CPU|Xeon|EPYC|Processor|llvmpipe)\b")
# Where host and device share memory, mapping moves nothing: version 1 prints a vast rate, and 2 prints 0.
_COPY = re.compile("enqueue(?:write|read)", re.IGNORECASE)
_MAPPING = ("enqueuemap", "enqueueunmap")
_OVER_A_COPY = 3  # version 2's own test of that


@dataclass(frozen=True, kw_only=True)
class ClpeakParams:
    test: Annotated[str, choice("The test.", "all", *_TESTS)] = "all"
    platform: Annotated[int | None, integer("The OpenCL platform's number.", 0)] = None
    device: DeviceNumber = None
    event_timer: Annotated[bool, flag("Time with OpenCL's events.")] = False
    version: Annotated[int, choice("clpeak's major version, as 2 renamed its flags.", 1, 2)] = 1
    flags: Flags = None


def _moved_nothing(variant: str, rate: str, earlier: Sequence[Metric]) -> bool:
    if not variant.lower().startswith(_MAPPING) or not re.fullmatch(r"[0-9]+\.[0-9]+", rate):
        return False
    copies = [metric.value for metric in earlier[-8:] if _COPY.match(metric.labels.get("variant", ""))]
    return not 0 < float(rate) <= _OVER_A_COPY * max(copies, default=math.inf)


class Clpeak(Tool):
    params_type = ClpeakParams
    device_params = ("device", "platform")
    failures = (r"^(?:no platforms found| *Tests skipped)", r"cl[A-Z]\w+ \(-\d+\)", r" \[error\] ")

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(ClpeakParams)
        version = params.version - 1
        test = [_TESTS[params.test][version]] if params.test != "all" else []
        return Command(
            ("clpeak",), [*test, *options(vars(params), _FLAGS[version]), *extra_flags(params.flags)]
        )

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section: Section | None = None
        backend, platform, devices = "", "", 0
        heading: tuple[str, Quantity] | None = None
        for line in log.lines(_LINES):
            if place := _PLACE.match(line):
                if section:
                    yield _finished(section)
                section = heading = None
                if place[1] == "Device":
                    section = Section({"platform": platform, "device": f"{devices}: {place[2].strip()}"})
                    section.on_host = backend == "CPU" or bool(_HOST.search(place[2]))
                    devices += 1
                else:
                    backend = place[2].strip() if place[1] == "Backend" else backend
                    platform = place[2].strip()
            elif not section:
                continue
            elif _NO_FIGURE.match(line):
                section.skipped = section.skipped or " ".join(line.split())[:200]
            elif found := _HEADING.match(line):
                heading = found[1], _UNITS.get(found[2].lower()) or Quantity("rate", found[2], "higher")
            elif row := _ROW.match(line):
                variant, device = row[1].strip(), {"device": section.params["device"]}
                if row[3]:
                    section.add(LATENCY, row[2], labels=device | {"test": variant})
                elif _moved_nothing(variant, row[2], section.metrics):
                    section.notes[:] = ["mapping copies nothing here, so its rates are left out"]
                elif heading:
                    section.add(heading[1], row[2], labels=device | {"test": heading[0], "variant": variant})
        if section:
            yield _finished(section)


def _finished(section: Section) -> Section:
    if not section.metrics and not section.skipped:
        section.fail(f"device {section.params['device']} printed no result")
    return section


WORKLOADS = [known_tool("clpeak", Clpeak(), scope="link")]
