"""Translates TheRock's rocblas.json."""

import shlex
from pathlib import Path
from typing import Any

from runner.config.axes import Axis, AxisReader
from runner.config.document import Place
from runner.config.source import NAME, Config, SuiteSource, family_at
from runner.config.suites import Adjustment, Condition, Layer, mapping_at
from runner.config.values import Reader
from runner.errors import suggest
from runner.fields import choice, flag, text
from runner.model.settings import COLD_ITERATIONS, FIXED_COUNT, ITERATIONS
from runner.spec import registry
from runner.spec.workload import Workload
from runner.workloads.blas.calls import FUNCTIONS

# The lists that each kind of `dimensions` requires. More than one move together.
_DIMENSIONS = {"sizes": ("sizes",), "separate": ("m", "n", "lda"), "simple": ("n",)}
_COUNTS = {"iterations": ITERATIONS, "cold_iterations": COLD_ITERATIONS}
_ENTRY = {
    "type": "object",
    "properties": {
        "name": NAME,
        "function": text("The BLAS function."),
        "log_file": text("Ignored: logs are kept case by case."),
        "dimensions": choice("How the section expands.", *_DIMENSIONS),
        "has_compute_type": flag("Whether the section's compute_type applies."),
        "extra_args": {
            "type": "object",
            "additionalProperties": {"type": "object", "additionalProperties": text("A flag's value.")},
        },
    },
    "required": ["name", "function"],
    "additionalProperties": False,
}
_HEADER = {
    "type": "object",
    "properties": {**_COUNTS, "benchmarks": {"type": "array", "minItems": 1, "items": _ENTRY}},
    "required": ["benchmarks"],
    "additionalProperties": False,
}
# rocblas-bench's names for our parameters, where they differ.
_PARAMETER_OF = {
    "iters": "iterations",
    "cold_iters": "cold_iterations",
    "sizem": "m",
    "sizen": "n",
    "sizek": "k",
}


def read(data: dict[str, Any], place: Place, path: Path) -> Config:
    config = Config(path.stem, path, {})
    problems = len(place.problems)
    header = Reader(_HEADER)(data["benchmark_config"], place.at("benchmark_config"))
    if len(place.problems) > problems:
        return config
    counts = Layer(settings={key: header.get(key, FIXED_COUNT) for key in _COUNTS})
    names = [entry["name"] for entry in header["benchmarks"]]
    for index, entry in enumerate(header["benchmarks"]):
        name, where = entry["name"], place.at("benchmark_config", "benchmarks", index)
        function = entry["function"].lower()
        workload = registry.named(function if function in FUNCTIONS else "rocblas-bench")
        if name in names[:index]:
            where.at("name").report(f"a second benchmark is called '{name}'")
        elif name not in data:
            where.at("name").report(f"the file has no section '{name}'; {suggest(name, data)}")
        else:
            config.suites[name] = _Section(entry, where, workload).suite(data[name], place.at(name), counts)
    for name in data:
        if name not in ("benchmark_config", "$schema", *names):
            place.at(name).report(f"no benchmark uses this section; {suggest(name, names)}")
    return config


class _Section:
    """Translates the section of one entry of `benchmarks`."""

    def __init__(self, entry: dict[str, Any], place: Place, workload: Workload) -> None:
        self._entry, self._entry_place, self._workload = entry, place, workload
        self._dimensions = entry.get("dimensions", "sizes")
        self._reader, self._passes_through = AxisReader(workload), workload.kind == "tool"
        self._transposes = len(workload.defaults.get("transpose", ""))

    def suite(self, data: Any, place: Place, counts: Layer) -> SuiteSource:
        problems = len(place.problems)
        section = dict(mapping_at(data, place))
        overrides = mapping_at(section.pop("gpu_overrides", None), place.at("gpu_overrides"))
        if self._entry.get("has_compute_type"):
            section.setdefault("compute_type", "s")
        for key in _DIMENSIONS[self._dimensions]:
            if key not in section:
                place.report(f"'{key}' is missing; dimensions '{self._dimensions}' needs it")
        axes, adjust = self._axes(section, section, place), self._adjustments()
        if self._passes_through:
            where = self._entry_place.at("function")
            axes["function"] = self._reader.axis("function", self._entry["function"].lower(), where)
        base = Layer(axes, adjust=adjust, sound=len(place.problems) == problems)
        suite = SuiteSource(self._workload, place, [counts, base])
        for family, override in overrides.items():
            where = place.at("gpu_overrides", family)
            given = mapping_at(override, where)
            layer = Layer(self._axes(given, section | given, where))
            if name := family_at(family, where):
                suite.inline.append((name, layer))
        return suite

    def _axes(self, given: dict[str, Any], whole: dict[str, Any], place: Place) -> dict[str, Axis]:
        lists = _DIMENSIONS[self._dimensions]
        others = [key for key in self._workload.params if key not in ("size", *lists)]
        axes = {}
        for key, value in given.items():
            if key in lists and len(lists) > 1:
                axes["shape"] = self._reader.axis("shape", {k: whole[k] for k in lists if k in whole}, place)
            elif key in lists:
                name = "size" if key == "sizes" else key
                axes[name] = self._reader.axis(name, value, place.at(key))
            elif key == "transpose" and self._transposes == 2:  # the letter is B's
                letters = value if isinstance(value, list) else [value]
                axes[key] = self._reader.axis(key, [f"N{letter}" for letter in letters], place.at(key))
            elif key == "transpose" and self._passes_through:
                name = "transposeB" if self._dimensions == "sizes" else "transposeA"
                axes[name] = self._reader.axis(name, value, place.at(key))
            elif key in others or self._passes_through:
                axes[key] = self._reader.axis(key, value, place.at(key))
            else:
                place.at(key).report(f"unknown key; {suggest(key, [*lists, *others, 'gpu_overrides'])}")
        return axes

    def _adjustments(self) -> list[Adjustment]:
        """Translates `extra_args`: flags that we know become parameters, and the rest pass through."""
        adjustments: list[Adjustment] = []
        for precision, arguments in self._entry.get("extra_args", {}).items():
            place = self._entry_place.at("extra_args", precision)
            when = {"precision": list(self._reader.series("precision", precision, place).values())}
            params, flags = {}, []
            for flag_name, value in arguments.items():
                key = _PARAMETER_OF.get(flag_name, flag_name)
                if key in ("transposeA", "transposeB")[: self._transposes]:
                    adjustments += self._transposing(when, "AB".index(key[-1]), value, place.at(flag_name))
                elif key != "flags" and (key in self._workload.params or (self._passes_through and value)):
                    params[key] = value
                else:
                    flags += [("-" if len(flag_name) == 1 else "--") + flag_name, *([value] if value else [])]
            row = self._reader.row(params | ({"flags": shlex.join(flags)} if flags else {}), place)
            adjustments.append(Adjustment(when, row))
        return adjustments

    def _transposing(self, when: Condition, position: int, letter: str, place: Place) -> list[Adjustment]:
        return [
            Adjustment(
                {**when, "transpose": [old]},
                self._reader.row({"transpose": old[:position] + letter + old[position + 1 :]}, place.pin()),
            )
            for old in self._workload.params["transpose"]["enum"]
        ]
