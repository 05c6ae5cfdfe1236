"""Loads the BLAS build that `--library` names, and proves that its code is what runs."""

import ctypes
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from runner.devices.clibrary import file_of
from runner.errors import CaseSkipped, UsageError
from runner.model.variables import BLAS_LIBRARY

# The dependencies that hold a BLAS's kernels, such as libcublasLt, libhipblaslt and libopenblas.
_COMPANION = re.compile(r"^\s*(\S*(?:blas|blis|mkl)\S*) => (not found|.+(?= \(0x))", re.MULTILINE)


@dataclass(frozen=True)
class NamedLibrary:
    path: str  # with no symbolic link in it
    handle: ctypes.CDLL
    companions: dict[str, str]  # the file that was loaded for each BLAS library that it needs

    def has(self, symbol: str) -> bool:
        """Whether the file itself defines a symbol. The loader would also find those of its dependencies."""
        return hasattr(self.handle, symbol) and file_of(self.handle, symbol) == self.path

    def require(self, symbol: str) -> None:
        """Raises CaseSkipped unless the file itself defines a symbol."""
        if not self.has(symbol):
            raise CaseSkipped(f"{Path(self.path).name} has no {symbol}{self.elsewhere(symbol)}")

    def elsewhere(self, symbol: str) -> str:
        """Returns the end of a message that says which dependency defines a symbol, if one does."""
        found = hasattr(self.handle, symbol)
        return f" of its own, and takes it from {file_of(self.handle, symbol)}" if found else ""


def load_named() -> NamedLibrary | None:
    """Loads the file that was named, if any. Do so before importing a package that brings its own BLAS."""
    given = os.environ.get(BLAS_LIBRARY)
    return _load(given) if given else None


def named_library(kind: str, symbols: Sequence[str]) -> NamedLibrary | None:
    """Returns the library that was named, if any. Raises UsageError unless it defines one of the symbols."""
    library = load_named()
    if library and not any(map(library.has, symbols)):
        raise UsageError(
            f"--library {library.path}: this back end needs {kind}, but the file has no "
            f"{symbols[0]}{library.elsewhere(symbols[0])}; name another file, or another --backend"
        )
    return library


@cache
def _load(given: str) -> NamedLibrary:
    path = os.path.realpath(given)
    try:
        companions = _load_companions(Path(path))
        return NamedLibrary(path, ctypes.CDLL(path), companions)
    except OSError as error:
        raise UsageError(f"--library {given}: cannot be loaded ({error})") from error


def _load_companions(path: Path) -> dict[str, str]:
    """Loads the BLAS libraries that a build needs, preferring those beside it to the system's."""
    listing = subprocess.run(["ldd", path], capture_output=True, text=True, check=False).stdout
    companions = {}
    for name, found in reversed(_COMPANION.findall(listing)):
        if (beside := path.with_name(name)).exists():
            found = beside
        elif found == "not found":
            continue  # loading the build itself says so
        if ctypes.CDLL(found)._handle != ctypes.CDLL(name)._handle:
            raise OSError(f"it needs {found}, but another {name} is loaded already")
        companions[name] = os.path.realpath(found)
    return companions
