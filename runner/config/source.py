"""A config as its file gives it, before any family is chosen."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner import families
from runner.config.document import Place, read_document
from runner.config.suites import Layer, Suite, mapping_at, merge, read_layer, refuse_unused
from runner.config.values import Reader
from runner.errors import UsageError, suggest
from runner.families import Chain
from runner.fields import text
from runner.model.settings import Settings
from runner.spec import registry
from runner.spec.workload import Workload

NAME = text("Part of every case's id.", minLength=1, maxLength=200, **{"not": {"pattern": "/"}})
TOP_LEVEL = {
    "type": "object",
    "properties": {
        "$schema": text("Where an editor finds this schema."),
        "name": NAME,
        "description": text("A note for readers of the config."),
        "defaults": {"description": "Suite keys that apply to every suite."},
        "suites": {"type": "object", "minProperties": 1, "propertyNames": NAME},
    },
    "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
    "required": ["suites"],
    "additionalProperties": False,
}
NAMED_KINDS = ("benchmark", "tool")  # these keys hold the name of a workload
KINDS = (*NAMED_KINDS, "command", "python")
_DEFINITION = re.compile(r"/|\.(ya?ml|json)$", re.IGNORECASE)

Part = tuple[dict[str, Any], Place]


@dataclass
class SuiteSource:
    workload: Workload | None  # None once a problem with it has been reported
    place: Place
    base: list[Layer]
    inline: list[tuple[str, Layer]] = field(default_factory=list)  # by family
    family_files: list[tuple[str, Layer]] = field(default_factory=list)  # by family
    final: list[Layer] = field(default_factory=list)  # --override
    flags: list[Layer] = field(default_factory=list)  # --set, then --timing


@dataclass(frozen=True)
class Config:
    name: str
    path: Path
    suites: dict[str, SuiteSource]

    def families(self) -> list[str]:
        """Returns every family that some override names."""
        keyed = (pair for suite in self.suites.values() for pair in (*suite.inline, *suite.family_files))
        return sorted({family for family, _ in keyed})

    def resolve(self, chain: Chain, with_flags: bool = True) -> list[Suite]:
        """Returns the enabled suites of a machine that belongs to the families in `chain`."""
        suites = []
        for name, source in self.suites.items():
            overrides = [
                layer
                for group in (source.inline, source.family_files)
                for wanted in chain
                for family, layer in group
                if family == wanted
            ]
            total = merge([*source.base, *overrides, *source.final, *(source.flags if with_flags else ())])
            if source.workload and total.settings.get("enabled", True):
                suites.append(
                    Suite(
                        config=self.name,
                        name=name,
                        workload=source.workload,
                        axes={key: axis for key, axis in total.axes.items() if axis},
                        exclude=total.exclude or [],
                        adjust=total.adjust or [],
                        settings=source.workload.settings_type(**total.settings),
                        limit_places=total.limit_places,
                        directory=self.path.absolute().parent,
                        place=source.place,
                        sound=total.sound,
                    )
                )
        return suites


def family_at(name: str, place: Place) -> str | None:
    try:
        return families.chain(name)[-1]
    except UsageError as error:
        place.report(str(error))
        return None


def read_config(data: Any, place: Place, path: Path) -> Config:
    """Reads a config in our own format."""
    top = Reader(TOP_LEVEL)(data, place)
    top = top if isinstance(top, dict) else {}
    defaults = (mapping_at(top.get("defaults"), place.at("defaults")), place.at("defaults"))
    entries = top["suites"] if isinstance(top.get("suites"), dict) else {}
    suites, readings = {}, _Readings()
    for name, entry in entries.items():
        where = place.at("suites", name)
        suites[name] = _read_suite(
            [defaults, (mapping_at(entry, where), where)], path.absolute().parent, readings
        )
    readings.refuse_unused()
    return Config(str(top.get("name", path.stem)), path, suites)


class _Readings:
    """The layers that each mapping of a config was read as: `defaults` is read once for each suite."""

    def __init__(self) -> None:
        self._by_place: dict[str, list[tuple[Workload | None, Layer]]] = {}

    def read(
        self, data: Any, place: Place, workload: Workload | None, handled: Collection[str] = ()
    ) -> Layer:
        layer = read_layer(data, place, workload, handled)
        self._by_place.setdefault(str(place), []).append((workload, layer))
        return layer

    def refuse_unused(self) -> None:
        for readings in self._by_place.values():
            refuse_unused(readings)


def _read_suite(parts: list[Part], folder: Path, readings: _Readings) -> SuiteSource:
    own = parts[-1][0]
    data, place = next((part for part in reversed(parts) if not part[0].keys().isdisjoint(KINDS)), parts[-1])
    workload = None
    if len(data.keys() & KINDS) != 1:
        place.report("a suite needs exactly one of 'benchmark', 'tool', 'command' and 'python'")
    elif not _DEFINITION.search(file := str(data.get("tool", "")).strip()):
        workload = _workload(data, place)
    elif definition := _definition(folder / file, place.at("tool")):
        workload = registry.find("command")
        parts = [parts[0], definition, parts[1]] if data is own else [definition, *parts]
    handled = (*NAMED_KINDS, "overrides")
    suite = SuiteSource(workload, parts[-1][1], [readings.read(*part, workload, handled) for part in parts])
    for data, place in parts:
        for family, override in mapping_at(data.get("overrides"), place.at("overrides")).items():
            where = place.at("overrides", family)
            layer = readings.read(override, where, workload)
            if name := family_at(family, where):
                suite.inline.append((name, layer))
    return suite


def _workload(data: dict[str, Any], place: Place) -> Workload | None:
    (kind,) = data.keys() & KINDS
    name = str(data[kind]).strip() if kind in NAMED_KINDS else kind
    if (workload := registry.find(name)) and workload.kind == kind:
        return workload
    names = (workload.name for workload in registry.workloads().values() if workload.kind == kind)
    place.at(kind).report(f"unknown {kind} '{name}'; {suggest(name, names)}")
    return None


def _definition(path: Path, named_at: Place) -> Part | None:
    """Reads a user's tool: a file that holds a command suite's keys. Its paths start from its own folder."""
    try:
        data, place = read_document(path, named_at.problems)
    except UsageError as error:
        named_at.report(str(error))
        return None
    data = {key: value for key, value in mapping_at(data, place).items() if not key.startswith(("$", "x-"))}
    if data.keys() & KINDS != {"command"}:
        place.report("a tool's definition needs 'command', and none of 'benchmark', 'tool' and 'python'")
        return None
    for key in data.keys() & ("command", "launcher"):
        words = data[key] if isinstance(data[key], list) else [data[key]]
        if words and isinstance(words[0], str) and "/" in words[0] and not words[0].startswith("~"):
            data[key] = [str(path.parent / words[0]), *words[1:]]
    if isinstance(cwd := data.get("cwd", "."), str) and not cwd.startswith("~"):
        data["cwd"] = str(path.parent / cwd)
    return data, place


def read_definition(path: Path) -> Settings:
    """Returns the settings that a tool's definition gives, outside any config."""
    place = Place(str(path), [])
    suite = _read_suite(
        [({}, place), ({"tool": str(path.absolute())}, place)], Path(), readings := _Readings()
    )
    readings.refuse_unused()
    if place.problems or not suite.workload:
        raise UsageError(*place.problems)
    return suite.workload.settings_type(**merge(suite.base).settings)
