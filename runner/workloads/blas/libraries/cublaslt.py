"""cuBLASLt, which has the f8 GEMM and lists its algorithms."""

import ctypes
import weakref
from collections.abc import Mapping
from contextlib import suppress
from ctypes import c_int, c_int64, c_size_t, c_uint64, c_void_p, pointer
from functools import partial
from typing import Any

from runner.devices.backends.base import Buffer
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, StatusApi
from runner.workloads.blas.libraries.cuda import (
    CUBLAS_OPERATIONS,
    CUBLAS_UNSUPPORTED,
    CUDA_TYPES,
    cublas_compute_type,
)
from runner.workloads.blas.libraries.scalars import scalar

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


class _Descriptor(c_void_p):
    """One of the library's opaque objects. It is destroyed with this one."""

    def __init__(self, api: StatusApi, kind: str, *arguments: Any) -> None:
        self._api, self._prefix = api, f"cublasLt{kind}"
        api.bind(f"{self._prefix}Create", pointer(handle := c_void_p()), *arguments)()
        super().__init__(handle.value)
        weakref.finalize(self, api.bind(f"{self._prefix}Destroy", handle))

    def set(self, attribute: int, value: Any) -> None:
        size = c_size_t(ctypes.sizeof(value))
        self._api.bind(f"{self._prefix}SetAttribute", self, c_int(attribute), pointer(value), size)()


class CublasLt:
    def __init__(self, library: ctypes.CDLL, stream: c_void_p, workspace: Buffer) -> None:
        self._api = StatusApi(library, (*CUBLAS_UNSUPPORTED, _INVALID_VALUE))
        self._handle = c_void_p()
        self._api.bind("cublasLtCreate", pointer(self._handle))()
        self._place = c_void_p(workspace.address), c_size_t(workspace.size_bytes), stream
        self._preference = _Descriptor(self._api, "MatmulPreference")
        self._preference.set(_MAX_WORKSPACE, c_uint64(workspace.size_bytes))
        self._preference.set(_REDUCTION_SCHEMES, c_int(_SUM_IN_COMPUTE_TYPE))

    def _layout(self, call: Call, name: str) -> _Descriptor:
        shape, data_type = call.operands[name], CUDA_TYPES[call.type_of(name).name]
        sizes = c_uint64(shape.rows), c_uint64(shape.columns), c_int64(shape.ld)
        layout = _Descriptor(self._api, "MatrixLayout", c_int(data_type), *sizes)
        if shape.batches > 1:
            layout.set(_BATCH_COUNT, c_int(shape.batches))
            layout.set(_BATCH_STRIDE, c_int64(shape.stride))
        return layout

    def algorithms(self, call: Call, most: int) -> list[Binder]:
        """Returns the algorithms for a call, in the library's order of preference. There may be none."""
        matmul = _Descriptor(
            self._api, "MatmulDesc", c_int(cublas_compute_type(call)), c_int(CUDA_TYPES[call.compute.name])
        )
        for attribute, name in ((_TRANSPOSE_A, "transA"), (_TRANSPOSE_B, "transB")):
            letter = call.arguments[name]  # it refuses to conjugate real numbers
            letter = "T" if letter == "C" and not call.precision.is_complex else letter
            matmul.set(attribute, c_int(CUBLAS_OPERATIONS[letter]))
        a, b, c = (self._layout(call, name) for name in "ABC")
        found, count = (_Heuristic * most)(), c_int()
        with suppress(CaseSkipped):
            query = (matmul, a, b, c, c, self._preference, c_int(most), found, pointer(count))
            self._api.bind("cublasLtMatmulAlgoGetHeuristic", self._handle, *query)()
        alpha, beta = scalar(call.compute, call.alpha), scalar(call.compute, call.beta)

        def bind(heuristic: _Heuristic, buffers: Mapping[str, Buffer]) -> Launch:
            at = {name: c_void_p(buffer.address) for name, buffer in buffers.items()}
            operands = (alpha, at["A"], a, at["B"], b, beta, at["C"], c, at["C"], c)
            return self._api.bind(
                "cublasLtMatmul",
                self._handle,
                matmul,
                *operands,
                heuristic.algorithm,
                *self._place,
            )

        return [partial(bind, heuristic) for heuristic in found[: count.value] if not heuristic.status]
