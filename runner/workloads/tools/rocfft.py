"""rocfft-bench."""

from collections.abc import Iterator, Sequence

from runner.model import Case
from runner.programs.log import Log
from runner.programs.section import GFLOPS, TIME, Section
from runner.programs.tool import Command, Tool, extra_flags, options

# What -t takes. The forward complex transform needs no flag.
TRANSFORM_NUMBERS = {"complex_inverse": 1, "real_forward": 2, "real_inverse": 3}
_FLAGS = {
    "transform": "-t",
    "out_of_place": "-o",
    "double": "--double",
    "half": "--precision",
    "batch": "-b",
    "trials": "-N",
}


class RocfftBench(Tool):
    vendors = ("amd",)
    failures = (r"^(?:terminate called|Memory access fault|Unable to parse token)",)

    def command(self, case: Case, vendor: str) -> Command:
        params = dict(case.params)
        if "length" not in params:
            raise ValueError("needs a length, such as 4096 or 256x256x256")
        params["transform"] = TRANSFORM_NUMBERS.get(params["transform"], False)
        params |= {"double": params["precision"] == "f64", "half": params["precision"] == "f16" and "half"}
        lengths = ["--length", *params["length"].split("x")]
        return Command(("rocfft-bench",), [*lengths, *options(params, _FLAGS), *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section, times = Section(), []
        for line in log.lines(r"\s*(?:Token|SKIPPED|Execution gpu time|Execution gflops):"):
            label, _, rest = line.strip().partition(":")
            if label == "Token":
                section.params["token"] = rest.strip()
                continue
            if label == "Execution gpu time":
                times = rest.removesuffix("ms").split()
                continue
            if label == "SKIPPED":
                section.skipped = rest.strip()
            elif not times or len(times) != len(rest.split()):
                section.fail(f"the output has {len(times)} times for {len(rest.split())} rates")
            else:
                section.add(GFLOPS, *rest.split())
                section.add(TIME.times(1000), *times)
                section.details["trials"] = len(times)
            yield section
            section, times = Section(), []
        if times or section.params:
            section.fail("the output ends before its rates")
            yield section


TOOL = RocfftBench()
