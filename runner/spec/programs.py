"""Native programs: the suite keys that say how to start and read one, and the `command` workload."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from runner.model import Case
from runner.spec import registry
from runner.spec.declare import Schema, Workload, choice, flag, integer, number, text

if TYPE_CHECKING:
    from runner.programs.tool import Tool

NATIVE = "native"
# The list form of the type keeps a number from being taken for text, which could respell it.
_WORD = {"type": ["string"], "not": {"pattern": "\\x00"}}
_MAX_ENTRIES = 1000


def _list(description: str, items: Schema, **more: Any) -> Schema:
    return {"description": description, "type": "array", "items": items, "maxItems": _MAX_ENTRIES, **more}


_METRIC = {
    "type": ["object", "null"],
    "properties": {
        "unit": text("The unit, after any scale."),
        "better": choice("Which way is better.", "higher", "lower"),
        "name": text("The metric's name, if not the column's.", minLength=1),
        "scale": number("Multiplies what was printed.", exclusiveMinimum=0),
        "allow_zero": flag("Whether zero or less is a figure, and not a failure."),
        "pattern": text("A regular expression with one group, around the number."),
    },
    "additionalProperties": False,
}
COMMAND_SETTINGS = {
    "command": _list("The program and its arguments, each a template.", _WORD, minItems=1),
    "parse": text("csv, json, regex, or the name of an installed parser."),
    "pattern": _list("Regular expressions, whose named groups are the columns.", text("")),
    "metrics": {
        "description": "The columns to keep, the headline first.",
        "type": "object",
        "additionalProperties": _METRIC,
        "maxProperties": _MAX_ENTRIES,
    },
    "labels": _list("The columns that tell rows apart.", text("", minLength=1)),
    "decimal": choice("The decimal mark of the output, where it could be either.", ".", ","),
}
SETTINGS = {
    **COMMAND_SETTINGS,
    "program": text("A known tool's executable, if not under its usual name.", minLength=1),
    "launcher": _list("Goes before the program, as numactl or mpirun does.", _WORD),
    "env": {
        "description": "Environment variables for the program.",
        "type": "object",
        "maxProperties": _MAX_ENTRIES,
        "propertyNames": {"pattern": "^[^=\\x00]+$"},
        "additionalProperties": {**_WORD, "type": ["string", "null"]},
    },
    "cwd": text("The program's working directory; by default the config's.", minLength=1),
    "repeats": integer("Start the program this many times, and keep the medians.", maximum=10_000),
    "fail_on": _list("Regular expressions; a line that matches fails the case.", text("", minLength=1)),
    "require": _list("Regular expressions that some line must match.", text("", minLength=1)),
    "scope": choice("What the program needs to itself; node shows it every GPU.", "device", "link", "node"),
}
# Suite keys that stand for a tool's parameter of the same name.
_SHARED = ("iterations", "cold_iterations", "initialization")


def tool_named(name: str) -> "Tool":
    tool: Tool = resolve_name(registry.workloads()[name].implementation)
    return tool


@cache
def _adapter(name: str) -> tuple["Tool", dict[str, Any], list[str]]:
    workload = registry.workloads()[name]
    return tool_named(name), workload.implied, [key for key in _SHARED if key in workload.params]


def adapt(case: Case) -> tuple["Tool", Case]:
    """The adapter that runs a case natively, and the case in its terms. May raise CaseSkipped."""
    if registry.workloads()[case.workload].kind == "benchmark":
        from runner.workloads.blas.native import as_rocblas_bench

        case = as_rocblas_bench(case)
    tool, implied, shared = _adapter(case.workload)
    if not implied and not shared:
        return tool, case
    inherited = {key: case.settings[key] for key in shared if key in case.settings}
    return tool, replace(case, params={**case.params} | implied | inherited | {**case.params})


def scope_of(case: Case) -> str:
    workload = registry.workloads()[case.workload]
    if workload.kind == "benchmark":
        return workload.scope
    # A tool that is given its own number for a device must see them all.
    chooses = workload.kind == "tool" and not case.params.keys().isdisjoint(
        ("device", "sub_device", "platform")
    )
    return str(case.settings.get("scope", "node" if chooses else workload.scope))


def check_program(case: Case) -> None:
    """Raises ValueError for a case whose program could not be started, or would get it wrong."""
    from runner.programs.patterns import pattern_of
    from runner.programs.templates import render_words

    tool, case = adapt(case)
    tool.command(case, "cpu")
    settings = case.settings
    paths = [settings[key] for key in ("cwd", "program") if key in settings]
    render_words(
        [*settings.get("launcher", ()), *filter(None, settings.get("env", {}).values()), *paths], case.params
    )
    for pattern in (*settings.get("fail_on", ()), *settings.get("require", ())):
        if pattern_of(pattern).matches(""):
            raise ValueError(f"pattern '{pattern:.60}' matches every line")


def _check_command(case: Case) -> None:
    from runner.workloads.command.spec import check_reading

    check_program(case)
    check_reading(case.settings)


WORKLOADS = [
    Workload(
        "command",
        "command",
        {},
        backends=(NATIVE,),
        other_params={"type": ["string", "number", "boolean"]},
        check=_check_command,
        implementation="runner.workloads.command.spec:TOOL",
    )
]
