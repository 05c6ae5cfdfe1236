"""What the BLAS benchmarks ask of a library."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from runner.devices.backends.base import Backend, Buffer
from runner.devices.clibrary import c_function
from runner.devices.named_library import NamedLibrary
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch, Queue
from runner.workloads.blas.calls import Call

# Binds a routine to its operands, by their names.
Binder = Callable[[Mapping[str, Buffer]], Launch]


class BlasLibrary(ABC):
    """A BLAS library on one back end's device."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @abstractmethod
    def loaded(self) -> LoadedLibrary | None:
        """Returns the library's file and version, or None if it is not installed."""

    @abstractmethod
    def routine(self, call: Call) -> Binder:
        """Returns the library's routine. Raises CaseSkipped, now or on the first launch, if it has none."""

    def algorithms(self, call: Call) -> list[Binder]:
        """Returns the other ways that the library offers for the call, the likeliest first."""
        return []

    def queue(self, call: Call) -> Queue:
        """Returns the queue that times the library's routine."""
        return self.backend


@dataclass(frozen=True)
class StatusApi:
    """A C library whose functions return a status."""

    library: ctypes.CDLL
    unsupported: Collection[int]  # the statuses which mean that the device lacks a routine
    successes: Collection[int] = (0,)
    named: NamedLibrary | None = None  # if --library chose it

    @property
    def companions(self) -> Mapping[str, str]:
        return self.named.companions if self.named else {}

    def function(self, symbol: str, *argument_types: Any) -> Callable[..., None]:
        """Returns a function that raises CaseSkipped or RuntimeError for a status other than success."""
        if self.named:
            self.named.require(symbol)
        unchecked = c_function(self.library, symbol, *argument_types)

        def checked(*arguments: Any) -> None:
            if (status := unchecked(*arguments)) in self.unsupported:
                raise CaseSkipped(f"{symbol} does not support this case on this device (status {status})")
            if status not in self.successes:
                raise RuntimeError(f"{symbol} returned status {status}")

        return checked

    def bind(self, symbol: str, *arguments: Any) -> Launch:
        """Returns a call of a function whose arguments are ctypes objects, and so declare its types."""
        return partial(self.function(symbol, *map(type, arguments)), *arguments)
