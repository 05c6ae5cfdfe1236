"""clpeak 1 and 2, as text or XML."""

import math
import re
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import chain, count
from typing import Annotated

from runner.errors import CaseFailed
from runner.fields import Declared, choice, flag, integer
from runner.model import Case, Metric
from runner.programs.log import MAX_RECORD_CHARACTERS, Log
from runner.programs.numbers import is_number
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
_PLACE = re.compile(r"(?:\S++ (?=Device))?(Backend|Platform|Device)(?: \d++)?: (.*)|=== (.+) backend ===")
_HEADING = re.compile(r"([A-Za-z].*) \((GBPS|GB/s|[GT][A-Z/]*S|us|ns|US|NS)\)\s*$")
_ROW = re.compile(r"([^:]{1,80}) :(?: ++(.*)|$)")
_CUT_NAME = (
    r"(?:enqueue|memcpy |Kernel launch latency *+$|(?:float|half|double|int|short|char)\d*+ *+$)[^:]*+$"
)
_NO_FIGURE = re.compile(r"No .* support! Skipped|(?:[^:\[]++: )?(?:\[skipped\]|\[?unsupported|skipped)")
_LINES = (
    r"[^:]*+(?<= ):|(?:\S++ )?(?:Backend|Platform|Device)(?: \d++)?: |[A-Za-z].*+(?<=\))|[A-Za-z].*\) ++$"
    rf"|=== |No |\[(?:unsupported|skipped)\]|<|{_CUT_NAME}"
)
_HOST = re.compile(r"^(?:pthread|cpu|basic)-|\b(?:CPU|Xeon|EPYC|Processor|llvmpipe)\b")
# Where host and device share memory, mapping moves nothing. Version 1 then prints a vast rate or inf, and 2
# prints 0.
_COPY = re.compile("enqueue(?:write|read)", re.IGNORECASE)
_MAPPING = ("enqueuemap", "enqueueunmap")
_OVER_A_COPY = 3  # version 2's own test of that


class ClpeakParams(Declared):
    test: Annotated[str, choice("The test.", "all", *_TESTS)] = "all"
    platform: Annotated[int | None, integer("The OpenCL platform's number.", 0)] = None
    device: DeviceNumber = None
    event_timer: Annotated[bool, flag("Time with OpenCL's events.")] = False
    version: Annotated[int, choice("clpeak's major version, as 2 renamed its flags.", 1, 2)] = 1
    flags: Flags = None


def _moved_nothing(variant: str, rate: str, earlier: Sequence[Metric]) -> bool:
    rate = "inf" if rate in ("1.#J", "1.#INF") else rate  # as builds for Windows print it
    if not variant.lower().startswith(_MAPPING) or not re.fullmatch(r"[0-9]+[0-9.e+]*|inf", rate):
        return False
    copies = [metric.value for metric in earlier[-8:] if _COPY.match(metric.labels.get("variant", ""))]
    try:
        return rate == "inf" or not 0 < float(rate) <= _OVER_A_COPY * max(copies, default=math.inf)
    except ValueError:
        return False


class _Device:
    """The results of one device."""

    def __init__(self, number: int, name: str, platform: str, backend: str) -> None:
        self._name = f"{number}: {name.strip()}"
        self.section = Section({"platform": platform.strip(), "device": self._name})
        self.section.on_host = backend.strip() == "CPU" or bool(_HOST.search(name))

    def add(self, test: str, unit: str, variant: str | None, printed: str) -> None:
        quantity = _UNITS.get(unit.lower()) or Quantity("rate", unit, "higher")
        labels = {"device": self._name, "test": test} | ({"variant": variant} if variant else {})
        if variant and _moved_nothing(variant, printed, self.section.metrics):
            self.section.notes[:] = ["mapping copies nothing here, so its rates are left out"]
        else:
            self.section.add(quantity, printed, labels=labels)

    def skip(self, reason: str) -> None:
        self.section.skipped = self.section.skipped or " ".join(reason.split())[:200]

    def finish(self) -> Section:
        if not self.section.metrics and not self.section.skipped:
            self.section.fail(f"device {self._name} printed no result")
        return self.section


