"""Translates TheRock's hipblaslt.json, rocfft.json and rccl.json."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runner.config.axes import Axis, AxisReader, AxisValues
from runner.config.document import Place
from runner.config.source import Config, SuiteSource, family_at
from runner.config.suites import Layer, mapping_at
from runner.config.values import Reader
from runner.errors import suggest
from runner.fields import Schema
from runner.model import Params
from runner.spec import registry

_LINES: Schema = {"type": "array", "items": {"type": "string"}}
_SHAPES = {"input_shapes": "NN", "ntinput_shapes": "NT"}
_ROCFFT_VALUES = {
    **{"-b": "batch", "--batchSize": "batch", "-t": "transform", "--transformType": "transform"},
    **{"-N": "trials", "--ntrial": "trials", "--precision": "precision"},
}
_ROCFFT_SWITCHES: dict[str, Params] = {
    **{flag: {"out_of_place": True} for flag in ("-o", "--notInPlace")},
    "--double": {"precision": "f64"},
}
_RCCL = {
    **{"benchmarks": "collective", "data_types": "datatype", "operations": "op"},
    **{"min_size": "min_bytes", "max_size": "max_bytes", "step_factor": "step_factor"},
    **{"test_iters": "iterations", "warmup_iters": "cold_iterations"},
}
# What TheRock's script adds to the file.
_RCCL_SETTINGS = {"launcher": ["mpirun", "--np", "1"], "env": {"HSA_FORCE_FINE_GRAIN_PCIE": "1"}}


def _suite(tool: str, place: Place, layer: Callable[[AxisReader], Layer]) -> tuple[SuiteSource, AxisReader]:
    workload, problems = registry.named(tool), len(place.problems)
    reader = AxisReader(workload)
    read = layer(reader)
    base = Layer(read.axes, settings=read.settings, sound=len(place.problems) == problems)
    return SuiteSource(workload, place, [base]), reader


def _lines(data: dict[str, Any], key: str, place: Place) -> list[tuple[str, Place]]:
    lines = Reader(_LINES)(data.get(key, []), place.at(key))
    return [
        (line, place.at(key, index).pin()) for index, line in enumerate(lines or ()) if isinstance(line, str)
    ]


def _axis(rows: list[Params], place: Place) -> Axis:
    return Axis(frozenset(key for row in rows for key in row), AxisValues(len(rows), lambda: rows), place)


def _keys(data: dict[str, Any], known: list[str], place: Place) -> None:
    for key in data.keys() - {"$schema", *known}:
        place.at(key).report(f"unknown key; {suggest(key, known)}")


def read_hipblaslt(data: dict[str, Any], place: Place, path: Path) -> Config:
    def shapes(reader: AxisReader) -> Layer:
        rows: list[Params] = []
        for key, transpose in _SHAPES.items():
            for line, where in _lines(data, key, place):
                if len(line.split()) != 4:
                    where.report(f"expected 'M N K batch', found {line!r:.60}")
                    continue
                row = dict(zip(("m", "n", "k", "batch_count"), line.split(), strict=True))
                read = dict(reader.row(row | {"transpose": transpose}, where))
                n, k = read.get("n"), read.get("k")
                # Its script always passes K as ldb, which the program raises only where that is too small.
                if transpose == "NT" and isinstance(n, int) and isinstance(k, int) and k > n:
                    read["ldb"] = k
                rows.append(read)
        return Layer({"shape": _axis(rows, place)})

    _keys(data, list(_SHAPES), place)
    return Config(path.stem, path, {"matmul": _suite("hipblaslt-bench", place, shapes)[0]})


def _transform(line: str) -> dict[str, Any]:
    """Returns the parameters of a line, which holds the lengths and then any of rocfft-bench's flags."""
    words, lengths, flags = line.split(), [], []
    while words and words[0].isdecimal():
        lengths.append(words.pop(0))
    row: dict[str, Any] = {"length": "x".join(lengths)}
    while words:
        word = words.pop(0)
        if word in _ROCFFT_SWITCHES:
            row |= _ROCFFT_SWITCHES[word]
        elif word in _ROCFFT_VALUES and words:
            row[_ROCFFT_VALUES[word]] = words.pop(0)
        else:
            flags.append(word)
    return row | ({"flags": " ".join(flags)} if flags else {})


def read_rocfft(data: dict[str, Any], place: Place, path: Path) -> Config:
    def transforms(reader: AxisReader, *keys: str) -> Layer:
        rows = []
        for line, where in (pair for key in keys for pair in _lines(data, key, place)):
            if (row := _transform(line))["length"]:
                rows.append(reader.row(row, where))
            else:
                where.report(f"expected lengths and then flags, such as '64 64 -o', found {line!r:.60}")
        return Layer({"problem": _axis(rows, place.at(keys[-1]))})

    suite, reader = _suite("fft", place, lambda reader: transforms(reader, "generic"))
    for key in [key for key in data if key not in ("generic", "$schema")]:
        if family := family_at(key, place.at(key)):  # its lines are added to the generic ones
            suite.inline.append((family, transforms(reader, "generic", key)))
    return Config(path.stem, path, {"fft": suite})


def _rccl_axes(reader: AxisReader, data: dict[str, Any], place: Place) -> dict[str, Axis]:
    axes = {}
    for key, name in _RCCL.items():
        if key in data:
            values = data[key] if isinstance(data[key], list) else [data[key]]
            if name == "collective":
                values = [str(value).removesuffix("_perf") for value in values]
            elif name.endswith("_bytes"):  # its K, M and G are powers of 1024
                values = [re.sub(r"(?i)(?<=\d[KMG])$", "iB", str(value)) for value in values]
            axes[name] = reader.axis(name, values, place.at(key))
    return axes


def read_rccl(data: dict[str, Any], place: Place, path: Path) -> Config:
    def collectives(reader: AxisReader) -> Layer:
        axes = _rccl_axes(reader, data, place) | {"gpus": reader.axis("gpus", "all", place)}
        return Layer(axes, settings=_RCCL_SETTINGS)

    _keys(data, [*_RCCL, "gpu_overrides"], place)
    suite, reader = _suite("rccl-tests", place, collectives)
    for key, override in mapping_at(data.get("gpu_overrides"), place.at("gpu_overrides")).items():
        where = place.at("gpu_overrides", key)
        _keys(given := mapping_at(override, where), list(_RCCL), where)
        if family := family_at(key, where):
            suite.inline.append((family, Layer(_rccl_axes(reader, given, where))))
    return Config(path.stem, path, {"collectives": suite})
