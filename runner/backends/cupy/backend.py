"""Memory, kernels and timing on a CUDA or HIP device."""

import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import DTypeLike, NDArray

from runner.backends.base import Buffer, Kernel, KernelBackend
from runner.backends.cupy.blas import Cublas, Rocblas, VendorBlas
from runner.catalog.blas import Call
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.model import Device

# What cuBLAS's manual asks for on Hopper. Without one it would allocate inside the timed graph.
_BLAS_WORKSPACE_BYTES = 32 * 2**20
# Some 100 us: time for the host to queue the first recording behind the start event.
_HEAD_START_CYCLES = 200_000
_DELAY = """extern "C" __global__ void delay(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}"""


def address(buffer: Buffer) -> int:
    return int(buffer.memory.ptr + buffer.offset)


class CupyBackend(KernelBackend):
    asynchronous = True
    language = "cuda"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.ordinal = runtime.deviceGetByPCIBusId(device.bus_id)
        cupy.cuda.Device(self.ordinal).use()
        self.properties = runtime.getDeviceProperties(self.ordinal)
        if b" MIG " in self.properties["name"]:
            raise RuntimeError("it is split into MIG instances, whose figures are not the GPU's")
        self.cache_bytes = self.properties["l2CacheSize"]
        self.compute_units = self.properties["multiProcessorCount"]
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self._head_start = self.compile(_DELAY)("delay")(1, 1, [np.int64(_HEAD_START_CYCLES)])

    @cached_property
    def _blas(self) -> VendorBlas:
        self._workspace = self.allocate(_BLAS_WORKSPACE_BYTES)
        library = Rocblas if runtime.is_hip else Cublas
        return library(self.stream.ptr, address(self._workspace), _BLAS_WORKSPACE_BYTES)

    def versions(self) -> dict[str, str]:
        platform = "hip" if runtime.is_hip else "cuda"
        return {
            "cupy": cupy.__version__,
            f"{platform}_runtime": str(runtime.runtimeGetVersion()),
            f"{platform}_driver": str(runtime.driverGetVersion()),
            self._blas.name: self._blas.version(),
        }

    def free_bytes(self) -> int:
        return int(runtime.memGetInfo()[0])

    def allocate(self, size_bytes: int) -> Buffer:
        # Past CuPy's pool, so that free memory is what the driver says it is.
        try:
            return Buffer(cupy.cuda.Memory(size_bytes), size_bytes)
        except runtime.CUDARuntimeError:
            self.require_memory(size_bytes + 2**22)  # allocations round up to 2 MiB pages
            raise

    def _copy(self, target: int, source: int, size_bytes: int) -> None:
        runtime.memcpyAsync(target, source, size_bytes, runtime.memcpyDefault, self.stream.ptr)
        self.stream.synchronize()

    def upload(self, array: NDArray[Any]) -> Buffer:
        array, buffer = np.ascontiguousarray(array), self.allocate(array.nbytes)
        self._copy(address(buffer), array.ctypes.data, array.nbytes)
        return buffer

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(buffer.size_bytes, np.uint8)
        self._copy(array.ctypes.data, address(buffer), array.nbytes)
        return array.view(dtype)

    def compile(self, source: str) -> Callable[[str], Kernel]:
        module = cupy.RawModule(code=source)

        def find(name: str) -> Kernel:
            function = module.get_function(name)

            def bind(blocks: int, threads: int, arguments: Sequence[Buffer | np.generic]) -> Launch:
                values = tuple(np.uint64(address(a)) if isinstance(a, Buffer) else a for a in arguments)
                return partial(_launch, function, blocks, threads, values, arguments)

            return bind

        return find

    def record(self, launches: Sequence[Launch]) -> Any:
        """A graph: a launch from Python costs some 10 us, several times a small kernel."""
        gc.disable()  # freeing device memory would break the capture
        self.stream.begin_capture()
        try:
            for launch in launches:
                launch()
        finally:
            graph = self.stream.end_capture()
            gc.enable()
        if not runtime.is_hip:  # CuPy lacks this call on HIP
            graph.upload(self.stream)
        return graph

    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]:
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

    def blas(self, call: Call) -> Callable[[Mapping[str, Buffer]], Launch]:
        if not self._blas.has(call):
            types = call.precision.name + ("" if call.compute == call.precision else f"/{call.compute.name}")
            raise CaseSkipped(f"{self._blas.name} has no {types} {call.function}")
        return lambda buffers: self._blas.bind(call, {name: address(b) for name, b in buffers.items()})


def _launch(function: Any, blocks: int, threads: int, values: tuple[Any, ...], _alive: object) -> None:
    function((blocks,), (threads,), values)
