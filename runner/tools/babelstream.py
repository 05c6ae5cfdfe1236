"""BabelStream 3.4 and later, as text or CSV."""

import re
from collections.abc import Iterator, Sequence

from runner.model import Case
from runner.tools.log import Log
from runner.tools.section import BANDWIDTH, Section
from runner.tools.tool import Command, Tool, extra_flags, options

_FLAGS = {"elements": "--arraysize", "iterations": "--numtimes", "float": "--float", "device": "--device"}
_MODELS = {"nvidia": ("cuda",), "amd": ("hip",), "intel": ("sycl2020-usm", "sycl2020-acc", "sycl")}
_HOST_MODELS = ("omp", "tbb", "serial")
_HEADER = re.compile(r"\s*\"?function\b.*?(?:max_|\s)([kmgt])(i?)b(?:ytes)?(?:/s|_per_sec)", re.IGNORECASE)
_TRIAD_ONLY = re.compile(r"Bandwidth \(([KMGT])(i?)B/s\):\s+(\S+)")
_KERNELS = "Copy|Mul|Add|Triad|Dot|Nstream"


def _scale(prefix: str, binary: str) -> float:
    return float((1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1)) / 1e9


def _cells(line: str) -> list[str]:
    delimiter = next((each for each in ";\t," if each in line), None)
    return [cell.strip(' "') for cell in line.split(delimiter)]


class BabelStream(Tool):
    # Version 5.0 exits with 0 after these.
    failures = ("Validation failed", "FAILED validation", r"^Error: ")

    def runs_on(self, case: Case, vendor: str) -> bool:
        return case.params.get("model") not in _HOST_MODELS

    def command(self, case: Case, vendor: str) -> Command:
        params = {**case.params, "float": case.params["precision"] == "f32"}
        if params.get("iterations", 2) < 2:
            raise ValueError("iterations must be at least 2, as the first is not counted")
        models = [params["model"]] if "model" in params else _MODELS.get(vendor, ("omp", "cuda", "hip"))
        programs = [f"{model}-stream" for model in models] + ([] if "model" in params else ["babelstream"])
        return Command(programs, ["--csv", *options(params, _FLAGS), *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section: Section | None = None
        quantity, column, width = BANDWIDTH, 1, 5
        # Its Init and Read figures are left out: 5.0 swaps them, and later versions dropped them.
        for line in log.lines(rf"\s*\"?(?:(?i:function)|{_KERNELS})\b|Bandwidth \("):
            if header := _HEADER.match(line):
                if section:
                    yield _finished(section)
                section, quantity, names = Section(), BANDWIDTH.times(_scale(*header.groups())), _cells(line)
                at = [index for index, name in enumerate(names) if name.lower().endswith("_per_sec")]
                column, width = (at[0], len(names)) if at else (1, 5)
            elif alone := _TRIAD_ONLY.match(line):
                section = section or Section()
                section.add(BANDWIDTH.times(_scale(alone[1], alone[2])), alone[3], labels={"kernel": "triad"})
            elif section:
                cells = _cells(line)
                if len(cells) == width:
                    section.add(quantity, cells[column], labels={"kernel": cells[0].lower()})
                elif cells[1:] and cells[1][:1].isdigit():
                    section.fail(f"the row '{line.strip():.80}' has {len(cells)} cells for {width} columns")
        if section:
            yield _finished(section)


def _finished(section: Section) -> Section:
    section.metrics.sort(key=lambda metric: metric.labels["kernel"] != "triad")  # the usual headline
    return section


TOOL = BabelStream()
