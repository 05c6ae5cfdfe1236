"""Finds configs and applies what overrides them: family files, `--override` and `--set`."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from runner.config.document import Place, parse_yaml, read_document
from runner.config.source import Config, SuiteSource, family_at
from runner.config.suites import Layer, mapping_at, read_layer, refuse_unused
from runner.errors import UsageError, suggest
from runner.resources import CONFIGS

_SUFFIXES = (".yaml", ".yml", ".json")
_GLOB = re.compile(r"[*?[]")

# Turns a document into a config. `config.source.read_config` does so for our own format.
ConfigReader = Callable[[Any, Place, Path], Config]


def _documents_in(folder: Path) -> list[Path]:
    found = (path for path in folder.glob("*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in found if not path.name.startswith("."))


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in _documents_in(CONFIGS)}


def find_config(name: str) -> Path:
    """Returns the file of that name, or else the shipped config of that name."""
    path, shipped = Path(name), shipped_configs()
    if path.exists() and not path.is_dir():
        return path
    if name in shipped:
        return shipped[name]
    near = [*shipped, *map(str, _documents_in(path.parent))]
    raise UsageError(f"{name}: no such file or shipped config; {suggest(name, near)}")


@contextmanager
def _gathering(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        problems.extend(error.problems)


def load(
    names: Sequence[str],
    overrides: Sequence[str],
    sets: Sequence[str],
    problems: list[str],
    read: ConfigReader,
) -> list[Config]:
    """Reads everything that it can, and adds all that is wrong to `problems`."""
    configs: dict[str, Config] = {}
    for name in names:
        with _gathering(problems):
            config = _load_one(find_config(name), problems, read)
            if config.name in configs:
                other = configs[config.name].path
                raise UsageError(f"{name}: {other} is also called '{config.name}'; give one another 'name'")
            configs[config.name] = config
    if len(configs) == len(names):
        for name in overrides:
            with _gathering(problems):
                _apply_override(Path(name), configs, problems)
        for assignment in sets:
            with _gathering(problems):
                _apply_set(assignment, list(configs.values()), problems)
    return list(configs.values())


def _load_one(path: Path, problems: list[str], read: ConfigReader) -> Config:
    data, place = read_document(path, problems)
    config = read(data, place, path)
    for file in _documents_in(path.parent / "families"):
        with _gathering(problems):
            _apply_family_file(file, config, problems)
    return config


def _entries(path: Path, problems: list[str]) -> tuple[dict[str, Any], Place]:
    data, place = read_document(path, problems)
    entries = mapping_at(data, place).items()
    return {key: value for key, value in entries if key != "$schema" and not key.startswith("x-")}, place


def _apply_family_file(path: Path, config: Config, problems: list[str]) -> None:
    entries, place = _entries(path, problems)
    # One family file serves many configs, so it may well name others.
    if config.name in entries and (family := family_at(path.stem, place)):
        for suite, layer in _layers(entries[config.name], place.at(config.name), [config]):
            suite.family_files.append((family, layer))


def _apply_override(path: Path, configs: dict[str, Config], problems: list[str]) -> None:
    entries, place = _entries(path, problems)
    if entries.keys().isdisjoint(configs):
        first = next(iter(entries), "")
        place.at(*list(entries)[:1]).report(f"names none of the configs given; {suggest(first, configs)}")
    for name in entries.keys() & configs:
        for suite, layer in _layers(entries[name], place.at(name), [configs[name]]):
            suite.final.append(layer)


def _apply_set(assignment: str, configs: list[Config], problems: list[str]) -> None:
    target, equals, text = assignment.partition("=")
    source = f"--set {target if 'env' in target.split('.') else assignment}"  # a variable may hold a secret
    target = target.strip()
    if target.startswith("defaults."):
        target = "suites.*." + target.removeprefix("defaults.")
    # A suite's name may hold dots.
    names = [name for config in configs for name in config.suites if target.startswith(f"suites.{name}.")]
    suite = max(names, key=len, default=[*target.split("."), ""][1])
    if not equals or not target.startswith(f"suites.{suite}."):
        raise UsageError(f"{source}: expected suites.SUITE.KEY=VALUE or defaults.KEY=VALUE")
    if not text.strip():
        raise UsageError(f"{source}: the value is missing; null removes a key")
    keys = target.removeprefix(f"suites.{suite}.").split(".")
    value = parse_yaml(text, Place(source, problems), tuple(keys))
    for key in reversed(keys):
        value = {key: value}
    for matched, layer in _layers({suite: value}, Place(source, problems, pinned=True), configs):
        matched.flags.append(layer)


def _layers(data: Any, place: Place, configs: list[Config]) -> Iterator[tuple[SuiteSource, Layer]]:
    """Reads overrides that are keyed by a suite's name, or by a glob of names."""
    names = [name for config in configs for name in config.suites]
    for key, override in mapping_at(data, place).items():
        meant = dict.fromkeys([key, *(fnmatch.filter(names, key) if _GLOB.search(key) else ())])
        matched = [config.suites[name] for config in configs for name in meant if name in config.suites]
        if not matched:
            place.at(key).report(f"unknown suite '{key}'; {suggest(key, names)}")
        readings = [
            (suite.workload, read_layer(override, place.at(key), suite.workload)) for suite in matched
        ]
        refuse_unused(readings)
        yield from zip(matched, (layer for _, layer in readings), strict=True)
