"""What a config can ask for. A module here adds to it by exporting `WORKLOADS` or `SETTINGS`.

These modules only declare, and import nothing heavy, so that `plan` and `validate` stay quick.
"""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from runner.catalog.declare import Schema, Workload


def _exports(name: str) -> list[Any]:
    modules = (import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return [getattr(module, name) for module in modules if hasattr(module, name)]


@cache
def workloads() -> Mapping[str, Workload]:
    return {workload.name: workload for group in _exports("WORKLOADS") for workload in group}


@cache
def settings() -> Mapping[str, Schema]:
    """The suite keys that hold one value for all of a suite's cases."""
    return {key: schema for group in _exports("SETTINGS") for key, schema in group.items()}