class _TextDevice(_Device):
    _heading: re.Match[str] | None = None
    _awaits_row = False
    _decimals: tuple[int, ...] = ()  # of the last two figures

    def take(self, line: str) -> None:
        if _NO_FIGURE.match(line):
            self._awaits_row = False
            self.skip(line)
        elif row := _ROW.match(line):
            self._take_row(row[1].strip(), (row[2] or "").partition(" (was ")[0].strip())
        elif heading := _HEADING.match(line):
            self._heading, self._awaits_row = heading, True
        elif re.match(_CUT_NAME, line):
            self.section.fail(f"the row '{line.strip():.60}' is cut short")

    def _take_row(self, name: str, printed: str) -> None:
        if name == "Kernel launch latency" or printed.endswith(" us"):
            self.add(name, "us", None, printed.removesuffix(" us"))
        elif self._heading:
            self.add(self._heading[1], self._heading[2], name, printed)
        else:
            return
        self._awaits_row = False
        if is_number(printed := printed.removesuffix(" us")) and printed[-1].isdigit():
            self._decimals = (*self._decimals[-1:], len(printed.partition(".")[2]))

    def finish(self) -> Section:
        if self._heading and self._awaits_row:
            self.section.fail(f"'{self._heading[1]}' started, but printed no row")
        if self._decimals in ((2, 0), (2, 1)):  # the program always prints two
            self.section.metrics[-1:] = []
            self.section.fail("the output ends in the middle of a figure")
        return super().finish()


def _read_text(lines: Iterator[str]) -> Iterator[Section]:
    device: _TextDevice | None = None
    backend, platform, numbers = "", "", count()
    for line in lines:
        if line.startswith("<") and (root := line.find("<clpeak")) >= 0:
            yield from _read_xml(chain([line[root:]], lines))
        elif place := _PLACE.match(line):
            if device:
                yield device.finish()
            device = _TextDevice(next(numbers), place[2], platform, backend) if place[1] == "Device" else None
            if not device:
                platform = place[2] or place[3] or ""
                backend = backend if place[1] == "Platform" else platform
        elif device:
            device.take(line)
    if device:
        yield device.finish()


def _read_xml(lines: Iterator[str]) -> Iterator[Section]:
    """Reads one XML report. A device is a `run` in version 2, and a `device` in a `platform` in 1."""
    from xml.etree import ElementTree

    text = StringIO()
    for line in lines:
        if text.write(line) and text.tell() > MAX_RECORD_CHARACTERS:
            raise CaseFailed(f"the XML report is longer than the limit of {MAX_RECORD_CHARACTERS >> 20} MiB")
        if "</clpeak>" in line:
            break
    try:
        root = ElementTree.fromstring(text.getvalue())  # it begins at the root, so it can declare no entity
    except ElementTree.ParseError as error:
        raise CaseFailed(f"the XML report is broken or cut short: {error}") from error
    places = [(run, run.get("device", ""), run.get("platform", "")) for run in root.iter("run")]
    for platform in root.iter("platform"):
        places += [(each, each.get("name", ""), platform.get("name", "")) for each in platform.iter("device")]
    for number, (place, name, platform_name) in enumerate(places):
        device = _Device(number, name, platform_name, place.get("backend", ""))
        for test in (element for element in place.iter() if "unit" in element.attrib):
            title = test.get("display") or test.get("name") or test.tag
            unit = test.attrib["unit"].replace("gflops", "giops" if "integer" in test.tag else "gflops")
            for metric in list(test) or [test]:
                variant = None if metric is test else metric.get("name", metric.tag)
                status = metric.get("status", "ok")
                if status == "ok":
                    device.add(title, unit, variant, (metric.text or "").strip())
                elif status in ("unsupported", "skipped"):
                    device.skip(f"{variant}: [{status}] {metric.get('reason', '')}")
                else:
                    device.section.fail(f"{title} ({variant}): {status}: {metric.get('reason', '')}")
        yield device.finish()


class Clpeak(Tool):
    params_type = ClpeakParams
    device_params = ("device", "platform")
    failures = (
        r"^(?:no platforms found|Tests skipped)",
        r"cl[A-Z]\w+ \(-\d+\)",
        r" \[error\] ",
        # Its output has no closing line, so only the shell's message shows that it died between two rows.
        r"^(?:\^C|Killed|Terminated|Aborted|Segmentation fault)",
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(ClpeakParams)
        version = params.version - 1
        test = [_TESTS[params.test][version]] if params.test != "all" else []
        return Command(
            ("clpeak",), [*test, *options(vars(params), _FLAGS[version]), *extra_flags(params.flags)]
        )

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        return _read_text(log.lines(_LINES))


WORKLOADS = [known_tool("clpeak", Clpeak(), scope="link")]
