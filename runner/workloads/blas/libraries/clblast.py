"""CLBlast through its C interface, which needs no compiler to install and takes a buffer for temporaries."""

import ctypes
import time
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import psutil

from runner.devices.backends.base import Binder, Buffer, KernelBackend
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch, Queue
from runner.workloads.blas.libraries.scalars import SCALARS, by_value, scalar
from runner.workloads.blas.spec import Call

_SONAME = "libclblast.so.1"
_COLUMN_MAJOR = 102
_TRANSPOSES = {"N": 111, "T": 112, "C": 113}
_ENUMS = {
    "transA": _TRANSPOSES,
    "transB": _TRANSPOSES,
    "uplo": {"U": 121, "L": 122},
    "diag": {"N": 131, "U": 132},
    "side": {"L": 141, "R": 142},
}
_UNSUPPORTED = {
    -1024: "is not implemented",
    -2044: "needs f64, which this device lacks",
    -2045: "needs f16, which this device lacks",
}
_MAX_ELEMENTS = 2**31 - 1  # its kernels index with int


@cache
def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_SONAME)
    except OSError:
        return None


def versions() -> dict[str, str]:
    """CLBlast has no call for its version, which is in its file's name."""
    paths = [region.path for region in psutil.Process().memory_maps()] if _library() else []
    found = [path.rpartition(".so.")[2] for path in paths if f"/{_SONAME}" in path]
    return {"CLBlast": found[0]} if found else {}


def _call(symbol: str, *arguments: Any) -> None:
    if status := getattr(_library(), symbol)(*arguments):
        if status in _UNSUPPORTED:
            raise CaseSkipped(f"{symbol} {_UNSUPPORTED[status]}")
        raise RuntimeError(f"{symbol} returned status {status}")


def binder(backend: KernelBackend, call: Call, memory_object: Callable[[Buffer], Any]) -> Binder:
    if not _library():
        raise CaseSkipped(
            "OpenCL's BLAS is CLBlast, which is not installed (on Debian: libclblast1); "
            "for cuBLAS or rocBLAS, install this package's cuda12, cuda13 or rocm extra"
        )
    if not call.is_uniform:
        raise CaseSkipped(f"CLBlast has no {call.types} {call.function}")
    if max(shape.elements for shape in call.operands.values()) > _MAX_ELEMENTS:
        raise CaseSkipped(f"CLBlast takes operands of at most {_MAX_ELEMENTS:,} elements")
    symbol = "CLBlast" + call.routine.capitalize().replace("_strided_batched", "StridedBatched")
    stream = byref(c_void_p(backend.stream.int_ptr))
    # Without a buffer of ours, each queued GEMM would allocate one.
    temporary = _temporary(backend, call, stream) if symbol.endswith("gemm") else None
    symbol += "WithTempBuffer" if temporary else ""
    names = list(call.arguments)
    if call.output == "result":
        names.insert(1, names.pop())

    def bind(buffers: Mapping[str, Buffer]) -> Launch:
        objects = {name: memory_object(buffer) for name, buffer in buffers.items()}
        arguments: list[Any] = [_COLUMN_MAJOR] if "m" in names else []
        for name in names:
            if name in objects:
                arguments += [c_void_p(objects[name].int_ptr), c_size_t(0)]
            else:
                arguments.append(_value(call, name))
        arguments += [stream, None, *([c_void_p(memory_object(temporary).int_ptr)] if temporary else [])]
        return lambda _alive=(objects, temporary): _call(symbol, *arguments)  # type: ignore[misc]

    return bind


def _value(call: Call, name: str) -> Any:
    value = call.arguments[name]
    if name in SCALARS:
        return by_value(call.compute).from_buffer_copy(scalar(call.compute, value))
    return _ENUMS[name][value] if name in _ENUMS else c_size_t(value)


def _temporary(backend: KernelBackend, call: Call, stream: Any) -> Buffer | None:
    size, offset = c_size_t(), c_size_t(0)
    sizes = [_value(call, name) for name in ("transA", "transB", "m", "n", "k")]
    layout = [item for name in ("lda", "ldb", "ldc") for item in (offset, _value(call, name))]
    symbol = f"CLBlast{call.precision.letter.upper()}GemmTempBufferSize"
    _call(symbol, _COLUMN_MAJOR, *sizes, *layout, stream, byref(size))
    return backend.allocate(size.value) if size.value else None


def queue(backend: KernelBackend, call: Call) -> Queue:
    """CLBlast's trsm waits for its own steps, and its batched GEMM allocates: neither can be queued up."""
    return _OneAtATime(backend) if call.function == "trsm" or "batched" in call.function else backend


@dataclass
class _OneAtATime:
    backend: KernelBackend
    asynchronous: bool = False

    def record(self, launches: Sequence[Launch]) -> Sequence[Launch]:
        return launches

    def submit(self, recordings: Sequence[Sequence[Launch]]) -> Callable[[], float]:
        self.backend.synchronize()
        start = time.perf_counter()
        for launches in recordings:
            for launch in launches:
                launch()
                self.backend.synchronize()
        return partial(float, time.perf_counter() - start)
