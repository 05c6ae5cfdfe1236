"""Memory, kernels and timing on a CUDA device."""

import ctypes
import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import cupy
import numpy as np
from cupy.cuda import driver, runtime
from numpy.typing import DTypeLike, NDArray

from runner.devices.backends.base import Buffer, HostKind, HostMemory, Kernel, KernelBackend
from runner.devices.backends.cupy.loader import CupyLoader
from runner.errors import CaseSkipped, UsageError
from runner.measure.sampling import Launch
from runner.model import Device

_DELAY = """extern "C" __global__ void delay(long long cycles) {{
    long long start = {clock}();
    while ({clock}() - start < cycles) {{}}
}}"""


class CupyBackend(KernelBackend):
    asynchronous = True
    name = "cupy"
    language = "cuda"
    has_doubles = True
    kernels_reach_host = True

    _PLATFORM = "cuda"
    # Some 100 us: time for the host to queue the first recording behind the start event.
    _CLOCK, _HEAD_START_CYCLES = "clock64", 200_000
    _PINNING = 1  # cudaHostAllocPortable: pinned for every device

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.ordinal = runtime.deviceGetByPCIBusId(device.bus_id)
        self._use()
        self.properties = runtime.getDeviceProperties(self.ordinal)
        if b" MIG " in self.properties["name"]:
            raise UsageError(f"{device.name} is split into MIG instances, whose figures are not the GPU's")
        self.cache_bytes = self.properties["l2CacheSize"]
        self.compute_units = self.properties["multiProcessorCount"]
        self.max_threads = self.properties["maxThreadsPerBlock"]
        self.max_allocation_bytes = self.properties["totalGlobalMem"]
        self.stream = self._new_stream()
        self.stream.use()
        delay = self.compile(_DELAY.format(clock=self._CLOCK))("delay")
        self._head_start = delay(1, 1, [np.int64(self._HEAD_START_CYCLES)])

    def _use(self) -> None:
        """Makes this device the current one, as a worker may hold back ends on several."""
        runtime.setDevice(self.ordinal)

    def versions(self) -> dict[str, str]:
        return {
            "cupy": cupy.__version__,
            f"{self._PLATFORM}_runtime": str(runtime.runtimeGetVersion()),
            f"{self._PLATFORM}_driver": str(runtime.driverGetVersion()),
        }

    def free_bytes(self) -> int:
        self._use()
        return int(runtime.memGetInfo()[0])

    def allocate(self, size_bytes: int) -> Buffer:
        # Past CuPy's pool, so that free memory is what the driver says it is.
        self._use()
        try:
            return Buffer(cupy.cuda.Memory(size_bytes), size_bytes)
        except runtime.CUDARuntimeError:
            self.require_memory(size_bytes + 2**22)  # allocations round up to 2 MiB pages
            raise

    def _lend_to_host(self, size_bytes: int, kind: HostKind) -> HostMemory:
        self._use()
        if kind == "pinned":
            memory = cupy.cuda.PinnedMemory(size_bytes, self._PINNING)
        elif self.properties["managedMemory"]:
            memory = cupy.cuda.ManagedMemory(size_bytes)
        else:
            raise CaseSkipped("this device has no managed memory")
        view = (ctypes.c_uint8 * size_bytes).from_address(memory.ptr)
        return HostMemory(kind, np.asarray(view), memory)

    def _copy(self, target: int, source: int, size_bytes: int, _alive: object = None) -> None:
        self._use()
        runtime.memcpyAsync(target, source, size_bytes, runtime.memcpyDefault, self.stream.ptr)

    def copy(self, target: Buffer, source: Buffer) -> Launch:
        return partial(self._copy, target.address, source.address, source.size_bytes, (target, source))

    def synchronize(self) -> None:
        self.stream.synchronize()

    def _new_stream(self) -> Any:
        self._use()
        return cupy.cuda.Stream(non_blocking=True)

    def _mark(self) -> Any:
        self._use()
        return self.stream.record(cupy.cuda.Event(disable_timing=True))

    def _follow(self, event: Any) -> None:
        self._use()
        self.stream.wait_event(event)

    def group(self, devices: Sequence[Device]) -> list[Self]:
        return [self if device == self.device else type(self)(device) for device in devices]

    def reach(self, peer: Self) -> bool:
        if not runtime.deviceCanAccessPeer(self.ordinal, peer.ordinal):
            return False
        self._use()
        runtime._deviceEnsurePeerAccess(peer.ordinal)  # the public call fails when repeated
        return True

    def upload(self, array: NDArray[Any]) -> Buffer:
        array, buffer = np.ascontiguousarray(array), self.allocate(array.nbytes)
        self._copy(buffer.address, array.ctypes.data, array.nbytes)
        self.synchronize()
        return buffer

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(buffer.size_bytes, np.uint8)
        self._copy(array.ctypes.data, buffer.address, array.nbytes)
        self.synchronize()
        return array.view(dtype)

    def compile(self, source: str) -> Callable[[str], Kernel]:
        module = cupy.RawModule(code=source)

        def find(name: str) -> Kernel:
            self._use()
            function = module.get_function(name)

            def bind(blocks: int, threads: int, arguments: Sequence[Buffer | np.generic]) -> Launch:
                self._check_grid(blocks, threads)
                values = tuple(np.uint64(a.address) if isinstance(a, Buffer) else a for a in arguments)
                return partial(self._launch, function, blocks, threads, values, arguments)

            return bind

        return find

    def loader(self) -> CupyLoader:
        self._use()
        return CupyLoader(self.stream.ptr)

    def empty_kernel(self) -> Launch:
        self._use()
        kernel = cupy.RawKernel('extern "C" __global__ void empty() {}', "empty").kernel
        return lambda: driver.launchKernel(kernel.ptr, 1, 1, 1, 1, 1, 1, 0, self.stream.ptr, 0, 0)

    def _launch(self, function: Any, blocks: int, threads: int, values: Any, _alive: object) -> None:
        self._use()
        function((blocks,), (threads,), values, stream=self.stream)

    def record(self, launches: Sequence[Launch]) -> Any:
        """Captures the launches in a graph. A launch from Python costs 10 us, more than a small kernel."""
        graph = self._capture(launches)
        graph.upload(self.stream)
        return graph

    def _capture(self, launches: Sequence[Launch]) -> Any:
        self._use()
        gc.disable()  # freeing device memory would break the capture
        self.stream.begin_capture()
        try:
            for launch in launches:
                launch()
        finally:
            self._use()
            graph = self.stream.end_capture()
            gc.enable()
        return graph

    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]:
        self._use()
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        if self.stream.done:
            self._head_start()
        start.record(self.stream)
        for graph in recordings:
            graph.launch(self.stream)
        end.record(self.stream)

        def seconds(_alive: object = recordings) -> float:
            end.synchronize()
            return float(cupy.cuda.get_elapsed_time(start, end)) / 1000

        return seconds
