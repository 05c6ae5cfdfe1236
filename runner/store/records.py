"""Runs and results as JSON data: the shape of journals and of `--format json`."""

from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from runner.errors import UsageError
from runner.model import Run

# The newest format that this release reads. Raise it only for a change that an older release would misread.
FORMAT_VERSION = 2
_ALWAYS = ("reason", "metrics", "labels", "params")


@cache
def _names(kind: type) -> tuple[str, ...]:
    # A result opens with what it is about, although those fields are declared last.
    return tuple(field.name for field in sorted(fields(kind), key=lambda field: not field.kw_only))


def to_data(record: Any) -> dict[str, Any]:
    """A dataclass's fields, less the empty ones. Give it to `json.dumps` as `default`."""
    if not is_dataclass(record):
        raise TypeError(f"{record!r} cannot be stored")
    kind: type = type(record)
    items = ((name, getattr(record, name)) for name in _names(kind))
    return {name: value for name, value in items if value not in (None, (), {}) or name in _ALWAYS}


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(f"{path}: format {version} is newer than {FORMAT_VERSION}; upgrade runner")


def format_of(run: Run) -> int:
    """Returns the oldest format that holds a run. A reader of format 1 would take a trial for a night."""
    return 2 if run.is_trial else 1


def run_header(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _names(Run) if name not in ("results", "folder")}


def run_document(run: Run) -> dict[str, Any]:
    """What `--format json` prints, when dumped with `default=to_data`."""
    return {"format_version": format_of(run), "run": run_header(run), "results": run.results}
