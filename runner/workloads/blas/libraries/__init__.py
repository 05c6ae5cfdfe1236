"""Bindings of the BLAS libraries, which `library_for` chooses between."""

from functools import cache
from pkgutil import resolve_name

from runner.devices.backends.base import Backend
from runner.harness.software import LoadedLibrary
from runner.workloads.blas.libraries.base import BlasLibrary

# Named, not imported: each needs its back end's packages.
_BY_BACKEND = {"cpu": "fortran:open_blas", "opencl": "clblast:Clblast"}
_BY_VENDOR = {"nvidia": "cublas:Cublas", "amd": "rocblas:Rocblas"}


@cache
def library_for(backend: Backend) -> BlasLibrary:
    name = _BY_BACKEND.get(backend.name) or _BY_VENDOR[backend.device.vendor]
    library: BlasLibrary = resolve_name(f"{__name__}.{name}")(backend)
    return library


def loaded_library(backend: Backend) -> LoadedLibrary | None:
    return library_for(backend).loaded()
