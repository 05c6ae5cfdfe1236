"""Finds the workloads: each folder in `runner/workloads` has a `spec.py` that exports `WORKLOADS`.

A spec only declares, and imports nothing heavy, so that `plan` and `validate` stay quick.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from runner.fields import Schema
from runner.model import Case
from runner.model.settings import ProgramSettings, Scope
from runner.programs.templates import render
from runner.programs.tool import Tool
from runner.spec.workload import Workload


def scan(package: str, suffix: str = "", first: str = "") -> Iterator[Workload]:
    """Yields the `WORKLOADS` of each module in a package, or with a suffix, of one module in each folder."""
    modules = pkgutil.iter_modules(import_module(package).__path__)
    for found in sorted(modules, key=lambda module: module.name != first):
        if found.ispkg == bool(suffix) and found.name != "spec":
            yield from getattr(import_module(f"{package}.{found.name}{suffix}"), "WORKLOADS", ())


@cache
def workloads() -> Mapping[str, Workload]:
    return {workload.name: workload for workload in scan("runner.workloads", ".spec")}


@cache
def find(name: str) -> Workload | None:
    """Returns the workload of this name, in any letter case. It imports no more specs than it must."""
    found = scan("runner.workloads", ".spec", first=name.lower().replace("-", "_"))
    return next((workload for workload in found if workload.name.lower() == name.lower()), None)


def named(name: str) -> Workload:
    """Returns a workload that is known to exist."""
    workload = find(name)
    assert workload
    return workload


def workload_of(case: Case) -> Workload:
    return named(case.workload)


def tool_of(case: Case) -> Tool:
    """Returns the adapter of a case that the native back end can run."""
    tool = workload_of(case).tool
    assert tool
    return tool


def nodes_of(case: Case) -> int:
    """Returns how many nodes the case runs across."""
    return (isinstance(case.settings, ProgramSettings) and case.settings.nodes) or 1


def scope_of(case: Case) -> Scope:
    workload = workload_of(case)
    if nodes_of(case) > 1:
        return "node"
    if isinstance(case.settings, ProgramSettings) and case.settings.scope:
        return case.settings.scope
    return "node" if workload.tool and workload.tool.chooses_device(case) else workload.scope


@cache
def settings() -> Mapping[str, Schema]:
    """Returns the suite keys of all workloads."""
    return {key: schema for workload in workloads().values() for key, schema in workload.settings.items()}


@cache
def is_setting(key: str) -> bool:
    """Whether any workload has this suite key. It imports no more specs than it must."""
    return any(key in workload.settings for workload in scan("runner.workloads", ".spec"))


def variables_of(case: Case) -> dict[str, str]:
    """Returns the case's `env`, with its templates filled in. Raises ValueError for a bad template."""
    if not case.settings.env:
        return {}
    workload = workload_of(case)
    values = {**workload.implied, **case.params, **(workload.tool.values(case) if workload.tool else {})}
    return {name: render(value, values) for name, value in case.settings.env.items() if value is not None}
