"""Writes family files of `expect` limits, at the points where a fleet's devices become outliers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

import yaml

from runner.errors import UsageError
from runner.exports.files import check_writable, write_file
from runner.exports.text import printable
from runner.judge.peers.records import Assessment, Spread

_MARK = "# Written by `runner fleet limits`, which replaces this file for as long as this line opens it.\n"
_DIGITS = 4
_LOOSE_PERCENT = 25


def family_files(assessment: Assessment, say: Callable[[str], None]) -> dict[str, str]:
    """Returns the text of each family's file."""
    families: dict[str, list[Spread]] = defaultdict(list)
    for series in assessment.series:
        families[series.family].append(series)
    tolerance = assessment.rule.tolerance_percent
    files = {name: text for name, found in families.items() if (text := _file(name, found, tolerance, say))}
    if not files:
        raise UsageError("no limits can be set: no two like devices passed a case with figures that agree")
    return files


def _file(family: str, found: Sequence[Spread], tolerance: float, say: Callable[[str], None]) -> str | None:
    models = sorted({series.model for series in found})
    if len(models) > 1:
        say(f"{' and '.join(models)} are all of family {family}, so each limit is the slowest model's")
    metrics: dict[tuple[str, str, str], list[Spread]] = defaultdict(list)
    for series in _reported_by_all(found):
        metrics[series.config, series.suite, series.metric].append(series)
    data: dict[str, Any] = {}
    for (config, suite, metric), alike in metrics.items():
        if limits := _limits(alike):
            data.setdefault(config, {}).setdefault(suite, {"expect": {}})["expect"][metric] = limits
        if loose := sum(series.limit_percent > max(_LOOSE_PERCENT, tolerance) for series in alike):
            say(
                f"{config}/{suite}: {metric} varies so much in {loose} series that the limit is missing or "
                f"over {_LOOSE_PERCENT}% from the median; write those limits by hand"
            )
    basis = printable(f"From up to {max(series.peers for series in found):,} devices: {', '.join(models)}.")
    text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=200, allow_unicode=True)
    return f"{_MARK}# {basis}\n{text}" if data else None


def _reported_by_all(found: Sequence[Spread]) -> list[Spread]:
    """Returns the metrics that every device reported. A limit fails a device that lacks its metric."""
    keys = [(series.case, series.metric, *series.labels.items()) for series in found]
    devices: Counter[Any] = Counter()
    most: Counter[str] = Counter()
    for key, series in zip(keys, found, strict=True):
        devices[key] += series.peers
        most[series.case] = max(most[series.case], devices[key])
    return [series for key, series in zip(keys, found, strict=True) if devices[key] == most[series.case]]


def _limits(alike: Sequence[Spread]) -> list[dict[str, Any]]:
    """Returns a metric's limits. Where one matches several series, it is the loosest of their limits."""
    conditions = [_conditions(series) for series in alike]
    shapes = {frozenset(condition) for condition in conditions}
    matched: dict[frozenset[Any], list[Spread]] = defaultdict(list)
    for series, condition in zip(alike, conditions, strict=True):
        for shape in (shape for shape in shapes if shape <= condition.keys()):
            matched[frozenset((key, condition[key]) for key in shape)].append(series)
    own = {frozenset(condition.items()): series for series, condition in zip(alike, conditions, strict=True)}
    limits = []
    for key, series in own.items():
        if bound := _bound(matched[key]):
            # A list under `when` means any of its values.
            when = {
                name: [value] if isinstance(value, list) else value for name, value in series.params.items()
            }
            limits.append({k: v for k, v in (("when", when), ("labels", dict(series.labels))) if v} | bound)
    return limits


def _conditions(series: Spread) -> dict[tuple[str, str], str]:
    groups = {"when": series.params, "labels": series.labels}
    return {(kind, key): repr(value) for kind, group in groups.items() for key, value in group.items()}


def _bound(matched: Sequence[Spread]) -> dict[str, float]:
    values = [limit for series in matched if (limit := series.limit) is not None]
    if len(values) < len(matched):
        return {}
    if matched[0].better == "higher":
        return {"min": float(Context(_DIGITS, ROUND_FLOOR).create_decimal(min(values)))}
    return {"max": float(Context(_DIGITS, ROUND_CEILING).create_decimal(max(values)))}


def write_files(files: Mapping[str, str], folder: Path) -> Iterable[Path]:
    """Writes the files, and refuses to replace a family file that a person wrote."""
    paths = {folder / f"{family}.yaml": text for family, text in files.items()}
    if any(path.parent != folder for path in paths):
        raise UsageError(f"the results name a family that is no file name: {', '.join(files)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
    for path in paths:
        check_writable(path)
        if path.exists() and not path.read_bytes().startswith(_MARK.strip().encode()):
            raise UsageError(
                f"{path} exists and was not written by this command. "
                "Choose another folder, and pass the new file with --override or merge the two"
            )
    for path, text in paths.items():
        write_file(path, text)
    return paths
