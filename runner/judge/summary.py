"""What is said of a judged run as a whole: its suites' means, and what changed around it."""

import json
import math
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from runner.model import Difference, Result, Run, SuiteChange

_DEVICE_FACTS = ("name", "driver", "memory_bytes")
# The rest of a device's state, such as the present speed of its link, differs from one minute to the next.
_SETTINGS = ("limit", "max", "mode", "bios", "width")


def suite_changes(results: Iterable[Result]) -> tuple[SuiteChange, ...]:
    suites: dict[tuple[str, str, str], list[float]] = {}
    for result in results:
        changes = (metric.verdict.change_percent for metric in result.metrics if metric.verdict)
        # A figure that fell to nothing has no logarithm.
        if logs := [math.log1p(change / 100) for change in changes if change is not None and change > -100]:
            suites.setdefault((result.config, result.averaged_as, result.device), []).append(fmean(logs))
    return tuple(
        SuiteChange(*suite, round(100 * math.expm1(fmean(logs)), 4), len(logs))
        for suite, logs in suites.items()
    )


def devices_of(run: Run) -> list[str]:
    devices = run.environment.get("devices", {})
    return sorted(devices, key=lambda key: devices[key].get("index", 0))


def _facts(run: Run, methods: bool) -> dict[str, Any]:
    known: dict[str, object] = {"machine": run.machine_name, "runner": run.environment.get("runner")}
    known |= {f"label {key}": value for key, value in run.labels.items()}
    known |= {f"host {key}": value for key, value in run.environment.get("host", {}).items()}
    for position, key in enumerate(devices_of(run)):
        device = run.environment["devices"][key]
        state = device.get("state", {})
        found = {name: device.get(name) for name in _DEVICE_FACTS} | device.get("libraries", {})
        found |= {name: value for name, value in state.items() if any(word in name for word in _SETTINGS)}
        found |= {} if run.machine else {"id": key}
        prefix = f"device {position}" if position else "device"
        known |= {f"{prefix} {name}": value for name, value in found.items()}
    ways: dict[str, set[str]] = {}
    for result in run.results if methods else ():
        for key, value in {"back end": result.backend, **result.method}.items():
            ways.setdefault(key, set()).add(str(value))
    return known | {key: ", ".join(sorted(values)) for key, values in ways.items()}


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def differing(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[Difference, ...]:
    pairs = ((key, _text(before.get(key)), _text(after.get(key))) for key in {**before, **after})
    return tuple(Difference(key, old, new) for key, old, new in pairs if old != new)


def differences(before: Run, after: Run) -> tuple[Difference, ...]:
    """How they were measured counts only where `before` has its results."""
    return differing(*(_facts(run, bool(before.results)) for run in (before, after)))


def in_words(found: Iterable[Difference]) -> str:
    return "; ".join(
        f"{each.what} was {each.before or 'unset'}, is {each.after or 'unset'}" for each in found
    )


def absence(result: Result | None) -> str | None:
    """Why a case that passed before has no figure now. A failure speaks for itself."""
    if result is None:
        return "vanished"
    return f"now skipped: {result.reason}" if result.status == "skipped" else None
