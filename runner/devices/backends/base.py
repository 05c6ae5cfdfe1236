"""What a benchmark may ask of a back end."""

import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, Protocol, Self

import jinja2
import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from runner.errors import CaseSkipped
from runner.measure.sampling import Launch, Queue
from runner.model import Device
from runner.resources import TEMPLATES

# Slices of a buffer start at a multiple of this, which every device's widest access and OpenCL accept.
ALIGNMENT = 512
# Of free device memory. Managed memory that does not fit can hang a GPU, not only the process.
_SHARED_SHARE = 0.25

_AMD_MAX_GRID = 2**32 - 1  # threads


def aligned(size_bytes: int) -> int:
    return -(-size_bytes // ALIGNMENT) * ALIGNMENT


# Shared memory is CUDA's managed memory, or OpenCL's shared virtual memory.
HostKind = Literal["pinned", "pageable", "shared"]


@dataclass(frozen=True, eq=False)
class HostMemory:
    """Memory that the host can address."""

    kind: HostKind
    array: NDArray[np.uint8]
    handle: Any = None  # the back end's own object

    @property
    def ptr(self) -> int:
        return int(self.array.ctypes.data)


@dataclass(frozen=True)
class Buffer:
    """A range of memory. The allocation is freed when the last buffer on it is dropped."""

    memory: Any  # the back end's own object
    size_bytes: int
    offset: int = 0

    def slice(self, offset: int, size_bytes: int) -> "Buffer":
        return replace(self, offset=self.offset + offset, size_bytes=size_bytes)

    @property
    def address(self) -> int:
        """Where it starts, on a back end whose memory has addresses."""
        return int(self.memory.ptr + self.offset)

    @property
    def on_host(self) -> bool:
        return isinstance(self.memory, HostMemory)


class Backend(ABC):
    """One device with one in-order queue. It is a `measure.sampling.Queue`."""

    name: str
    asynchronous: bool
    cache_bytes: int  # the last level's

    def __init__(self, device: Device) -> None:
        self.device = device

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Returns the versions of the runtime and the driver."""

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def allocate(self, size_bytes: int) -> Buffer: ...

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Buffer: ...

    @abstractmethod
    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        """Returns the buffer's contents once all queued work is done."""

    @abstractmethod
    def record(self, launches: Sequence[Launch]) -> Any: ...

    @abstractmethod
    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]: ...

    def require_memory(self, size_bytes: int) -> None:
        if size_bytes > (free := self.free_bytes()):
            raise CaseSkipped(f"needs {size_bytes / 1e9:,.2f} GB of memory; {free / 1e9:,.2f} GB is free")


# Takes the number of blocks, the threads of each, and the arguments: buffers and NumPy scalars.
Kernel = Callable[[int, int, Sequence[Buffer | np.generic]], Launch]


class Loader(Protocol):
    """The driver's steps from a binary to a launch, one by one, with nothing cached between."""

    def mode(self) -> str | None:
        """Returns `lazy` or `eager`, where the driver has that choice."""

    def build(self, source: str) -> bytes: ...

    def load(self, image: bytes) -> Callable[[str], Any]:
        """Loads a binary, and returns a function that finds its kernels by name. Both raise CaseFailed."""

    def bind(self, kernel: Any, data: Buffer) -> Launch:
        """Returns a launch of one thread of a kernel whose only argument is the buffer."""


