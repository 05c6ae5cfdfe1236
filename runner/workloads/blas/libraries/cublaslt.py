"""cuBLASLt, which has the f8 GEMM and lists its algorithms."""

import ctypes
import weakref
from collections.abc import Mapping
from contextlib import suppress
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

from runner.devices.backends.cupy.library import (
    CUBLAS_OPERATIONS,
    CUBLAS_UNSUPPORTED,
    CUDA_TYPES,
    Library,
    Routine,
    cublas_compute_type,
)
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.libraries.scalars import scalar
from runner.workloads.blas.spec import Call

# Attributes of a matmul, of a layout and of a preference, in turn.
_TRANSPOSE_A, _TRANSPOSE_B = 3, 4
_BATCH_COUNT, _BATCH_STRIDE = 5, 6
_MAX_WORKSPACE, _REDUCTION_SCHEMES = 1, 3
_SUM_IN_COMPUTE_TYPE = 2  # the other schemes round split sums to the output's type
_INVALID_VALUE = 7  # also its answer to a layout that no algorithm takes


class _Heuristic(ctypes.Structure):
    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace_bytes", c_size_t),
        ("status", c_int),
        ("waves", ctypes.c_float),
        ("reserved", c_int * 4),
    )


class _Descriptor:
    def __init__(self, library: Library, kind: str, *arguments: Any) -> None:
        self._call, self._prefix = library, f"cublasLt{kind}"
        self._as_parameter_ = c_void_p()
        library(f"{self._prefix}Create", byref(self._as_parameter_), *arguments)
        weakref.finalize(self, library, f"{self._prefix}Destroy", self._as_parameter_)

    def set(self, attribute: int, value: Any) -> None:
        size = c_size_t(ctypes.sizeof(value))
        self._call(f"{self._prefix}SetAttribute", self, attribute, byref(value), size)


class CublasLt:
    def __init__(self, stream: int, workspace: int, workspace_bytes: int) -> None:
        self._call = Library("cublasLt", (*CUBLAS_UNSUPPORTED, _INVALID_VALUE))
        self._handle = c_void_p()
        self._call("cublasLtCreate", byref(self._handle))
        self._place = c_void_p(workspace), c_size_t(workspace_bytes), c_void_p(stream)
        self._preference = _Descriptor(self._call, "MatmulPreference")
        self._preference.set(_MAX_WORKSPACE, c_uint64(workspace_bytes))
        self._preference.set(_REDUCTION_SCHEMES, c_int(_SUM_IN_COMPUTE_TYPE))

    def _layout(self, call: Call, name: str) -> _Descriptor:
        shape, data_type = call.operands[name], CUDA_TYPES[call.type_of(name).name]
        sizes = c_uint64(shape.rows), c_uint64(shape.columns), c_int64(shape.ld)
        layout = _Descriptor(self._call, "MatrixLayout", data_type, *sizes)
        if shape.batches > 1:
            layout.set(_BATCH_COUNT, c_int(shape.batches))
            layout.set(_BATCH_STRIDE, c_int64(shape.stride))
        return layout

    def algorithms(self, call: Call, most: int) -> list[Routine]:
        """In the order of the library's own preference; none if it cannot make the call."""
        matmul = _Descriptor(
            self._call, "MatmulDesc", cublas_compute_type(call), CUDA_TYPES[call.compute.name]
        )
        for attribute, name in ((_TRANSPOSE_A, "transA"), (_TRANSPOSE_B, "transB")):
            letter = call.arguments[name]  # it refuses to conjugate real numbers
            letter = "T" if letter == "C" and not call.precision.is_complex else letter
            matmul.set(attribute, c_int(CUBLAS_OPERATIONS[letter]))
        a, b, c = (self._layout(call, name) for name in "ABC")
        found, count = (_Heuristic * most)(), c_int()
        with suppress(CaseSkipped):
            query = (matmul, a, b, c, c, self._preference, most, found, byref(count))
            self._call("cublasLtMatmulAlgoGetHeuristic", self._handle, *query)
        alpha, beta = scalar(call.compute, call.alpha), scalar(call.compute, call.beta)

        def bind(heuristic: _Heuristic, addresses: Mapping[str, int]) -> Launch:
            at = {name: c_void_p(address) for name, address in addresses.items()}
            operands = (alpha, at["A"], a, at["B"], b, beta, at["C"], c, at["C"], c)
            return partial(
                self._call,
                "cublasLtMatmul",
                self._handle,
                matmul,
                *operands,
                heuristic.algorithm,
                *self._place,
            )

        return [partial(bind, heuristic) for heuristic in found[: count.value] if not heuristic.status]
