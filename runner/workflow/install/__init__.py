"""Schedules `runner nightly` with cron or systemd, to run as it would in the present shell."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.execute.environment import suite_variables
from runner.execute.schedule import Scheduler
from runner.secrets import MASK
from runner.workflow import set_secrets
from runner.workflow.install import cron, systemd, variables
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection


@dataclass(frozen=True)
class Pinned:
    """What a scheduled night runs."""

    selection: Selection  # with no secret in it
    backends: list[str]
    secrets: dict[str, str]  # the variables that its suites need


def default_name(configs: Sequence[str], results: Path) -> str:
    """Returns the entry's name, which follows from its configs and its results folder."""
    stems = "-".join(sorted(Path(config).stem for config in configs))
    digest = hashlib.sha256(os.fsencode(results.resolve() / stems)).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', stems)[:40]}-{digest}"


def launcher() -> list[str]:
    """Returns the command that starts this installation. -P keeps the working folder off Python's path."""
    in_checkout = Path(__file__).resolve().parents[3] == Path.cwd()
    return [sys.executable, *([] if in_checkout else ["-P"]), "-m", "runner"]


def pin(selection: Selection) -> Pinned:
    """Fixes the selection's devices and back end, which must open now, and collects its secrets."""
    jobs = place(selection, Machine())
    devices = list(dict.fromkeys(job.device for job in jobs))
    with Scheduler(jobs, selection.bin_dir) as scheduler:
        scheduler.describe(jobs)
    backends = sorted({job.backend for job in jobs})
    cases = [job.case for job in jobs]
    selection, secrets = set_secrets.take_out(selection, cases)
    for case in cases:
        env = case.settings.env or {}
        named = [*case.settings.secrets, *(name for name, value in env.items() if MASK in (value or ""))]
        secrets |= {name: suite_variables(case)[name] for name in named}
    pinned = replace(
        selection,
        family=selection.anchored().family or ("cpu" if devices[0].vendor == "cpu" else None),
        device=",".join(device.id for device in devices),
        backend=backends[0] if len(backends) == 1 else selection.backend,
    )
    return Pinned(pinned, backends, secrets)


def remove(name: str) -> bool:
    """Removes the entry and its variables, and returns whether there was an entry."""
    removed = [cron.remove(name), systemd.remove(name)]
    variables.file_of(name).unlink(missing_ok=True)
    return any(removed)
