"""The library that a built-in benchmark measures, as its worker has loaded it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class LoadedLibrary:
    path: str
    versions: Mapping[str, str]  # by name; the library's own comes first
