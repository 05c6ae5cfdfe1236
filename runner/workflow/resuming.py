"""Refuses to resume a run whose later figures would not belong with its earlier ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.errors import UsageError
from runner.model import Job, Run
from runner.store.plans import read_resolved_config, resolved_config

# These change no figure, and a longer time-out is often why a run is resumed.
_FREE = dict.fromkeys(("timeout", "tolerance_percent", "description"))


def _refuse_resume(folder: Path | None, change: str) -> UsageError:
    return UsageError(f"{folder}: cannot resume, as {change}; its figures would not belong together")


def check_same_jobs(folder: Path, jobs: Sequence[Job]) -> None:
    before, now = read_resolved_config(folder), resolved_config(jobs)
    if before.keys() != now.keys():
        raise _refuse_resume(folder, f"it ran on {', '.join(before)}, not {', '.join(now)}")
    for device in now:
        for suite in {**before[device], **now[device]}:
            old, new = (
                {**entry, "settings": {**entry.get("settings", {}), **_FREE}}
                for entry in (before[device].get(suite, {}), now[device].get(suite, {}))
            )
            if old != new:
                raise _refuse_resume(folder, f"suite {suite} has changed (config, overrides or flags)")


def check_same_environment(stored: Run, environment: dict[str, Any]) -> None:
    for key, device in environment["devices"].items():
        for fact in ("name", "driver", "libraries"):
            if (before := stored.environment["devices"].get(key, {}).get(fact)) != device[fact]:
                raise _refuse_resume(stored.folder, f"the {fact} changed from {before} to {device[fact]}")


def check_same_filing(stored: Run, machine: str | None, labels: Mapping[str, str]) -> None:
    if machine not in (None, stored.machine):
        raise _refuse_resume(stored.folder, f"it ran as machine {stored.machine_name}, not {machine}")
    for key, value in labels.items():
        if stored.labels.get(key) != value:
            raise _refuse_resume(
                stored.folder, f"its label {key} is {stored.labels.get(key, 'unset')}, not {value}"
            )
