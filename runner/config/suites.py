"""Suites, and the layers of overrides that they are merged from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from runner.config.axes import Axis, AxisReader
from runner.config.document import Place
from runner.config.values import Reader
from runner.errors import first_few, suggest
from runner.fields import Schema
from runner.model import Params
from runner.model.settings import Settings
from runner.spec import registry
from runner.spec.workload import Workload

# Matches a case whose every named parameter has one of the listed values.
Condition = Mapping[str, list[Any]]

_CONDITION = {"type": "object", "minProperties": 1}
STRUCTURE: dict[str, Schema] = {
    "matrix": {"description": "Axes whose product gives the cases.", "type": "object"},
    "exclude": {"description": "Drop cases that match any of these.", "type": "array", "items": _CONDITION},
    "adjust": {
        "description": "Change parameters of the cases that match.",
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"when": _CONDITION, "set": _CONDITION},
            "required": ["when", "set"],
            "additionalProperties": False,
        },
    },
}
_MAX_CONDITION_VALUES = 10_000


class Adjustment(NamedTuple):
    """One entry of `adjust`."""

    when: Condition
    changes: Params
    place: Place | None = None  # None for one that was not written as such, and need not match a case


@dataclass(frozen=True)
class Layer:
    """The keys that one override, or the suite itself, sets. A None removes an earlier layer's value."""

    axes: Mapping[str, Axis | None] = field(default_factory=dict)
    exclude: list[tuple[Condition, Place]] | None = None
    adjust: list[Adjustment] | None = None
    settings: Params = field(default_factory=dict)
    limit_places: Mapping[str, Place] = field(default_factory=dict)  # of each metric's entry in `expect`
    unused: Mapping[str, Place] = field(default_factory=dict)  # the keys that the suite's workload lacks
    sound: bool = True  # false once reading it has reported a problem


@dataclass(frozen=True)
class Suite:
    """A suite with every override applied."""

    config: str
    name: str
    workload: Workload
    axes: Mapping[str, Axis]
    exclude: list[tuple[Condition, Place]]
    adjust: list[Adjustment]
    settings: Settings
    limit_places: Mapping[str, Place]
    directory: Path
    place: Place
    sound: bool


def mapping_at(data: Any, place: Place) -> dict[str, Any]:
    """Returns `data` if it is a mapping, or else an empty one. Any other value but null is reported."""
    if isinstance(data, dict):
        return data
    if data is not None:
        place.report(f"expected a mapping, found {data!r:.60}")
    return {}


def read_layer(data: Any, place: Place, workload: Workload | None, handled: Collection[str] = ()) -> Layer:
    """Reads suite keys, except those `handled` by the caller. With no workload, parameters go unread.

    A key that only other workloads have is left out. Pass the layer to `refuse_unused`.
    """
    own = {**STRUCTURE, **(workload.settings if workload else registry.settings())}
    given, unused, earlier_problems = {}, {}, len(place.problems)
    for key, value in mapping_at(data, place).items():
        if key in handled:
            continue
        if key in own:
            problems = len(place.problems)
            value = value if value is None else Reader(own[key])(value, place.at(key))
            if len(place.problems) == problems:
                given[key] = value
        elif workload and key in workload.params and not registry.is_setting(key):
            place.at(key).report("unknown key here; parameters go under 'matrix'")
        elif not registry.is_setting(key):
            place.at(key).report(f"unknown key; {suggest(key, [*own, *handled])}")
        elif value is not None:
            unused[key] = place.at(key)
    settings = {key: value for key, value in given.items() if key not in STRUCTURE}
    if workload is None:
        return Layer(settings=settings)

    reader = AxisReader(workload)

    def condition(item: dict[str, Any], where: Place) -> Condition:
        columns = {key: reader.series(key, value, where.at(key)) for key, value in item.items()}
        if any(series.count > _MAX_CONDITION_VALUES for series in columns.values()):
            where.report(f"a condition lists at most {_MAX_CONDITION_VALUES:,} values of a parameter")
            return {}
        return {key: list(series.values()) for key, series in columns.items()}

    def entries(key: str) -> list[tuple[Any, Place]]:
        return [(item, place.at(key, index)) for index, item in enumerate(given.get(key) or ())]

    axes = {
        name: None if value is None else reader.axis(name, value, place.at("matrix", name))
        for name, value in (given.get("matrix") or {}).items()
    }
    exclude = [(condition(item, where), where) for item, where in entries("exclude")]
    adjust = [
        Adjustment(condition(item["when"], where.at("when")), reader.row(item["set"], where.at("set")), where)
        for item, where in entries("adjust")
    ]
    return Layer(
        axes,
        exclude if "exclude" in given else None,
        adjust if "adjust" in given else None,
        settings,
        {metric: place.at("expect", metric) for metric in settings.get("expect") or ()},
        unused,
        sound=len(place.problems) == earlier_problems,
    )


def refuse_unused(readings: Sequence[tuple[Workload | None, Layer]]) -> None:
    """Reports each key of one mapping that none of the suites for which it was read can use."""
    for key, place in readings[0][1].unused.items() if readings else ():
        if all(key in layer.unused for _, layer in readings):
            lacking = first_few(workload.name for workload, _ in readings if workload)
            having = first_few(
                name for name, workload in registry.workloads().items() if key in workload.settings
            )
            place.report(f"has no effect on {lacking}; it is a key of {having}")


def _merged(base: Params, update: Params) -> dict[str, Any]:
    result = dict(base)
    for key, value in update.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = _merged(result[key], value)
        else:
            result[key] = value
    return result


def merge(layers: Iterable[Layer]) -> Layer:
    """Merges layers. Later ones win: axis by axis, setting by setting, and `exclude` and `adjust` whole."""
    total = Layer()
    for layer in layers:
        total = Layer(
            _merged(total.axes, layer.axes),
            total.exclude if layer.exclude is None else layer.exclude,
            total.adjust if layer.adjust is None else layer.adjust,
            _merged(total.settings, layer.settings),
            {**total.limit_places, **layer.limit_places},
            sound=total.sound and layer.sound,
        )
    return total
