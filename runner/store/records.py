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
_EMPTY: tuple[object, ...] = (None, (), {})


@cache
def _names(kind: type) -> tuple[str, ...]:
    if not is_dataclass(kind):
        raise TypeError(f"a {kind.__name__} cannot be stored")
    # A result opens with what it is about, although those fields are declared last.
    return tuple(field.name for field in sorted(fields(kind), key=lambda field: not field.kw_only))


def to_data(record: Any) -> dict[str, Any]:
    """Returns a dataclass's fields without the empty ones. Pass it to `json.dumps` as `default`."""
    kind: type = type(record)
    return {
        name: value
        for name in _names(kind)
        if (value := getattr(record, name)) or value not in _EMPTY or name in _ALWAYS
    }


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(f"{path}: format {version} is newer than {FORMAT_VERSION}; upgrade runner")


def format_of(run: Run) -> int:
    """Returns the oldest format that holds a run. A reader of format 1 would take a trial for a night."""
    return 2 if run.is_trial else 1


def run_header(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _names(Run) if name not in ("results", "folder")}


def run_document(run: Run) -> dict[str, Any]:
    """Returns the document that `--format json` prints. Dump it with `default=to_data`."""
    return {"format_version": format_of(run), "run": run_header(run), "results": run.results}
