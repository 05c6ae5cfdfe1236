"""SciPy's BLAS on the host."""

import ctypes
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil
import scipy
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import cython_blas

from runner.devices.backends.base import ALIGNMENT, Backend, Binder, Buffer
from runner.devices.sysfs import cpu_cache_bytes
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.model import Device
from runner.workloads.blas.libraries.scalars import SCALARS, by_value, scalar
from runner.workloads.blas.spec import Call

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def host_array(buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
    """The buffer's own memory, not a copy."""
    return np.asarray(buffer.memory[buffer.offset : buffer.offset + buffer.size_bytes].view(dtype))


class CpuBackend(Backend):
    asynchronous = False

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.cache_bytes = cpu_cache_bytes()

    def versions(self) -> dict[str, str]:
        blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
        return {"scipy": scipy.__version__, "blas": f"{blas['name']} {blas.get('version', '')}"}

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

    def blas(self, call: Call) -> Binder:
        if not call.is_uniform or call.precision.name == "f16":
            raise CaseSkipped(f"SciPy's BLAS has no {call.types} {call.function}")
        # scipy.linalg.blas takes no leading dimensions, and would time a copy of a padded matrix.
        capsule = cython_blas.__pyx_capi__[call.routine.removesuffix("_strided_batched")]
        returned = by_value(call.result) if call.output == "result" else None
        routine = ctypes.CFUNCTYPE(returned)(_capsule_pointer(capsule, _capsule_name(capsule)))
        # The reference BLAS has no batches, so a batch is a loop.
        passed = {
            name: value
            for name, value in call.arguments.items()
            if not name.startswith(("result", "stride_", "batch_count"))
        }

        def pointer(buffers: Mapping[str, Buffer], batch: int, name: str, value: Any) -> Any:
            if name in buffers:
                skipped = batch * value.stride * call.precision.size_bytes
                return ctypes.c_void_p(host_array(buffers[name], np.uint8).ctypes.data + skipped)
            if isinstance(value, str):
                return value.encode()
            return scalar(call.compute, value) if name in SCALARS else ctypes.byref(ctypes.c_int(value))

        def bind(buffers: Mapping[str, Buffer]) -> Launch:
            launches = [
                partial(routine, *(pointer(buffers, batch, *item) for item in passed.items()))
                for batch in range(call.operands[call.output].batches)
            ]
            if returned:  # Fortran returns it by value
                result = returned.from_buffer(host_array(buffers["result"], np.uint8))
                return lambda: setattr(result, "parts", launches[0]().parts)
            return launches[0] if len(launches) == 1 else lambda: [launch() for launch in launches]

        return bind


def open_backend(device: Device) -> Backend:
    return CpuBackend(device)
