"""What a config can ask for. A module here adds to it by exporting `WORKLOADS` or `SETTINGS`.

These modules only declare, and import nothing heavy, so that `plan` and `validate` stay quick.
"""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from runner.spec.declare import Schema, Workload


def _exports(name: str) -> list[Any]:
    names = "spec.settings spec.judging spec.programs workloads.blas.spec workloads.health.spec workloads.memory.spec workloads.module_load.spec workloads.transfer.spec workloads.transfer.node_spec workloads.tools.spec"
    modules = (import_module(f"runner.{name}") for name in names.split())
    return [getattr(module, name) for module in modules if hasattr(module, name)]


@cache
def workloads() -> Mapping[str, Workload]:
    return {workload.name: workload for group in _exports("WORKLOADS") for workload in group}


@cache
def settings() -> Mapping[str, Schema]:
    """The suite keys that hold one value for all of a suite's cases."""
    return {key: schema for group in _exports("SETTINGS") for key, schema in group.items()}
