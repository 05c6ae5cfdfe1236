"""Memory, kernels and timing on an OpenCL device."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Self
from weakref import WeakSet

import numpy as np
import psutil
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from runner.devices.backends.base import Buffer, HostKind, HostMemory, Kernel, KernelBackend
from runner.devices.backends.opencl.discovery import find
from runner.devices.backends.opencl.loader import OpenclLoader
from runner.devices.sensors import sensors_of
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.model import Device

# Launches held back at a time. A driver's queue has room for only so many.
_GATED_LAUNCHES = 512
# The driver's own needs, where free memory has to be estimated.
_RESERVED_SHARE = 0.1
_BYTE = np.dtype(np.uint8)


@dataclass(frozen=True, eq=False)
class DeviceMemory:
    handle: cl.Buffer


def memory_object(buffer: Buffer) -> Any:
    """Returns the OpenCL object to pass for a buffer. OpenCL has no offsets, so it may be a sub-buffer."""
    handle = buffer.memory.handle
    if buffer.on_host and buffer.memory.kind == "shared":
        return cl.SVM(_array(buffer))
    # Even at offset 0: NVIDIA's driver slows a launch on the parent for each sub-buffer that it has.
    whole = buffer.size_bytes == handle.size
    return handle if whole else handle.get_sub_region(buffer.offset, buffer.size_bytes)


def _array(buffer: Buffer) -> Any:
    return buffer.memory.array[buffer.offset : buffer.offset + buffer.size_bytes]


class OpenclBackend(KernelBackend):
    asynchronous = True
    name = "opencl"
    language = "opencl"

    def __init__(self, device: Device, target: cl.Device, context: cl.Context | None = None) -> None:
        super().__init__(device)
        self.target, self.context = target, context or cl.Context([target])
        self.stream = self._new_stream()
        self._sensors = sensors_of(device)
        self._allocations: WeakSet[DeviceMemory] = WeakSet()
        self._copies: list[cl.Event] = []
        # NVIDIA's driver tells the sum of the first-level caches here, and AMD's one of them.
        self.cache_bytes = self._sensors.cache_bytes() or target.global_mem_cache_size
        self.compute_units = target.max_compute_units
        self.has_doubles = "cl_khr_fp64" in target.extensions
        self.max_threads = min(target.max_work_group_size, 1024)
        self.max_allocation_bytes = target.max_mem_alloc_size
        # A discrete GPU's driver would move the buffer to the device, and the link would go unmeasured.
        self.kernels_reach_host = bool(target.host_unified_memory)

    def versions(self) -> dict[str, str]:
        return {
            "pyopencl": cl.VERSION_TEXT,
            "opencl_platform": " ".join(self.target.platform.version.split()[:4]),
            "opencl_driver": self.target.driver_version,
        }

    def free_bytes(self) -> int:
        if (free := self._sensors.free_bytes()) is not None:
            return free
        used = sum(memory.handle.size for memory in self._allocations)
        free = int(self.target.global_mem_size * (1 - _RESERVED_SHARE)) - used
        if self.target.host_unified_memory:  # it is the host's too, which keeps half
            return min(free, psutil.virtual_memory().available // 2)
        return free

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self.max_allocation_bytes:
            limit = f"OpenCL allows {self.max_allocation_bytes / 1e9:,.2f} GB"
            raise CaseSkipped(f"needs {size_bytes / 1e9:,.2f} GB of memory in one piece; {limit}")

    def allocate(self, size_bytes: int) -> Buffer:
        self._check_size(size_bytes)
        try:
            memory = DeviceMemory(cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size_bytes))
            # Drivers allocate at first use, which would hide a lack of memory until a launch.
            cl.enqueue_fill_buffer(self.stream, memory.handle, np.zeros(1, _BYTE), 0, 1).wait()
        except cl.MemoryError:
            self.require_memory(size_bytes + 2**22)
            raise
        self._allocations.add(memory)
        return Buffer(memory, size_bytes)

    def _lend_to_host(self, size_bytes: int, kind: HostKind) -> HostMemory:
        self._check_size(size_bytes)
        if kind == "shared":
            with suppress(cl.Error):  # before OpenCL 2.0, the query itself fails
                if self.target.svm_capabilities:
                    return HostMemory(kind, cl.csvm_empty(self.context, size_bytes, _BYTE))
            raise CaseSkipped("this device has no shared virtual memory")
        handle = cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size_bytes)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapping = cl.enqueue_map_buffer(self.stream, handle, access, 0, (size_bytes,), _BYTE)
        return HostMemory(kind, mapping[0], handle)

    @contextmanager
    def mapped(self, buffer: Buffer) -> Iterator[NDArray[np.uint8]]:
        if buffer.memory.kind == "shared":
            with memory_object(buffer).map_rw(self.stream) as array:
                yield array
        else:
            with super().mapped(buffer) as array:
                yield array

    def upload(self, array: NDArray[Any]) -> Buffer:
        buffer = self.allocate(array.nbytes)
        cl.enqueue_copy(self.stream, buffer.memory.handle, np.ascontiguousarray(array))
        return buffer

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        if buffer.on_host:
            with self.mapped(buffer) as own:
                return own.copy().view(dtype)
        array = np.empty(buffer.size_bytes, np.uint8)
        cl.enqueue_copy(self.stream, array, buffer.memory.handle, src_offset=buffer.offset)
        return array.view(dtype)

    def copy(self, target: Buffer, source: Buffer) -> Launch:
        target = target.slice(0, source.size_bytes)
        ends = [_array(end) if end.on_host else end.memory.handle for end in (target, source)]
        options: dict[str, Any] = {}
        if target.on_host and source.on_host:
            ends = [cl.SVM(end) for end in ends]
        if not target.on_host:
            options["dst_offset"] = target.offset
        if not source.on_host:
            options["src_offset"] = source.offset
        if target.on_host or source.on_host:
            options["is_blocking"] = False
        else:
            options["byte_count"] = source.size_bytes

        def launch(_alive: object = (target, source)) -> None:
            # PyOpenCL waits for a host copy when its event is dropped, so the event is kept.
            self._copies.append(cl.enqueue_copy(self.stream, *ends, **options))

        return launch

    def synchronize(self) -> None:
        self.stream.finish()
        self._copies[:] = [event for event in self._copies if event.command_execution_status > 0]

    def _build(self, source: str) -> Any:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cl.Program(self.context, source).build(devices=[self.target])

    def compile(self, source: str) -> Callable[[str], Kernel]:
        program = self._build(source)
        return lambda name: partial(self._bind, cl.Kernel(program, name), [None])

    def _bind(
        self, kernel: cl.Kernel, held: list[Any], blocks: int, threads: int, arguments: Sequence[Any]
    ) -> Launch:
        self._check_grid(blocks, threads)
        values = [memory_object(a) if isinstance(a, Buffer) else a for a in arguments]
        token, sizes = object(), ((blocks * threads,), (threads,))

        def launch(_alive: object = arguments) -> cl.Event:
            if held[0] is not token:  # launches share their kernel, which holds one set of arguments
                for index, value in enumerate(values):
                    kernel.set_arg(index, value)
                held[0] = token
            return cl.enqueue_nd_range_kernel(self.stream, kernel, *sizes)

        return launch

    def _new_stream(self) -> cl.CommandQueue:
        return cl.CommandQueue(self.context, self.target, cl.command_queue_properties.PROFILING_ENABLE)

    def _mark(self) -> cl.Event:
        event = cl.enqueue_marker(self.stream)
        self.stream.flush()  # another queue may wait only for what was flushed
        return event

    def _follow(self, event: cl.Event) -> None:
        cl.enqueue_barrier(self.stream, wait_for=[event])

    def loader(self) -> OpenclLoader:
        return OpenclLoader(self.stream)

    @cached_property
    def _empty(self) -> cl.Kernel:
        return cl.Kernel(self._build("__kernel void empty() {}"), "empty")

    def empty_kernel(self) -> Callable[[], cl.Event]:
        kernel = self._empty
        return lambda: cl.enqueue_nd_range_kernel(self.stream, kernel, (1,), (1,))

    def record(self, launches: Sequence[Launch]) -> Sequence[Launch]:
        return launches

    def submit(self, recordings: Sequence[Sequence[Launch]]) -> Callable[[], float]:
        """Queues the launches behind a user event, so that the device never waits for Python while timed."""
        # Drivers differ in what times they give a marker, so empty kernels tell the time.
        stamp, launches = self.empty_kernel(), chain.from_iterable(recordings)
        stretches = []
        while batch := list(islice(launches, _GATED_LAUNCHES)):
            gate = cl.UserEvent(self.context)
            self._follow(gate)
            try:
                start = stamp()
                for launch in batch:
                    launch()
                stretches.append((start, stamp()))
            finally:
                gate.set_status(cl.command_execution_status.COMPLETE)
            self.stream.flush()
        copies, self._copies = self._copies, []

        def seconds(_alive: object = (recordings, copies)) -> float:
            for _, end in stretches:
                end.wait()
            return float(sum(end.profile.start - start.profile.end for start, end in stretches)) / 1e9

        return seconds

    def group(self, devices: Sequence[Device]) -> list[Self]:
        targets = [find(device) for device in devices]
        context = cl.Context(targets)
        return [type(self)(*pair, context) for pair in zip(devices, targets, strict=True)]

    def reach(self, peer: Self) -> bool:
        # Between discrete GPUs a driver moves whole buffers, and a repeated copy would stay on one of them.
        return self.context == peer.context and self.kernels_reach_host and peer.kernels_reach_host

    def partitions(self) -> list[Self]:
        kinds = cl.device_partition_property
        requests: list[Any] = [
            [kinds.BY_AFFINITY_DOMAIN, cl.device_affinity_domain.NEXT_PARTITIONABLE],
            [kinds.EQUALLY, max(1, self.compute_units // 2)],
        ]
        for request in requests:
            with suppress(cl.Error):
                if len(parts := self.target.create_sub_devices(request)) > 1:
                    return [type(self)(self.device, part) for part in parts]
        return []
