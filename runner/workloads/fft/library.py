"""What the `fft` benchmark needs from an FFT library."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from runner.devices.backends.base import Backend
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch
from runner.workloads.fft.params import FftParams

# Named rather than imported, as CuPy is optional.
_BY_BACKEND = {"cpu": "through_scipy:ScipyFft", "cupy": "through_cupy:CupyFft"}


@dataclass
class Plan:
    """A batch of unnormalised transforms. The first axis of each array is the batch."""

    launch: Launch
    input: Any
    output: Any  # the latest launch's; in place, it shares the input's memory
    notes: tuple[str, ...] = ()


class FftLibrary(ABC):
    arrays: ModuleType  # numpy or cupy

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @abstractmethod
    def loaded(self) -> LoadedLibrary | None:
        """Returns the library's file and version, or None if it is not installed."""

    @abstractmethod
    def plan(self, params: FftParams) -> AbstractContextManager[Plan]:
        """Allocates a transform's arrays and plans it. Raises CaseSkipped if the library cannot."""


def library_for(backend: Backend) -> FftLibrary:
    library: FftLibrary = resolve_name(f"{__package__}.{_BY_BACKEND[backend.name]}")(backend)
    return library


def loaded_library(backend: Backend) -> LoadedLibrary | None:
    return library_for(backend).loaded()


def dtypes(params: FftParams) -> tuple[str, str]:
    """Returns NumPy's names for the types of the signal and of the spectrum."""
    real, complex_type = ("float64", "complex128") if params.precision == "f64" else ("float32", "complex64")
    return real if params.is_real else complex_type, complex_type
