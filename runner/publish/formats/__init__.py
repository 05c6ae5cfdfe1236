"""Output formats. Each module here has `render(run) -> str`, and is found by its name."""

import pkgutil
from importlib import import_module

from runner.model import Run


def names() -> list[str]:
    return [found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__)]


def render(name: str, run: Run) -> str:
    return str(import_module(f"{__name__}.{name.replace('-', '_')}").render(run))
