"""The results folder: one folder for each run, named by its id."""

import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from runner.errors import UsageError, first_few, suggest
from runner.model import Job, Run
from runner.model.runs import latest_plausible_time
from runner.store.durable import write_whole
from runner.store.journal import JOURNAL, Journal, read_header
from runner.store.plans import PLAN, resolved_config

_NESTING = 3
_ID_TIME = "%Y%m%d-%H%M%S"
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{9}")


def new_run_id() -> str:
    """Returns an id that sorts by time and is unique across machines."""
    now = datetime.now(UTC)
    return f"{now:{_ID_TIME}}-{now.microsecond // 1000:03}{secrets.token_hex(3)}"


def _id_of(folder: Path) -> str:
    """Returns a run's id: its folder's name, or from its journal if the folder was renamed."""
    if not _ID.fullmatch(folder.name):
        with suppress(OSError, UsageError):
            return read_header(folder).id
    return folder.name


def _by_id(results: Path) -> list[tuple[str, Path]]:
    found: list[Path] = []
    level = [results]
    for _ in range(_NESTING):
        inside = [path for folder in level for path in folder.glob("[!.]*/")]
        runs = {path for path in inside if os.access(path / JOURNAL, os.F_OK)}
        found += runs
        level = [path for path in inside if path not in runs]
    now = f"{latest_plausible_time():{_ID_TIME}}"
    by_id = sorted((_id_of(folder), folder) for folder in found)
    # A run that is dated in the future comes first, so that it is never the latest.
    return sorted(by_id, key=lambda run: not (_ID.fullmatch(run[0]) and run[0] > now))


def run_folders(results: Path) -> list[Path]:
    """Returns the runs' folders, oldest first, with those of any results folder that was copied in."""
    return [folder for _, folder in _by_id(results)]


def find_run(name: str, results: Path) -> Path:
    """Finds a run's folder by its id or the start of that, by its path or a label, or as `latest~N`."""
    back = re.fullmatch(r"latest(?:~(\d{1,9}))?", name)
    for folder in () if back or not name else (results / name, Path(name)):
        if os.access(folder / JOURNAL, os.F_OK):
            return folder
    runs = dict(reversed(_by_id(results)))
    if "=" in name:
        return _labelled(name, list(runs.values()), results)
    ids = list(runs)[int(back[1] or 0) :][:1] if back else [key for key in runs if key.startswith(name)]
    if name and len(ids) == 1:
        return runs[ids[0]]
    if back or not runs:
        hint = f"it holds {len(runs)} run(s)" if runs else "it holds no runs"
    else:
        hint = f"{len(ids)} begin so: {', '.join(ids[:5])}" if name and ids else suggest(name, runs)
    raise UsageError(f"no run '{name}' in {results}; {hint}")


def _labelled(name: str, newest_first: Sequence[Path], results: Path) -> Path:
    """Finds the newest run with the label KEY=VALUE, which is a trial only if no other has it.

    A commit may be shortened, as in git.
    """
    key, _, wanted = map(str.strip, name.partition("="))
    by_value: dict[str, list[Run]] = {}
    for folder in newest_first:
        with suppress(OSError, UsageError):
            if key in (run := read_header(folder)).labels and run.environment["devices"]:
                by_value.setdefault(run.labels[key], []).append(run)
    begun = [value for value in by_value if key == "commit" and wanted and value.startswith(wanted)]
    values = [wanted] if wanted in by_value else begun
    if len(values) != 1:
        hint = f"{len(values)} begin so: {first_few(values)}" if values else suggest(wanted, by_value)
        raise UsageError(f"no run '{name}' in {results}; {hint if by_value else f'none has the label {key}'}")
    found = min(by_value[values[0]], key=lambda run: run.is_trial).folder
    assert found
    return found


def results_of(folder: Path, results: Path) -> Path:
    """Returns the results folder that a run belongs to: `results`, unless the run lies elsewhere."""
    inside = any(where(folder).is_relative_to(where(results)) for where in (Path.absolute, Path.resolve))
    return results if inside and folder.resolve() != results.resolve() else folder.resolve().parent


def _unwritable(results: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write results to {results}: {error.strerror}")


def require_writable(results: Path) -> None:
    """Makes the results folder. Raises UsageError if no run could be stored in it."""
    try:
        results.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=results).close()
    except OSError as error:
        raise _unwritable(results, error) from error


def create_run(results: Path, run: Run, jobs: Sequence[Job]) -> Path:
    """Makes the run's folder. It appears whole or not at all."""
    draft = results / f".{run.id}"
    try:
        draft.mkdir(parents=True)
        write_whole(draft / PLAN, json.dumps(resolved_config(jobs)))
        with Journal(draft) as journal:
            journal.begin(run)
        return draft.rename(results / run.id)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise _unwritable(results, error) from error
