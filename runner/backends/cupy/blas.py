"""cuBLAS and rocBLAS through their C interfaces. CuPy's own bindings refuse to be captured in a graph."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Mapping
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any, ClassVar

import numpy as np
import psutil

from runner.catalog.blas import Call
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch

_PREFIXES = {"f16": "h", "f32": "s", "f64": "d"}
_SCALARS: dict[str, Any] = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
# gemm_ex's operand and compute types.
_MIXED = {("f16", "f16"), ("f16", "f32"), ("f32", "f32"), ("f64", "f64")}


class VendorBlas(ABC):
    """The two libraries take the reference BLAS's arguments after a handle, and differ in names and enums."""

    name: ClassVar[str]
    _OPERATIONS: ClassVar[Mapping[str, int]]
    _UNSUPPORTED: ClassVar[tuple[int, ...]]  # statuses that mean the device lacks a routine
    _SET_POINTER_MODE: ClassVar[str]

    def __init__(self) -> None:
        # The copy that CuPy loaded is the one that matches its runtime.
        paths = (region.path for region in psutil.Process().memory_maps())
        soname = f"lib{self.name.lower()}.so"
        self._library = ctypes.CDLL(next((path for path in paths if f"/{soname}" in path), soname))
        self._handle = c_void_p()
        self._results_on_device = False

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def _symbol(self, prefix: str, function: str) -> str: ...

    @abstractmethod
    def _gemm_ex(self, call: Call, given: dict[str, Any]) -> tuple[str, list[Any]]: ...

    def _call(self, symbol: str, *arguments: Any) -> None:
        if status := getattr(self._library, symbol)(*arguments):
            if status in self._UNSUPPORTED:
                raise CaseSkipped(f"{symbol} does not support this case on this device (status {status})")
            raise RuntimeError(f"{symbol} returned status {status}")

    def has(self, call: Call) -> bool:
        if call.function == "gemm_ex":
            return (call.precision.name, call.compute.name) in _MIXED
        return call.precision.name != "f16" or call.function == "gemm"

    def bind(self, call: Call, addresses: Mapping[str, int]) -> Launch:
        def c_value(name: str, value: Any) -> Any:
            if name in addresses:
                return c_void_p(addresses[name])
            if name in ("alpha", "beta"):
                return ctypes.create_string_buffer(_SCALARS[call.compute.name](value).tobytes())
            return c_int(self._OPERATIONS[value] if isinstance(value, str) else value)

        given = {name: c_value(name, value) for name, value in call.arguments.items()}
        if call.function == "gemm_ex":
            symbol, arguments = self._gemm_ex(call, given)
        else:
            symbol, arguments = self._symbol(_PREFIXES[call.precision.name], call.function), [*given.values()]
        # A result on the host would make every call wait; rocblas-bench keeps it on the device too.
        on_device = "result" in addresses

        def launch() -> None:
            if on_device != self._results_on_device:
                self._call(self._SET_POINTER_MODE, self._handle, int(on_device))
                self._results_on_device = on_device
            self._call(symbol, self._handle, *arguments)

        return launch


class Cublas(VendorBlas):
    name = "cuBLAS"
    _OPERATIONS: ClassVar = {"N": 0, "T": 1, "C": 2}
    _UNSUPPORTED = (8, 15)  # ARCH_MISMATCH, NOT_SUPPORTED
    _SET_POINTER_MODE = "cublasSetPointerMode_v2"
    _DATA: ClassVar = {"f16": 2, "f32": 0, "f64": 1}
    _COMPUTE: ClassVar = {"f16": 64, "f32": 68, "f64": 70}
    _DEFAULT_ALGORITHM = -1
    # CUBLAS_DEFAULT_MATH never uses TF32. The flag keeps split sums in the compute type.
    _MATH_MODE = 16

    def __init__(self, stream: int, workspace: int, workspace_bytes: int) -> None:
        from cupy.cuda import cublas

        handle = cublas.create()
        super().__init__()
        self._handle.value = handle
        self._call("cublasSetStream_v2", self._handle, c_void_p(stream))
        self._call("cublasSetWorkspace_v2", self._handle, c_void_p(workspace), c_size_t(workspace_bytes))
        self._call("cublasSetMathMode", self._handle, self._MATH_MODE)

    def version(self) -> str:
        number = c_int()
        self._call("cublasGetVersion_v2", self._handle, byref(number))
        return f"{number.value // 10000}.{number.value // 100 % 100}.{number.value % 100}"

    def _symbol(self, prefix: str, function: str) -> str:
        return f"cublas{prefix.upper()}{function}" + ("" if prefix == "h" else "_v2")

    def _gemm_ex(self, call: Call, given: dict[str, Any]) -> tuple[str, list[Any]]:
        arguments = _with_types(call, given, self._DATA[call.precision.name])
        return "cublasGemmEx", [*arguments, self._COMPUTE[call.compute.name], self._DEFAULT_ALGORITHM]


class Rocblas(VendorBlas):
    name = "rocBLAS"
    _OPERATIONS: ClassVar = {"N": 111, "T": 112, "C": 113}
    _UNSUPPORTED = (2, 14, 15)  # not_implemented, excluded_from_build, arch_mismatch
    _SET_POINTER_MODE = "rocblas_set_pointer_mode"
    _DATA: ClassVar = {"f16": 150, "f32": 151, "f64": 152}

    def __init__(self, stream: int, workspace: int, workspace_bytes: int) -> None:
        from cupy.cuda import cublas  # noqa: F401 - loads hipBLAS, and rocBLAS with it

        super().__init__()
        self._call("rocblas_create_handle", byref(self._handle))
        self._call("rocblas_set_stream", self._handle, c_void_p(stream))
        self._call("rocblas_set_workspace", self._handle, c_void_p(workspace), c_size_t(workspace_bytes))

    def version(self) -> str:
        text = ctypes.create_string_buffer(256)
        self._call("rocblas_get_version_string", text, c_size_t(len(text)))
        return text.value.decode()

    def _symbol(self, prefix: str, function: str) -> str:
        return f"rocblas_{prefix}{function}"

    def _gemm_ex(self, call: Call, given: dict[str, Any]) -> tuple[str, list[Any]]:
        arguments = _with_types(call, given, self._DATA[call.precision.name])
        # D is C, as in rocblas-bench by default. Then the standard algorithm, solution 0 and no flags.
        return "rocblas_gemm_ex", [*arguments, *arguments[-3:], self._DATA[call.compute.name], 0, 0, 0]


def _with_types(call: Call, given: dict[str, Any], data_type: int) -> list[Any]:
    """The arguments with the type after each matrix."""
    return [
        item for name, value in given.items() for item in (value, data_type)[: 1 + (name in call.operands)]
    ]
