"""Output formats. Each public module here has `render(run) -> str`, and is found by its name."""

import pkgutil
from importlib import import_module

from runner.model import Run


def names() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [found.name.replace("_", "-") for found in modules if not found.name.startswith("_")]


def render(name: str, run: Run) -> str:
    return str(import_module(f"{__name__}.{name.replace('-', '_')}").render(run))
