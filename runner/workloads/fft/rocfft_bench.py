"""The command line and output of rocfft-bench."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.model import Case, Findings
from runner.programs.log import Log
from runner.programs.section import GFLOPS, TIME, Section
from runner.programs.tool import Command, Hardware, Tool, extra_flags, options
from runner.workloads.fft.params import TRANSFORM_NUMBERS, FftParams

PROGRAM = "rocfft-bench"
_FLAGS = {
    "transform": "-t",
    "out_of_place": "-o",
    "double": "--double",
    "half": "--precision",
    "batch": "-b",
    "trials": "-N",
}


class RocfftBench(Tool):
    params_type = FftParams
    vendors = ("amd",)
    failures = (r"^(?:terminate called|Memory access fault|Unable to parse token)",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(FftParams)
        values = vars(params) | {
            "transform": TRANSFORM_NUMBERS.get(params.transform),
            "double": params.precision == "f64",
            "half": params.precision == "f16" and "half",
        }
        lengths = ["--length", *map(str, params.shape)]
        return Command((PROGRAM,), [*lengths, *options(values, _FLAGS), *extra_flags(params.flags)])

    def described(self, case: Case, findings: Findings) -> Findings:
        return replace(findings, method={"program": PROGRAM})  # under `benchmark: fft` too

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
