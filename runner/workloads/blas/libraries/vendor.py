"""cuBLAS and rocBLAS."""

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from functools import cached_property, partial
from typing import Any, ClassVar

from runner.devices.backends.base import Buffer
from runner.devices.backends.cupy.library import (
    CUBLAS_OPERATIONS,
    CUBLAS_UNSUPPORTED,
    CUDA_TYPES,
    Library,
    Routine,
    address,
    cublas_compute_type,
)
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.libraries.cublaslt import CublasLt
from runner.workloads.blas.libraries.scalars import SCALARS, scalar
from runner.workloads.blas.spec import Call

# Past the first few, an algorithm seldom wins.
_ALGORITHMS = 6


class VendorBlas(ABC):
    """The two libraries take the reference BLAS's arguments after a handle, and differ in names and enums."""

    name: ClassVar[str]
    _ENUMS: ClassVar[Mapping[str, Mapping[str, int]]]
    _DATA: ClassVar[Mapping[str, int]]

    def __init__(self, library: Library) -> None:
        self._call, self._handle = library, c_void_p()
        self._modes: dict[str, int] = {}

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def _symbol(self, routine: str) -> str: ...

    @abstractmethod
    def _mixed_gemm(self, call: Call, given: dict[str, list[Any]]) -> tuple[str, list[Any]]:
        """Takes the classic routine's arguments, with its type after each matrix."""

    @abstractmethod
    def _modes_for(self, call: Call) -> dict[str, int]:
        """The state that the handle needs, by the function that sets it."""

    def algorithms(self, call: Call) -> list[Routine]:
        return []

    def routine(self, call: Call) -> Routine:
        if call.precision.name not in self._DATA or (call.precision.name == "f16" and not call.is_gemm):
            raise CaseSkipped(f"{self.name} has no {call.precision.name} {call.function}")
        return partial(self._bind, call)

    def _bind(self, call: Call, addresses: Mapping[str, int]) -> Launch:
        mixed = call.function.endswith("_ex") or not call.is_uniform

        def c_values(name: str, value: Any) -> list[Any]:
            if name in addresses:
                return [c_void_p(addresses[name]), *([self._DATA[call.type_of(name).name]] if mixed else [])]
            if name in SCALARS:
                return [scalar(call.compute, value)]
            if name in self._ENUMS:
                return [self._ENUMS[name][value]]
            return [c_int64(value) if name.startswith("stride") else c_int(value)]

        given = {name: c_values(name, value) for name, value in call.arguments.items()}
        symbol, arguments = (
            self._mixed_gemm(call, given) if mixed else (self._symbol(call.routine), _flat(given))
        )
        modes = self._modes_for(call)

        def launch() -> None:
            if modes != self._modes:
                for setter, mode in modes.items():
                    self._call(setter, self._handle, mode)
                self._modes = modes
            self._call(symbol, self._handle, *arguments)

        return launch


def _flat(given: Mapping[str, list[Any]]) -> list[Any]:
    return [item for items in given.values() for item in items]


def _pointer_mode(call: Call) -> int:
    """A result on the host would make every call wait; rocblas-bench keeps it on the device too."""
    return int(call.output == "result")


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

    def __init__(self, stream: int, workspace: int, workspace_bytes: int) -> None:
        from cupy.cuda import Device, cublas

        handle = cublas.create()
        super().__init__(Library("cublas", CUBLAS_UNSUPPORTED))
        self._handle.value, self._place = handle, (stream, workspace, workspace_bytes)
        self._capability = int(Device().compute_capability)
        self._call("cublasSetStream_v2", self._handle, c_void_p(stream))
        self._call("cublasSetWorkspace_v2", self._handle, c_void_p(workspace), c_size_t(workspace_bytes))
        self._call("cublasSetMathMode", self._handle, self._MATH_MODE)

    @cached_property
    def _lt(self) -> CublasLt:
        return CublasLt(*self._place)

    def version(self) -> str:
        number = c_int()
        self._call("cublasGetVersion_v2", self._handle, byref(number))
        return f"{number.value // 10000}.{number.value // 100 % 100}.{number.value % 100}"

    def _check_type(self, name: str) -> None:
        if self._capability < (first := self._FIRST_CAPABILITY.get(name, 0)):
            raise CaseSkipped(
                f"{name} needs compute capability {first / 10}; this is {self._capability / 10}"
            )
        if name == "tf32" and os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
            raise CaseSkipped("NVIDIA_TF32_OVERRIDE=0 turns tf32 off")

    def routine(self, call: Call) -> Routine:
        self._check_type(call.precision.name)
        if call.precision.name != "f8":
            return super().routine(call)
        if found := self._lt.algorithms(call, 1):
            return found[0]
        raise CaseSkipped(
            "cuBLASLt has no f8 GEMM for this layout; it takes TN with sizes in multiples of 16"
        )

    def algorithms(self, call: Call) -> list[Routine]:
        self._check_type(call.precision.name)
        return self._lt.algorithms(call, _ALGORITHMS) if call.is_gemm else []

    def _symbol(self, routine: str) -> str:
        name = "cublas" + routine.capitalize().replace("_strided_batched", "StridedBatched")
        return name if routine == "hgemm" or "batched" in routine else f"{name}_v2"

    def _mixed_gemm(self, call: Call, given: dict[str, list[Any]]) -> tuple[str, list[Any]]:
        symbol = "cublasGemmStridedBatchedEx" if "batch_count" in given else "cublasGemmEx"
        return symbol, [*_flat(given), cublas_compute_type(call), self._DEFAULT_ALGORITHM]

    def _modes_for(self, call: Call) -> dict[str, int]:
        return {"cublasSetPointerMode_v2": _pointer_mode(call)}


