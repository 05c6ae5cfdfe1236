"""gpu-burn."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Annotated

from runner.fields import Declared, choice, integer
from runner.model import Case
from runner.programs.log import Log
from runner.programs.section import GFLOPS, Section, check_count
from runner.programs.tool import Command, Flags, Hardware, Tool, extra_flags
from runner.spec.workload import known_tool

_PRECISIONS = {"f32": (), "f64": ("-d",), "tf32": ("-tc",)}
_RATE = re.compile(r"\((\d{1,12}) Gflop/s\)")
_VERDICT = re.compile(r"GPU (\d+): (OK|FAULTY)\s*$")
_LINES = r"[\d.]++%  ?proc'd: |GPU \d++: (?:OK|FAULTY)|Tested \d++ GPUs"
_KEPT_REPORTS = 1000
_STOPPING_SECONDS = 40  # it waits 30 s for its processes to end


class GpuBurnParams(Declared):
    seconds: Annotated[int, integer("How long to burn.")] = 60
    precision: Annotated[str, choice("The type; tf32 uses the tensor cores.", *_PRECISIONS)] = "f32"
    memory_percent: Annotated[int | None, integer("The share of free memory to use.", maximum=100)] = None
    flags: Flags = None


class _Burn:
    def __init__(self) -> None:
        self._section = Section()
        self._reports: deque[list[int]] = deque(maxlen=_KEPT_REPORTS)
        self.verdicts: list[str] = []
        self.gpus: int | None = None  # known once the burn has ended

    def take(self, line: str) -> None:
        if verdict := _VERDICT.match(line):
            self.verdicts.append(verdict[1])
            check_count(len(self.verdicts))
            if verdict[2] == "FAULTY":
                self._section.fail(f"GPU {verdict[1]} gave wrong results")
        elif line.startswith("Tested"):
            self.gpus = int(line.split()[1][:9])
        elif "proc'd" in line:
            self._reports.append(list(map(int, _RATE.findall(line))))
            # A GPU whose process died is called OK at the end.
            for gpu, errors in enumerate(line.partition("errors:")[2].partition("temps:")[0].split(" - ")):
                if "!" in errors:
                    self._section.fail(f"GPU {gpu} " + ("died" if "DIED" in errors else "gave wrong results"))

    def finish(self) -> Section:
        """Keeps each GPU's median rate over the later reports, when it is hot."""
        later = list(self._reports)[len(self._reports) // 2 :]
        if not self.verdicts or len(self.verdicts) != self.gpus:
            self._section.fail("the output ends before each GPU's verdict")
        for position, gpu in enumerate(self.verdicts):
            rates = [report[position] for report in later if position < len(report)]
            self._section.add(GFLOPS, median(rates or [0]), labels={"gpu": gpu} if self.gpus != 1 else {})
        return self._section


class GpuBurn(Tool):
    params_type = GpuBurnParams
    vendors = ("nvidia",)
    inputs = ("compare.fatbin", "compare.ptx")  # its kernel, under the newer and the older name
    failures = (r"^(?:Couldn't init|Failure during compute|No CUDA devices|No clients are alive)",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(GpuBurnParams)
        if (needed := params.seconds + _STOPPING_SECONDS) > case.settings.timeout_seconds:
            raise ValueError(f"a burn of {params.seconds} s needs a timeout of at least {needed} s")
        memory = ["-m", f"{params.memory_percent}%"] if params.memory_percent else []
        arguments = [*memory, *_PRECISIONS[params.precision], *extra_flags(params.flags), str(params.seconds)]
        return Command(("gpu_burn", "gpu-burn"), arguments)

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        burn: _Burn | None = None
        for line in log.lines(_LINES):
            if burn and burn.verdicts and not _VERDICT.match(line):
                yield burn.finish()
                burn = None
            burn = burn or _Burn()
            burn.take(line)
        if burn:
            yield burn.finish()


WORKLOADS = [known_tool("gpu-burn", GpuBurn())]
