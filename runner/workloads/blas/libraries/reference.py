"""The BLAS that SciPy is linked with, called through the reference BLAS's Fortran interface."""

import ctypes
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy.linalg import cython_blas

from runner.devices.backends.base import Buffer
from runner.devices.backends.cpu import host_array
from runner.devices.clibrary import file_of
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, BlasLibrary
from runner.workloads.blas.libraries.scalars import SCALARS, by_value, scalar

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ScipyBlas(BlasLibrary):
    def loaded(self) -> LoadedLibrary:
        blas, wrappers = (
            scipy.show_config(mode="dicts")["Build Dependencies"]["blas"],
            ctypes.CDLL(cython_blas.__file__),
        )
        symbol = "scipy_dgemm_" if hasattr(wrappers, "scipy_dgemm_") else "dgemm_"  # its wheels rename them
        versions = {"blas": f"{blas['name']} {blas.get('version', '')}", "scipy": scipy.__version__}
        return LoadedLibrary(file_of(wrappers, symbol), versions)

    def routine(self, call: Call) -> Binder:
        if not call.is_uniform or call.precision.name == "f16":
            raise CaseSkipped(f"SciPy's BLAS has no {call.types} {call.function}")
        # scipy.linalg.blas takes no leading dimensions, and would time a copy of a padded matrix.
        capsule = cython_blas.__pyx_capi__[call.routine.removesuffix("_strided_batched")]
        returned = by_value(call.result) if call.output == "result" else None
        # The reference BLAS has no batches, so a batch is a loop.
        passed = {
            name: value
            for name, value in call.arguments.items()
            if not name.startswith(("result", "stride_", "batch_count"))
        }
        # Fortran takes every argument by address.
        signature = ctypes.CFUNCTYPE(returned, *[ctypes.c_void_p] * len(passed))
        routine = signature(_capsule_pointer(capsule, _capsule_name(capsule)))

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
