"""NVIDIA's cuBLAS."""

import os
from ctypes import CDLL, c_int, c_size_t, c_void_p, pointer
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

from cupy.cuda import Device

from runner.devices.backends.base import KernelBackend
from runner.devices.clibrary import already_loaded, file_of
from runner.devices.named_library import named_library
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, StatusApi
from runner.workloads.blas.libraries.cublaslt import CublasLt
from runner.workloads.blas.libraries.cuda import (
    CUBLAS_OPERATIONS,
    CUBLAS_UNSUPPORTED,
    CUDA_TYPES,
    cublas_compute_type,
)
from runner.workloads.blas.libraries.vendor import Arguments, VendorBlas, flat, pointer_mode

# What cuBLAS's manual asks for on Hopper. Without one it would allocate inside the timed graph.
_WORKSPACE_BYTES = 32 * 2**20
# Past the first few, an algorithm seldom wins.
_ALGORITHMS = 6


class Cublas(VendorBlas):
    name = "cuBLAS"
    _ENUMS: ClassVar = {
        **{"transA": CUBLAS_OPERATIONS, "transB": CUBLAS_OPERATIONS},
        **{"uplo": {"L": 0, "U": 1}, "diag": {"N": 0, "U": 1}, "side": {"L": 0, "R": 1}},
    }
    _DATA = CUDA_TYPES
    _DEFAULT_ALGORITHM = -1
    # CUBLAS_DEFAULT_MATH never uses TF32. The flag keeps split sums in the compute type.
    _MATH_MODE = 16
    # Older GPUs would compute in another type, and not say so.
    _FIRST_CAPABILITY: ClassVar = {"tf32": 80, "bf16": 80, "f8": 89}

    def __init__(self, backend: KernelBackend) -> None:
        self._workspace = backend.allocate(_WORKSPACE_BYTES)  # this also makes its device the current one
        if named := named_library(self.name, ["cublasCreate_v2"]):
            super().__init__(backend, StatusApi(named.handle, CUBLAS_UNSUPPORTED, named=named))
            self._api.bind("cublasCreate_v2", pointer(self._handle))()
        else:
            handle = import_module("cupy.cuda").cublas.create()
            # The copy that CuPy has just loaded is the one that matches its runtime.
            library = already_loaded("libcublas.so", "libcublas.so")
            super().__init__(backend, StatusApi(library, CUBLAS_UNSUPPORTED))
            self._handle.value = handle
        self._capability = int(Device().compute_capability)
        self._call("cublasSetStream_v2", self._stream)
        self._call("cublasSetWorkspace_v2", c_void_p(self._workspace.address), c_size_t(_WORKSPACE_BYTES))
        self._call("cublasSetMathMode", c_int(self._MATH_MODE))

    @cached_property
    def _lt(self) -> CublasLt:
        own = next((path for name, path in self._api.companions.items() if "cublasLt" in name), None)
        library = CDLL(own) if own else already_loaded("libcublasLt.so", "libcublasLt.so")
        return CublasLt(library, self._stream, self._workspace)

    def loaded(self) -> LoadedLibrary:
        number = c_int()
        self._call("cublasGetVersion_v2", pointer(number))
        version = f"{number.value // 10000}.{number.value // 100 % 100}.{number.value % 100}"
        path = file_of(self._api.library, "cublasGetVersion_v2")
        return LoadedLibrary(path, {self.name: version, **self._api.companions})

    def _check_type(self, name: str) -> None:
        if self._capability < (first := self._FIRST_CAPABILITY.get(name, 0)):
            raise CaseSkipped(
                f"{name} needs compute capability {first / 10}; this is {self._capability / 10}"
            )
        if name == "tf32" and os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
            raise CaseSkipped("NVIDIA_TF32_OVERRIDE=0 turns tf32 off")

    def routine(self, call: Call) -> Binder:
        self._check_type(call.precision.name)
        if call.precision.name != "f8":
            return super().routine(call)
        if found := self._lt.algorithms(call, 1):
            return found[0]
        raise CaseSkipped(
            "cuBLASLt has no f8 GEMM for this layout; it takes TN with sizes in multiples of 16"
        )

    def algorithms(self, call: Call) -> list[Binder]:
        self._check_type(call.precision.name)
        return self._lt.algorithms(call, _ALGORITHMS) if call.is_gemm else []

    def _symbol(self, routine: str) -> str:
        name = "cublas" + routine.capitalize().replace("_strided_batched", "StridedBatched")
        return name if routine == "hgemm" or "batched" in routine else f"{name}_v2"

    def _mixed_gemm(self, call: Call, arguments: Arguments) -> tuple[str, list[Any]]:
        symbol = "cublasGemmStridedBatchedEx" if "batch_count" in arguments else "cublasGemmEx"
        return symbol, [*flat(arguments), c_int(cublas_compute_type(call)), c_int(self._DEFAULT_ALGORITHM)]

    def _modes_for(self, call: Call) -> dict[str, int]:
        return {"cublasSetPointerMode_v2": pointer_mode(call)}
