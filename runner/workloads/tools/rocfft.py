"""rocfft-bench."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from runner.fields import choice, flag, integer, text
from runner.model import Case
from runner.programs.log import Log
from runner.programs.section import GFLOPS, TIME, Section
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags, options
from runner.spec.precisions import precision_choice
from runner.spec.workload import known_tool

_TRANSFORMS = ("complex_forward", "complex_inverse", "real_forward", "real_inverse")
# What -t takes. The forward complex transform needs no flag.
TRANSFORM_NUMBERS = {name: number for number, name in enumerate(_TRANSFORMS) if number}
_FLAGS = {
    "transform": "-t",
    "out_of_place": "-o",
    "double": "--double",
    "half": "--precision",
    "batch": "-b",
    "trials": "-N",
}


@dataclass(frozen=True, kw_only=True)
class RocfftParams:
    length: Annotated[
        str | None,
        text("One to three lengths, such as 4096 or 256x256x256.", pattern="^[1-9]\\d*(x[1-9]\\d*){0,2}$"),
    ] = None
    transform: Annotated[
        str,
        choice(
            "The kind of transform.",
            *_TRANSFORMS,
            aliases={str(index): name for index, name in enumerate(_TRANSFORMS)},
        ),
    ] = _TRANSFORMS[0]
    precision: Annotated[str, precision_choice("The data's type.", "f16", "f32", "f64")] = "f32"
    out_of_place: Annotated[bool, flag("Write to a second buffer.")] = False
    batch: Annotated[int, integer("Transforms in one call.")] = 10
    trials: Annotated[int, integer("Timed calls, of which the median is kept.")] = 20
    flags: Flags = None


class RocfftBench(Tool):
    params_type = RocfftParams
    vendors = ("amd",)
    failures = (r"^(?:terminate called|Memory access fault|Unable to parse token)",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(RocfftParams)
        if not params.length:
            raise ValueError("needs a length, such as 4096 or 256x256x256")
        values = vars(params) | {
            "transform": TRANSFORM_NUMBERS.get(params.transform),
            "double": params.precision == "f64",
            "half": params.precision == "f16" and "half",
        }
        lengths = ["--length", *params.length.split("x")]
        return Command(("rocfft-bench",), [*lengths, *options(values, _FLAGS), *extra_flags(params.flags)])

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


WORKLOADS = [known_tool("rocfft-bench", RocfftBench())]
