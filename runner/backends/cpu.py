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

from runner.backends.base import ALIGNMENT, Backend, Buffer
from runner.catalog.blas import Call
from runner.errors import CaseSkipped
from runner.hardware.sysfs import cpu_cache_bytes
from runner.measure.sampling import Launch
from runner.model import Device

_TYPES: dict[str, tuple[str, Any]] = {"f32": ("s", ctypes.c_float), "f64": ("d", ctypes.c_double)}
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

    def blas(self, call: Call) -> Callable[[Mapping[str, Buffer]], Launch]:
        if call.precision.name not in _TYPES:
            raise CaseSkipped(f"SciPy's BLAS has no {call.precision.name} {call.function}")
        if call.compute != call.precision:
            raise CaseSkipped(f"SciPy's BLAS cannot sum {call.precision.name} in {call.compute.name}")
        prefix, scalar = _TYPES[call.precision.name]
        # scipy.linalg.blas takes no leading dimensions, and would time a copy of a padded matrix.
        capsule = cython_blas.__pyx_capi__[prefix + call.function.removesuffix("_ex")]
        routine = ctypes.CFUNCTYPE(scalar)(_capsule_pointer(capsule, _capsule_name(capsule)))

        def bind(buffers: Mapping[str, Buffer]) -> Launch:
            def pointer(name: str, value: Any) -> Any:
                if name in buffers:
                    return ctypes.c_void_p(host_array(buffers[name], np.uint8).ctypes.data)
                if isinstance(value, str):
                    return value.encode()
                return ctypes.byref(scalar(value) if name in ("alpha", "beta") else ctypes.c_int(value))

            launch = partial(
                routine, *(pointer(*item) for item in call.arguments.items() if item[0] != "result")
            )
            if "result" not in buffers:
                return launch
            result = host_array(buffers["result"], scalar)  # Fortran returns it by value
            return lambda: result.__setitem__(0, launch())

        return bind


def open_backend(device: Device) -> Backend:
    return CpuBackend(device)
