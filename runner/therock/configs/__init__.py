"""TheRock's config files, read as they are."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from runner.config.document import Place
from runner.config.source import Config, read_config

# Each shape is known by a key at its top. Its reader is imported only for such a file.
_READERS = {
    "benchmark_config": "rocblas:read",
    "input_shapes": "siblings:read_hipblaslt",
    "ntinput_shapes": "siblings:read_hipblaslt",
    "generic": "siblings:read_rocfft",
    "data_types": "siblings:read_rccl",
}


def is_therocks(data: Any) -> bool:
    return isinstance(data, dict) and "suites" not in data and not data.keys().isdisjoint(_READERS)


def read_any_config(data: Any, place: Place, path: Path) -> Config:
    """Reads a document in one of TheRock's shapes, or else in our own format."""
    if not is_therocks(data):
        return read_config(data, place, path)
    reader = next(_READERS[key] for key in _READERS if key in data)
    config: Config = resolve_name(f"{__name__}.{reader}")(data, place, path)
    return config
