"""The host's memory and clock."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from runner.devices.backends.base import ALIGNMENT, Backend, Buffer
from runner.devices.sysfs import cpu_cache_bytes
from runner.measure.sampling import Launch
from runner.model import Device


def host_array(buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
    """Returns a NumPy view of the buffer, without copying it."""
    return np.asarray(buffer.memory[buffer.offset : buffer.offset + buffer.size_bytes].view(dtype))


class CpuBackend(Backend):
    asynchronous = False
    name = "cpu"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.cache_bytes = cpu_cache_bytes()

    def versions(self) -> dict[str, str]:
        return {}

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def allocate(self, size_bytes: int) -> Buffer:
        memory = np.empty(size_bytes + ALIGNMENT, np.uint8)
        return Buffer(memory, size_bytes, -memory.ctypes.data % ALIGNMENT)

    def upload(self, array: NDArray[Any]) -> Buffer:
        return Buffer(array.flatten().view(np.uint8), array.nbytes)

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        return host_array(buffer, dtype).copy()

    def record(self, launches: Sequence[Launch]) -> Sequence[Launch]:
        return launches

    def submit(self, recordings: Sequence[Sequence[Launch]]) -> Callable[[], float]:
        start = time.perf_counter()
        for launches in recordings:
            for launch in launches:
                launch()
        return partial(float, time.perf_counter() - start)


def open_backend(device: Device) -> Backend:
    return CpuBackend(device)
