"""The ROCm Validation Suite."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from runner.fields import Declared, integer, text
from runner.model import Case
from runner.programs.log import Log
from runner.programs.numbers import NUMBER
from runner.programs.section import BANDWIDTH, CHECKS_PASSED, GFLOPS, Section
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, options
from runner.spec.workload import known_tool

_FLAGS = {"config": "-c", "level": "-r"}
_MESSAGE_CHARACTERS = 1000
_RESULT = re.compile(r"\[RESULT\] *+\[[^\]]*+\] *+(?:Action name *+: *+(.*)|\[([^\]]++)\] *+(.*))")
_VERDICT = re.compile(r"(?:\b(?:met|pass): *|^peqt |Test \d+ *: *)(true|false|pass|fail)\b", re.IGNORECASE)
_SUMMARY = re.compile(r"\|([^|]*+)\|[^|]*+\| *+(PASS|FAIL) *+\|")
# Newer versions give a GPU's node, id and bus address.
_PLACE = re.compile(r"\[([CG]PU):: *+(?:\d++ - *+)?(\d++)|^gst (\d++)")
_GFLOPS = re.compile(rf"GFLOPS:? ({NUMBER}) Target")
_TRANSFER = re.compile(rf"bandwidth *+\[ *+\d++/\d++\](.*) ({NUMBER}) GBps")
_BABEL = re.compile(rf"(\d++) ++(Read|Write|Copy|Mul|Add|Triad|Dot) ++({NUMBER}) ")


class RvsParams(Declared):
    config: Annotated[str | None, text("The path of an RVS configuration file.")] = None
    level: Annotated[
        int | None, integer("The level of its own tests to run, in place of a file.", maximum=5)
    ] = None
    flags: Flags = None


def _add_figures(section: Section, action: str, message: str) -> None:
    places = [found[2] or found[3] for found in _PLACE.finditer(message)]
    if rate := _GFLOPS.search(message):
        section.add(GFLOPS, rate[1], labels={"action": action, "gpu": "".join(places[:1])})
    elif rate := _TRANSFER.search(message):
        link = " ".join(places) or " ".join(word for word in rate[1].split() if word.isdecimal())
        section.add(BANDWIDTH, rate[2], labels={"action": action, "link": link})


class Rvs(Tool):
    params_type = RvsParams
    vendors = ("amd",)
    failures = (r"^(?:RVS-ERROR|\[ERROR *\]|Memory access fault)",)

    def is_from_rocm(self, case: Case) -> bool:
        return True

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(RvsParams)
        if bool(params.config) == bool(params.level):
            raise ValueError("needs either a config or a level")
        return Command(("rvs",), [*options(vars(params), _FLAGS), *extra_flags(params.flags)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section, action, passed = Section(), "", set[str]()
        megabyte = 1e-3  # in GB
        for line in log.lines(r"\[RESULT\]|\||GPU Id |\d++ ++[A-Z]"):
            verdict = None
            if result := _RESULT.match(line):
                action, message = (
                    (result[1] or result[2] or "").strip(),
                    (result[3] or "")[:_MESSAGE_CHARACTERS],
                )
                _add_figures(section, action, message)
                verdict = (found := _VERDICT.search(message)) and found[1]
            elif summary := _SUMMARY.match(line):
                action, message, verdict = summary[1].strip(), "the summary says FAIL", summary[2]
            elif line.startswith("GPU Id"):
                megabyte = 2**20 / 1e9 if "MiB" in line else 1e-3
            elif row := _BABEL.match(line):
                labels = {"action": action, "gpu": row[1], "kernel": row[2].lower()}
                section.add(BANDWIDTH.times(megabyte), row[3], labels=labels)
            if verdict and verdict.lower() in ("false", "fail"):
                section.fail(f"the action {action} failed: {message:.300}")
            elif verdict:
                passed.add(action)
        if passed:
            section.add(CHECKS_PASSED, len(passed))
        yield section


WORKLOADS = [known_tool("rvs", Rvs(), scope="node")]
