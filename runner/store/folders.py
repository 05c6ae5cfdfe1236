"""The results folder: one folder for each run, named by its id."""

import json
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.errors import UsageError, suggest
from runner.model import Job, Result, Run
from runner.store.journal import JOURNAL, Journal

_RESOLVED = "config.json"
_NESTING = 3


def new_run_id() -> str:
    """Sorts by time, and is unique across machines."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(3)}"


def run_folders(results: Path) -> list[Path]:
    """Oldest first, with those of any results folder that was copied in whole."""
    found: list[Path] = []
    level = [results]
    for _ in range(_NESTING):
        inside = [path for folder in level for path in folder.glob("[!.]*/")]
        runs = {path for path in inside if os.access(path / JOURNAL, os.F_OK)}
        found += runs
        level = [path for path in inside if path not in runs]
    return sorted(found, key=lambda path: (path.name, str(path)))


def find_run(name: str, results: Path) -> Path:
    """The folder of a run that is given by its id, its folder, or as `latest`."""
    folders = run_folders(results)
    if name == "latest" and folders:
        return folders[-1]
    for folder in (results / name, Path(name), *(folder for folder in folders if folder.name == name)):
        if (folder / JOURNAL).is_file():
            return folder
    hint = suggest(name, (folder.name for folder in reversed(folders))) if folders else "it holds no runs"
    raise UsageError(f"no run '{name}' in {results}; {hint}")


def resolved_config(jobs: Sequence[Job]) -> dict[str, Any]:
    """All that decides what the jobs measure, by device and then by `config/suite`."""
    resolved: dict[str, Any] = {}
    for job in jobs:
        case = job.case
        suite = resolved.setdefault(job.device.id, {}).setdefault(
            f"{case.config}/{case.suite}", {"workload": case.workload, "settings": case.settings, "cases": {}}
        )
        suite["cases"][case.id] = {"backend": job.backend, "params": case.params}
    return resolved


def read_resolved_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _RESOLVED).read_bytes()))
    except ValueError as error:
        raise UsageError(f"{folder / _RESOLVED}: damaged ({error})") from error


def tolerances_of(run: Run) -> Callable[[Result], float | None]:
    """As the run's suites set them."""
    resolved = {}
    with suppress(OSError, UsageError):  # a journal alone is a whole run
        resolved = read_resolved_config(run.folder) if run.folder else {}

    def tolerance(result: Result) -> float | None:
        suite = resolved.get(result.device, {}).get(f"{result.config}/{result.suite}", {})
        value: float | None = suite.get("settings", {}).get("tolerance_percent")
        return value

    return tolerance


def create_run(results: Path, run: Run, jobs: Sequence[Job]) -> Path:
    """Makes the run's folder. It appears whole or not at all."""
    draft = results / f".{run.id}"
    try:
        draft.mkdir(parents=True)
        (draft / _RESOLVED).write_text(json.dumps(resolved_config(jobs)))
        with Journal(draft) as journal:
            journal.begin(run)
        return draft.rename(results / run.id)
    except OSError as error:
        raise UsageError(f"cannot write results to {results}: {error.strerror}") from error
