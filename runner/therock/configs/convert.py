"""Writes one of TheRock's configs in our own format, with the same cases and ids."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from runner import families
from runner.config.axes import Axis
from runner.config.document import read_document
from runner.config.source import Config
from runner.config.suites import Adjustment, Layer, merge
from runner.errors import UsageError
from runner.plan.expand import expand
from runner.therock.configs import is_therocks, read_any_config


def converted(path: Path) -> dict[str, Any]:
    """Returns the document of an equal config. Raises UsageError for a file that could not be run."""
    problems: list[str] = []
    data, place = read_document(path, problems)
    if not is_therocks(data):
        raise UsageError(
            f"{path}: this is not TheRock's rocblas.json, hipblaslt.json, rocfft.json or rccl.json"
        )
    config = read_any_config(data, place, path)
    for chain in () if problems else _chains(config):
        expand(config.resolve(chain))
    if problems:
        raise UsageError(*dict.fromkeys(problems))
    suites = {}
    for name, source in config.suites.items():
        assert source.workload
        suite: dict[str, Any] = {source.workload.kind: source.workload.name, **_keys(merge(source.base))}
        if adjust := _needed_adjustments(config, name):
            suite["adjust"] = [{"when": dict(each.when), "set": dict(each.changes)} for each in adjust]
        for family in dict.fromkeys(family for family, _ in source.inline):
            layers = (layer for named, layer in source.inline if named == family)
            suite.setdefault("overrides", {})[family] = _keys(merge(layers))
        suites[name] = suite
    return {"name": config.name, "suites": suites}


def _chains(config: Config) -> list[families.Chain]:
    return [(), *map(families.chain, config.families())]


def _keys(layer: Layer) -> dict[str, Any]:
    matrix = {name: _values(name, axis) for name, axis in layer.axes.items() if axis}
    return {**layer.settings, **({"matrix": matrix} if matrix else {})}


def _values(name: str, axis: Axis) -> Any:
    rows = [dict(row) for row in axis.rows.values()]
    if axis.keys != {name}:
        return rows
    return [row[name] for row in rows] if len(rows) > 1 else rows[0][name]


def _needed_adjustments(config: Config, name: str) -> list[Adjustment]:
    """Returns the suite's `adjust` entries, without those that change no case under any family."""
    suites = [suite for chain in _chains(config) for suite in config.resolve(chain) if suite.name == name]

    def ids(entries: list[Adjustment]) -> list[str]:
        return [case.id for suite in suites for case in expand([replace(suite, adjust=entries)])]

    needed = suites[0].adjust
    wanted = ids(needed)
    for entry in suites[0].adjust:
        if ids(without := [other for other in needed if other is not entry]) == wanted:
            needed = without
    return needed
