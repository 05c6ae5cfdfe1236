"""Describes a judged run as a whole: what changed around it, and what it could not judge."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from runner.errors import first_few
from runner.model import Difference, Missing, Result, Run

_DEVICE_FACTS = ("name", "driver", "memory_bytes")
# The rest of a device's state, such as the present speed of its link, differs from one minute to the next.
_SETTINGS = ("limit", "max", "mode", "bios", "width")
_HASH_DIGITS = 12


def noise_problems(results: Iterable[Result], advice: str = "") -> list[str]:
    """Returns the problem that cases which are too noisy to judge make, with what to do about it."""
    cases = [r.id for r in results if any(m.verdict and m.verdict.category == "too noisy" for m in r.metrics)]
    if not cases:
        return []
    return [
        f"{len(cases)} case(s) are too noisy to judge ({first_few(cases)}); {advice}measure for longer or "
        "on a quieter machine, or set the suite's tolerance_percent above the noise"
    ]


def missing_problems(gone: Sequence[Missing]) -> list[str]:
    """Returns the problem that missing cases make, unless all are marked as known."""
    if not (cases := [each.id for each in gone if not each.known]):
        return []
    return [
        f"{len(cases)} case(s) that earlier nights measured are missing ({first_few(cases)}); "
        "if that is meant, use `runner baseline accept`, or `runner history rename OLD NEW` after a rename"
    ]


def devices_of(run: Run) -> list[str]:
    devices = run.environment.get("devices", {})
    return sorted(devices, key=lambda key: devices[key].get("index", 0))


def _facts(run: Run) -> dict[str, Any]:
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
    for result in run.results:
        for key, value in {"back end": result.backend, **result.method}.items():
            ways.setdefault(key, set()).add(str(value))
    return known | {key: ", ".join(sorted(values)) for key, values in ways.items()}


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def differing(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[Difference, ...]:
    pairs = ((key, _text(before.get(key)), _text(after.get(key))) for key in {**before, **after})
    return tuple(Difference(key, old, new) for key, old, new in pairs if old != new)


def _software_differences(pairs: Sequence[tuple[Result, Result]]) -> Iterator[Difference]:
    for old, new in pairs:
        if old.software and new.software and old.software != new.software:
            name = PurePath(new.software.path).name
            facts = (
                {
                    "path": each.path,
                    "version": each.version,
                    "sha256": each.sha256 and each.sha256[:_HASH_DIGITS],
                }
                for each in (old.software, new.software)
            )
            yield from (replace(each, what=f"{name} {each.what}") for each in differing(*facts))


def _command_differences(pairs: Sequence[tuple[Result, Result]]) -> Iterable[Difference]:
    """Returns the first command of each suite that changed."""
    found: dict[str, Difference] = {}
    for old, new in pairs:
        before, after = old.details.get("command"), new.details.get("command")
        if before and after and before != after:
            what = f"command of {new.config}/{new.suite}"
            found.setdefault(what, Difference(what, before, after))
    return found.values()


def differences(before: Run, after: Run) -> tuple[Difference, ...]:
    """Returns what differs in two runs' environments, and in how they measured the cases that both have."""
    earlier = {result.id: result for result in before.results if result.status != "skipped"}
    pairs = [(earlier[new.id], new) for new in after.results if new.id in earlier and new.status != "skipped"]
    passed = [pair for pair in pairs if pair[0].status == pair[1].status == "passed"]
    runs = (
        replace(run, results=tuple(pair[at] for pair in passed)) for at, run in enumerate((before, after))
    )
    found = (*differing(*map(_facts, runs)), *_software_differences(pairs), *_command_differences(pairs))
    return tuple(dict.fromkeys(found))


def in_words(found: Iterable[Difference]) -> str:
    return "; ".join(
        f"{each.what} was {each.before or 'unset'}, is {each.after or 'unset'}" for each in found
    )


def absence(result: Result | None) -> str | None:
    """Returns why a case that passed before has no figure now, or None if it failed."""
    if result is None:
        return "vanished"
    return f"now skipped: {result.reason}" if result.status == "skipped" else None
