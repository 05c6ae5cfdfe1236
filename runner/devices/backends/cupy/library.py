"""A vendor's C library, called through ctypes: CuPy's own bindings refuse to be captured in a graph."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import psutil

from runner.devices.backends.base import Buffer
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.spec import Call

# Binds a call to its operands' addresses.
Routine = Callable[[Mapping[str, int]], Launch]

CUBLAS_UNSUPPORTED = (8, 15)  # ARCH_MISMATCH, NOT_SUPPORTED
CUBLAS_OPERATIONS = {"N": 0, "T": 1, "C": 2}
CUDA_TYPES = {
    **{"f32": 0, "tf32": 0, "f64": 1, "f16": 2, "i8": 3, "f32_c": 4, "f64_c": 5},
    **{"i32": 10, "bf16": 14, "f8": 28},
}
_CUBLAS_COMPUTE = {"f16": 64, "f32": 68, "f64": 70, "i32": 72}
_CUBLAS_COMPUTE_TF32 = 77


def address(buffer: Buffer) -> int:
    return int(buffer.memory.ptr + buffer.offset)


def cublas_compute_type(call: Call) -> int:
    return _CUBLAS_COMPUTE_TF32 if call.precision.name == "tf32" else _CUBLAS_COMPUTE[call.compute.real.name]


class Library:
    def __init__(self, stem: str, unsupported: tuple[int, ...], successes: tuple[int, ...] = (0,)) -> None:
        """`unsupported` are the statuses that mean the device lacks a routine."""
        # The copy that CuPy loaded is the one that matches its runtime.
        paths = (region.path for region in psutil.Process().memory_maps())
        soname = f"lib{stem}.so"
        self._library = ctypes.CDLL(next((path for path in paths if f"/{soname}" in path), soname))
        self._unsupported, self._successes = unsupported, successes

    def __call__(self, symbol: str, *arguments: Any) -> None:
        if (status := getattr(self._library, symbol)(*arguments)) not in self._successes:
            if status in self._unsupported:
                raise CaseSkipped(f"{symbol} does not support this case on this device (status {status})")
            raise RuntimeError(f"{symbol} returned status {status}")
