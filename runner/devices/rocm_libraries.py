"""Loads ROCm's libraries from the installation in use, and checks that no other took their place.

TheRock's packages and builds register nothing with the dynamic loader, and CuPy asks for libraries by name
alone. A library that is loaded first, by its path, answers to that name.
"""

import ctypes
import os
from pathlib import Path

import psutil

from runner.devices import rocm
from runner.errors import UsageError
from runner.model.variables import BLAS_LIBRARY

# What CuPy links to, each after those that it needs.
_RUNTIME = ("amdhip64", "hiprtc", "roctracer64", "roctx64", "rocfft", "hipfft", "rocrand", "hiprand")
_BLAS = ("rocblas", "rocsparse", "rocsolver", "hipblas", "hipsparse")


def _folders(found: rocm.Installation) -> list[Path]:
    """Returns where libraries may come from. LD_LIBRARY_PATH may hold a developer's own build of one."""
    return [*(() if found.is_named_build else found.library_path()), found.root / "lib"]


def _file_of(name: str, found: rocm.Installation) -> Path | None:
    files = (file for folder in _folders(found) for file in sorted(folder.glob(f"lib{name}.so*")))
    return next((file for file in files if file.exists()), None)


def load() -> list[str]:
    """Prepares this process for CuPy. Returns the loader's message for each library that it refused."""
    found, named = rocm.installation(), os.environ.get(rocm.BUILD_VARIABLE)
    if named and not (found and found.is_named_build and _file_of("amdhip64", found)):
        raise UsageError(
            f"{rocm.BUILD_VARIABLE} names {named}, but there is no ../lib/libamdhip64.so beside it, so the "
            "cupy back end cannot measure that build; use --backend native, or name the bin of a whole build"
        )
    if not found:
        return []
    # CuPy asks hipcc where the headers are, and looks for the rest under ROCM_HOME.
    path = os.pathsep.join([str(found.root / "bin"), *os.get_exec_path()])
    os.environ.update(found.variables(), PATH=path, ROCM_HOME=str(found.root))
    errors = []
    for name in (*_RUNTIME, *(() if os.environ.get(BLAS_LIBRARY) else _BLAS)):  # --library brings its own
        if file := _file_of(name, found):
            try:
                ctypes.CDLL(str(file))
            except OSError as error:
                errors.append(str(error))
    return errors


def require_own(name: str) -> None:
    """Raises UsageError if this process has loaded a library, such as `rocblas`, from another ROCm."""
    if not (found := rocm.installation()):
        return
    own = _file_of(name, found)
    mapped = {
        Path(region.path) for region in psutil.Process().memory_maps() if f"/lib{name}.so" in region.path
    }
    if others := sorted(mapped - {own and own.resolve()}):
        why = "CuPy was built for another version of it" if own else f"that has no lib{name}.so"
        raise UsageError(
            f"{others[0]} was loaded, which is no part of {found}: {why}. "
            f"Name the ROCm to measure with {found.source or 'ROCM_PATH'}"
        )
