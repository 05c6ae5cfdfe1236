"""HIP's hipPerfModuleLoad."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.model import Case
from runner.programs.log import Log
from runner.programs.section import TIME, Section, check_count
from runner.programs.tool import Command, Hardware, Tool
from runner.spec.workload import NoParams, known_tool

_TIMINGS = {
    "for hipModuleLoad": "load",
    "to fetch a function via hipModuleGetFunction": "first_lookup",
    "fetch the same function via hipModuleGetFunction": "repeated_lookup",
    "for Average hipModuleGetFunction": "mean_lookup",
}
_TIMING = re.compile(rf"Time taken ({'|'.join(_TIMINGS)}) : (\S+) nanoseconds")


class HipPerfModuleLoad(Tool):
    params_type = NoParams
    vendors = ("amd",)
    failures = (r"^(?:error: |Failed (?:to|in) |Downloading con)",)
    # If one is missing, the program fetches a whole folder over plain HTTP.
    needs_inputs = True
    filled_inputs = ("kernel_names.txt",)
    inputs = (
        *("Kernels.so", "TensileLibrary.yaml", "kernel_names.txt"),
        *(f"TensileLibrary_gfx{target}.co" for target in (803, 900, 906, 908)),
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        return Command(("hipPerfModuleLoad",), ())

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        devices: list[Section] = []
        passed = False
        for line in map(str.strip, log.lines(r"\s*(?:For Device: \d|Time taken |PASSED!)")):
            if line.startswith("For Device"):
                devices.append(Section({"device": line.split()[-1]}))
                check_count(len(devices) * len(_TIMINGS))
            elif devices and (timing := _TIMING.match(line)):
                quantity = replace(TIME.times(1e-3), name=_TIMINGS[timing[1]])
                devices[-1].add(quantity, timing[2], labels=devices[-1].params)
            passed = passed or line.startswith("PASSED!")
        for section in devices:
            for name in [name for name in _TIMINGS.values() if all(m.name != name for m in section.metrics)]:
                section.fail(f"device {section.params['device']} has no {name} time")
            if not passed:  # it exits with 0 all the same
                section.fail("the program never said PASSED!")
            yield section


WORKLOADS = [known_tool("hipPerfModuleLoad", HipPerfModuleLoad())]
