"""TheRock's config files, read as they are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from runner.config.document import Place
from runner.config.source import Config
from runner.config.therock import rocblas


def reader_for(data: Any) -> Callable[[Any, Place, Path], Config] | None:
    """The translator of a document in one of TheRock's shapes."""
    return rocblas.read if isinstance(data, dict) and "benchmark_config" in data else None
