"""TheRock's config files, read as they are."""

from pathlib import Path
from typing import Any

from runner.config.document import Place
from runner.config.source import Config, read_config
from runner.therock.configs import rocblas, siblings

# Each shape is known by a key at its top.
_READERS = {
    "benchmark_config": rocblas.read,
    "input_shapes": siblings.read_hipblaslt,
    "ntinput_shapes": siblings.read_hipblaslt,
    "generic": siblings.read_rocfft,
    "data_types": siblings.read_rccl,
}


def is_therocks(data: Any) -> bool:
    return isinstance(data, dict) and "suites" not in data and not data.keys().isdisjoint(_READERS)


def read_any_config(data: Any, place: Place, path: Path) -> Config:
    """Reads a document in one of TheRock's shapes, or else in our own format."""
    reader = next(_READERS[key] for key in _READERS if key in data) if is_therocks(data) else read_config
    return reader(data, place, path)
