"""Runs and results as JSON data: the shape of journals and of `--format json`."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from runner.model import Check, Difference, Metric, Missing, Result, Run, SuiteChange, Verdict

FORMAT_VERSION = 1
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


def known_fields(kind: type, data: dict[str, Any], **read: Any) -> dict[str, Any]:
    """A later release may add keys without changing the format's version."""
    return {name: data[name] for name in _names(kind) if name in data} | read


def _metric(data: dict[str, Any]) -> Metric:
    given = known_fields(Metric, data)
    if given.get("interval"):
        given["interval"] = tuple(given["interval"])
    if verdict := given.get("verdict"):
        given["verdict"] = Verdict(
            **known_fields(Verdict, verdict, figures=tuple(verdict.get("figures", ())))
        )
    return Metric(**given)


def result_from(data: dict[str, Any]) -> Result:
    nested: dict[str, Any] = {
        "metrics": tuple(map(_metric, data["metrics"])),
        "notes": tuple(data.get("notes", ())),
    }
    return Result(**known_fields(Result, data) | nested)


def _check(data: dict[str, Any]) -> Check:
    given = known_fields(Check, data, **{key: tuple(data.get(key, ())) for key in ("problems", "notes")})
    for key, kind in (("suites", SuiteChange), ("missing", Missing), ("differences", Difference)):
        given[key] = tuple(kind(**known_fields(kind, item)) for item in data.get(key, ()))
    return Check(**given)


def run_from(data: dict[str, Any]) -> Run:
    return Run(**known_fields(Run, data, check=_check(data["check"]) if data.get("check") else None))


def run_header(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _names(Run) if name not in ("results", "folder")}


def run_document(run: Run) -> dict[str, Any]:
    """What `--format json` prints, when dumped with `default=to_data`."""
    return {"format_version": FORMAT_VERSION, "run": run_header(run), "results": run.results}
