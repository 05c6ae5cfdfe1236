"""CLBlast through its C interface, which needs no compiler to install and takes a buffer for temporaries."""

import ctypes
from collections.abc import Mapping
from ctypes import c_int, c_size_t, c_void_p, pointer
from functools import cached_property
from typing import Any

from runner.devices.backends.base import Buffer, KernelBackend
from runner.devices.backends.opencl.backend import memory_object
from runner.devices.clibrary import file_of
from runner.devices.named_library import named_library
from runner.errors import CaseSkipped
from runner.harness.queues import HostClock
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch, Queue
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, BlasLibrary, StatusApi
from runner.workloads.blas.libraries.scalars import SCALARS, by_value, scalar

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
_UNSUPPORTED = (-1024, -2044, -2045)  # not implemented; the device has no f64; it has no f16
_MAX_ELEMENTS = 2**31 - 1  # its kernels index with int


class Clblast(BlasLibrary):
    backend: KernelBackend

    @cached_property
    def _api(self) -> StatusApi:
        if named := named_library("CLBlast", ["CLBlastSgemm"]):
            return StatusApi(named.handle, _UNSUPPORTED, named=named)
        try:
            return StatusApi(ctypes.CDLL(_SONAME), _UNSUPPORTED)
        except OSError:
            raise CaseSkipped(
                "OpenCL's BLAS is CLBlast, which is not installed (on Debian: libclblast1); "
                "for cuBLAS or rocBLAS, install this package's cuda12, cuda13 or rocm extra"
            ) from None

    def loaded(self) -> LoadedLibrary | None:
        try:
            path = file_of(self._api.library, "CLBlastSgemm")
        except CaseSkipped:
            return None
        return LoadedLibrary(path, {"CLBlast": path.rpartition(".so.")[2]})  # it has no call for its version

    def routine(self, call: Call) -> Binder:
        api = self._api
        if not call.is_uniform:
            raise CaseSkipped(f"CLBlast has no {call.types} {call.function}")
        if max(shape.elements for shape in call.operands.values()) > _MAX_ELEMENTS:
            raise CaseSkipped(f"CLBlast takes operands of at most {_MAX_ELEMENTS:,} elements")
        symbol = "CLBlast" + call.routine.capitalize().replace("_strided_batched", "StridedBatched")
        stream = pointer(c_void_p(self.backend.stream.int_ptr))
        # Without a buffer of ours, each queued GEMM would allocate one.
        temporary = self._temporary(call, stream) if symbol.endswith("gemm") else None
        symbol += "WithTempBuffer" if temporary else ""
        names = list(call.arguments)
        if call.output == "result":
            names.insert(1, names.pop())

        def bind(buffers: Mapping[str, Buffer]) -> Launch:
            objects = {name: memory_object(buffer) for name, buffer in buffers.items()}
            arguments: list[Any] = [c_int(_COLUMN_MAJOR)] if "m" in names else []
            for name in names:
                if name in objects:
                    arguments += [c_void_p(objects[name].int_ptr), c_size_t(0)]
                else:
                    arguments.append(_value(call, name))
            arguments += [
                stream,
                c_void_p(),
                *([c_void_p(memory_object(temporary).int_ptr)] if temporary else []),
            ]
            routine = api.bind(symbol, *arguments)
            return lambda _alive=(objects, temporary): routine()  # type: ignore[misc]

        return bind

    def _temporary(self, call: Call, stream: Any) -> Buffer | None:
        size, offset = c_size_t(), c_size_t(0)
        sizes = [_value(call, name) for name in ("transA", "transB", "m", "n", "k")]
        layout = [item for name in ("lda", "ldb", "ldc") for item in (offset, _value(call, name))]
        symbol = f"CLBlast{call.precision.letter.upper()}GemmTempBufferSize"
        self._api.bind(symbol, c_int(_COLUMN_MAJOR), *sizes, *layout, stream, pointer(size))()
        return self.backend.allocate(size.value) if size.value else None

    def queue(self, call: Call) -> Queue:
        # Its trsm waits for its own steps, and its batched GEMM allocates: neither can be queued up.
        waits = call.function == "trsm" or "batched" in call.function
        return HostClock(self.backend, prepare=lambda: None) if waits else self.backend


def _value(call: Call, name: str) -> Any:
    value = call.arguments[name]
    if name in SCALARS:
        return by_value(call.compute).from_buffer_copy(scalar(call.compute, value))
    return c_int(_ENUMS[name][value]) if name in _ENUMS else c_size_t(value)
