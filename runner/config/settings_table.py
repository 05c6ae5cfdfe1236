"""The manual's table of suite keys, built from the workloads' declarations."""

from dataclasses import MISSING

from runner.fields import Declaration, Effect, declarations
from runner.spec import registry
from runner.spec.workload import Workload

_INTRODUCTION = """# Suite settings

`runner schema settings` writes this page. Each key goes in a suite, under `defaults`, or in an
[override](overrides.md).

A key that a suite cannot use is refused, with its line. Under `defaults` or `*`, a key applies to the
suites that can use it, and is refused only if none can. A key counts as used if any back end or timing mode
would use it: `repeats` is legal on `gemm`, because rocblas-bench may run that suite.

The last column says what happens when you change a key. A new series has no [history](verdicts.md) to be
judged against. A blocked resume is refused by both `runner run --resume` and `runner fleet resume`.

| Key | Meaning | Default | Applies to | A change |
|---|---|---|---|---|
"""


def _group(workload: Workload) -> str:
    """Returns the name under which the table lists a workload: that of its folder, if it has many like it."""
    alike = [each for each in registry.workloads().values() if each.implementation == workload.implementation]
    if workload.implementation and len(alike) > 1:
        return f"the {workload.implementation.split('.')[2].upper()} benchmarks"
    return f"`{workload.name}`"


def _users(key: str) -> str:
    workloads = registry.workloads().values()
    users = [workload for workload in workloads if key in workload.settings]
    if len(users) == len(workloads):
        return "Every suite"
    all_tools = all(key in workload.settings for workload in workloads if workload.kind == "tool")
    names = ("every known tool" if all_tools and each.kind == "tool" else _group(each) for each in users)
    return ", ".join(dict.fromkeys(names))


def _row(key: str, declared: Declaration) -> str:
    default = "" if declared.default in (None, MISSING, "", ()) else f"`{str(declared.default).lower()}`"
    effect = next(effect.value for effect in Effect if effect in declared.marks)
    return f"| `{key}` | {declared.schema['description']} | {default} | {_users(key)} | {effect} |\n"


def settings_table() -> str:
    """Returns docs/settings.md."""
    declared: dict[str, Declaration] = {}
    for workload in registry.workloads().values():
        declared = {**declarations(workload.settings_type), **declared}
    return _INTRODUCTION + "".join(_row(key, declared[key]) for key in sorted(declared))
