"""Writes one of TheRock's configs in our own format, with the same cases and ids."""

import json
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from runner import families
from runner.config.axes import Axis, AxisValues
from runner.config.document import MAX_BYTES, MAX_VALUES, read_document
from runner.config.source import Config
from runner.config.suites import Adjustment, Layer, Suite, merge
from runner.errors import UsageError
from runner.plan.expand import combinations, expand, is_within_limit
from runner.plan.ids import IdMaker
from runner.therock.configs import is_therocks, read_any_config


def converted(path: Path, as_json: bool) -> str:
    """Returns the text of an equal config. Raises UsageError if either file could not be run."""
    problems: list[str] = []
    data, place = read_document(path, problems)
    if not is_therocks(data):
        raise UsageError(
            f"{path}: this is not TheRock's rocblas.json, hipblaslt.json, rocfft.json or rccl.json"
        )
    config = read_any_config(data, place, path)
    plans = [config.resolve(chain) for chain in _chains(config)]
    if problems or not all(map(is_within_limit, plans)):
        raise UsageError(*problems)
    document = _document(config)
    text = _text(document, as_json) if _values_in(document) <= MAX_VALUES else None
    if text is None or len(text.encode()) > MAX_BYTES:
        raise UsageError(
            f"{path}: converted, it would pass a config's limit of {MAX_BYTES >> 20} MiB or "
            f"{MAX_VALUES:,} values; split it, or run it as it is"
        )
    for suites in plans:  # last, as it takes longest
        expand(suites)
    if problems:
        raise UsageError(*problems)
    return text


def _text(document: dict[str, Any], as_json: bool) -> str:
    if as_json:
        return json.dumps(document, indent=2) + "\n"
    unshared = json.loads(json.dumps(document))  # so that no value becomes an alias
    return yaml.dump(unshared, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, width=110)


def _values_in(data: Any) -> int:
    children = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return 1 + sum(map(_values_in, children))


def _document(config: Config) -> dict[str, Any]:
    suites = {}
    for name, source in config.suites.items():
        assert source.workload
        suite: dict[str, Any] = {source.workload.kind: source.workload.name, **_keys(merge(source.base))}
        if adjust := _needed_adjustments(replace(config, suites={name: source})):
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
    return [row[name] for row in rows] if len(rows) != 1 else rows[0][name]


def _sample(suite: Suite) -> Suite:
    """Returns the suite with one row of each axis that `adjust` neither reads nor sets."""
    keys = {key for entry in suite.adjust for key in (*entry.when, *entry.changes)}

    def sampled(axis: Axis) -> Axis:
        first = AxisValues(1, lambda: islice(axis.rows.values(), 1))
        return axis if axis.keys & keys else replace(axis, rows=first)

    return replace(suite, axes={name: sampled(axis) for name, axis in suite.axes.items()})


def _needed_adjustments(config: Config) -> list[Adjustment]:
    """Returns the `adjust` entries of a config of one suite that change a case under some family."""
    suites = [_sample(suite) for chain in _chains(config) for suite in config.resolve(chain)]
    make_id = IdMaker("", "", suites[0].workload)

    def ids(entries: list[Adjustment]) -> list[list[str]]:
        found = (map(make_id, combinations(replace(suite, adjust=entries))) for suite in suites)
        return [list(dict.fromkeys(each)) for each in found]

    needed = suites[0].adjust
    wanted = ids(needed)
    for entry in suites[0].adjust:
        if ids(without := [other for other in needed if other is not entry]) == wanted:
            needed = without
    return needed