class Rocblas(VendorBlas):
    name = "rocBLAS"
    _OPERATIONS: ClassVar = {"N": 111, "T": 112, "C": 113}
    _ENUMS: ClassVar = {
        **{"transA": _OPERATIONS, "transB": _OPERATIONS},
        **{"uplo": {"U": 121, "L": 122}, "diag": {"N": 131, "U": 132}, "side": {"L": 141, "R": 142}},
    }
    _DATA: ClassVar = {
        **{"f16": 150, "f32": 151, "tf32": 151, "f64": 152, "f32_c": 154, "f64_c": 155},
        **{"i8": 160, "i32": 162, "bf16": 168},
    }
    _UNSUPPORTED = (2, 14, 15)  # not_implemented, excluded_from_build, arch_mismatch
    _SUCCESSES = (0, 9, 10)  # while it only measures its workspace: size_increased, size_unchanged
    _XF32_MATH = 1
    # Its own default from gfx942 on. With less, it would pass over some of its GEMM kernels.
    _WORKSPACE_BYTES = 128 * 2**20

    def __init__(self, stream: int, allocate: Callable[[int], Buffer]) -> None:
        from cupy.cuda import cublas  # noqa: F401 - loads hipBLAS, and rocBLAS with it

        super().__init__(Library("rocblas", self._UNSUPPORTED, self._SUCCESSES))
        self._allocate, self._workspace = allocate, allocate(self._WORKSPACE_BYTES)
        self._call("rocblas_create_handle", byref(self._handle))
        self._call("rocblas_set_stream", self._handle, c_void_p(stream))
        self._use(self._workspace)
        # A device without the mode ignores the request.
        mode = c_int()
        self._call("rocblas_set_math_mode", self._handle, self._XF32_MATH)
        self._call("rocblas_get_math_mode", self._handle, byref(mode))
        self._has_tf32 = mode.value == self._XF32_MATH

    def version(self) -> str:
        text = ctypes.create_string_buffer(256)
        self._call("rocblas_get_version_string", text, c_size_t(len(text)))
        return text.value.decode()

    def routine(self, call: Call) -> Routine:
        if call.precision.name == "tf32" and not self._has_tf32:
            raise CaseSkipped("rocBLAS has no tf32 on this device")
        bind = super().routine(call)
        workspace: Buffer | None = None  # one for all copies of the operands

        def bind_with_workspace(addresses: Mapping[str, int]) -> Launch:
            nonlocal workspace
            launch = bind(addresses)
            workspace = workspace or self._workspace_for(launch)
            return partial(self._launch, workspace, launch)

        return bind_with_workspace

    def _workspace_for(self, launch: Launch) -> Buffer:
        """It cannot allocate inside a graph, and with too little room trsm fails or takes a slower way."""
        size = c_size_t()
        self._call("rocblas_start_device_memory_size_query", self._handle)
        try:
            launch()
        finally:
            self._call("rocblas_stop_device_memory_size_query", self._handle, byref(size))
        return self._allocate(size.value) if size.value > self._WORKSPACE_BYTES else self._workspace

    def _use(self, workspace: Buffer) -> None:
        place = c_void_p(address(workspace)), c_size_t(workspace.size_bytes)
        self._call("rocblas_set_workspace", self._handle, *place)

    def _launch(self, workspace: Buffer, launch: Launch) -> None:
        self._use(workspace)
        launch()

    def _symbol(self, routine: str) -> str:
        return f"rocblas_{routine}"

    def _mixed_gemm(self, call: Call, given: dict[str, list[Any]]) -> tuple[str, list[Any]]:
        batch = given.pop("batch_count", [])
        # D is C, as in rocblas-bench by default. At the end: the standard algorithm, solution 0, no flags.
        d = [*given["C"], *given["ldc"], *given.get("stride_c", [])]
        symbol = "rocblas_gemm_strided_batched_ex" if batch else "rocblas_gemm_ex"
        return symbol, [*_flat(given), *d, *batch, self._DATA[call.compute.name], 0, 0, 0]

    def _modes_for(self, call: Call) -> dict[str, int]:
        math = self._XF32_MATH if call.precision.name == "tf32" else 0
        return {"rocblas_set_pointer_mode": _pointer_mode(call), "rocblas_set_math_mode": math}
