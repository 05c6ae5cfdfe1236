"""What a benchmark may ask of a back end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jinja2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from runner.catalog.blas import Call
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.model import Device
from runner.resources import TEMPLATES

# Slices of a buffer start at a multiple of this, which every device's widest access and OpenCL accept.
ALIGNMENT = 512


def aligned(size_bytes: int) -> int:
    return -(-size_bytes // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True)
class Buffer:
    """A stretch of device memory, which is freed when the last buffer on it goes."""

    memory: Any  # the back end's own object
    size_bytes: int
    offset: int = 0

    def slice(self, offset: int, size_bytes: int) -> "Buffer":
        return replace(self, offset=self.offset + offset, size_bytes=size_bytes)


class Backend(ABC):
    """One device with one in-order queue. It is a `measure.sampling.Queue`."""

    asynchronous: bool
    cache_bytes: int  # the last level's

    def __init__(self, device: Device) -> None:
        self.device = device

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The libraries behind the figures."""

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def allocate(self, size_bytes: int) -> Buffer: ...

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Buffer: ...

    @abstractmethod
    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        """The buffer's contents once all queued work is done."""

    @abstractmethod
    def record(self, launches: Sequence[Launch]) -> Any: ...

    @abstractmethod
    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]: ...

    @abstractmethod
    def blas(self, call: Call) -> Callable[[Mapping[str, Buffer]], Launch]:
        """What binds the library's routine to operands. Raises CaseSkipped if there is no such routine."""

    def require_memory(self, size_bytes: int) -> None:
        if size_bytes > (free := self.free_bytes()):
            raise CaseSkipped(f"needs {size_bytes / 1e9:,.2f} GB of memory; {free / 1e9:,.2f} GB is free")


# Takes the number of blocks, the threads of each, and the arguments: buffers and NumPy scalars.
Kernel = Callable[[int, int, Sequence[Buffer | np.generic]], Launch]


class KernelBackend(Backend):
    """A back end that compiles the templates in templates/kernels."""

    language: str  # cuda or opencl
    compute_units: int

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._programs: dict[str, Callable[[str], Kernel]] = {}

    @abstractmethod
    def compile(self, source: str) -> Callable[[str], Kernel]:
        """Builds a program; the result finds its kernels by name."""

    def program(self, template: str, **context: Any) -> Callable[[str], Kernel]:
        source = _templates().get_template(template).render(language=self.language, **context)
        if source not in self._programs:
            self._programs[source] = cache(self.compile(source))
        return self._programs[source]


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(TEMPLATES / "kernels")
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)