class KernelBackend(Backend):
    """A back end that copies, and that compiles the templates in templates/kernels.

    A launch goes to whichever stream is current when it is called or recorded.
    """

    language: str  # cuda or opencl
    compute_units: int
    has_doubles: bool
    max_threads: int  # in a block
    max_allocation_bytes: int
    kernels_reach_host: bool  # whether a kernel can work on pinned memory where it lies
    stream: Any  # the current one: a CuPy stream or an OpenCL queue

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._programs: dict[str, Callable[[str], Kernel]] = {}
        self._side_streams: dict[int, Any] = {}

    @abstractmethod
    def compile(self, source: str) -> Callable[[str], Kernel]:
        """Builds a program, and returns a function that finds its kernels by name."""

    @abstractmethod
    def loader(self) -> Loader: ...

    @abstractmethod
    def empty_kernel(self) -> Launch:
        """Returns a launch that does nothing, with the least overhead from Python."""

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for the current stream."""

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer) -> Launch:
        """Returns the driver's copy of all of `source`. Either end may be on the host or on a peer."""

    @abstractmethod
    def group(self, devices: Sequence[Device]) -> list[Self]:
        """Returns a back end on each device. They accept each other's buffers, but not this one's."""

    @abstractmethod
    def reach(self, peer: Self) -> bool:
        """Enables peer access from this device to another's memory, if that is possible."""

    def partitions(self) -> list[Self]:
        """Returns a back end on each sub-device, or none if the device cannot be split."""
        return []

    @abstractmethod
    def _lend_to_host(self, size_bytes: int, kind: HostKind) -> HostMemory: ...

    @abstractmethod
    def _new_stream(self) -> Any: ...

    @abstractmethod
    def _mark(self) -> Any:
        """Returns an event behind the current stream's work."""

    @abstractmethod
    def _follow(self, event: Any) -> None:
        """Makes the current stream's later work wait for the event."""

    def _check_grid(self, blocks: int, threads: int) -> None:
        if self.device.vendor == "amd" and blocks * threads > _AMD_MAX_GRID:
            raise CaseSkipped(
                f"needs {blocks * threads:,} threads in one launch; AMD's GPUs take {_AMD_MAX_GRID:,}, "
                "so keep each buffer below 16 GiB"
            )

    def allocate_host(self, size_bytes: int, kind: HostKind = "pinned") -> Buffer:
        """Allocates whole pages. Copies of pageable memory block the host, so they cannot be recorded."""
        if size_bytes > (spare := psutil.virtual_memory().available // 2):
            raise CaseSkipped(
                f"needs {size_bytes / 1e9:,.2f} GB of the host's memory; {spare / 1e9:,.2f} GB is spare"
            )
        if kind == "shared" and size_bytes > (cap := int(self.free_bytes() * _SHARED_SHARE)):
            raise CaseSkipped(
                f"shared memory is capped at {_SHARED_SHARE:.0%} of free memory, {cap / 1e9:,.2f} GB"
            )
        if kind == "pageable":
            pages = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
            return Buffer(HostMemory(kind, np.frombuffer(pages, np.uint8)), size_bytes)
        return Buffer(self._lend_to_host(size_bytes, kind), size_bytes)

    @contextmanager
    def mapped(self, buffer: Buffer) -> Iterator[NDArray[np.uint8]]:
        """Yields a host buffer's own bytes, once the current stream is done."""
        self.synchronize()
        yield buffer.memory.array[buffer.offset : buffer.offset + buffer.size_bytes]

    @contextmanager
    def side_stream(self, index: int) -> Iterator[None]:
        """Makes another stream current. A vendor's BLAS stays on the main one."""
        if index not in self._side_streams:
            self._side_streams[index] = self._new_stream()
        before, self.stream = self.stream, self._side_streams[index]
        try:
            yield
        finally:
            self.stream = before

    def side_queue(self, index: int = 0) -> Queue:
        """Returns a queue that runs and times launches beside the main one."""
        return _SideQueue(self, index)

    def concurrently(self, lanes: Sequence[tuple[Self, Sequence[Launch]]]) -> Launch:
        """Returns one launch that runs each lane on a stream of its own back end, and ends with the last."""
        for index, (backend, _) in enumerate(lanes):
            with backend.side_stream(index):  # created now, not inside a recording
                pass

        def launch() -> None:
            fork, ends = self._mark(), []
            for index, (backend, launches) in enumerate(lanes):
                with backend.side_stream(index):
                    backend._follow(fork)
                    for each in launches:
                        each()
                    ends.append(backend._mark())
            for end in ends:
                self._follow(end)

        return launch

    def render(self, template: str, **context: Any) -> str:
        return _templates().get_template(template).render(language=self.language, **context)

    def program(self, template: str, **context: Any) -> Callable[[str], Kernel]:
        source = self.render(template, **context)
        if source not in self._programs:
            self._programs[source] = cache(self.compile(source))
        return self._programs[source]


@dataclass
class _SideQueue:
    backend: KernelBackend
    index: int
    asynchronous: bool = True

    def record(self, launches: Sequence[Launch]) -> Any:
        with self.backend.side_stream(self.index):
            return self.backend.record(launches)

    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]:
        with self.backend.side_stream(self.index):
            return self.backend.submit(recordings)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(TEMPLATES / "kernels")
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)
