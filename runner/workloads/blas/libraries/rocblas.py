"""AMD's rocBLAS."""

from collections.abc import Mapping
from ctypes import c_int, c_size_t, c_uint32, c_void_p, create_string_buffer, pointer
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from runner.devices import rocm_libraries
from runner.devices.backends.base import Buffer, KernelBackend
from runner.devices.clibrary import already_loaded, file_of
from runner.devices.named_library import named_library
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, StatusApi
from runner.workloads.blas.libraries.vendor import Arguments, VendorBlas, flat, pointer_mode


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

    def __init__(self, backend: KernelBackend) -> None:
        if named := named_library(self.name, ["rocblas_create_handle"]):
            library = named.handle
        else:
            _ = import_module("cupy.cuda").cublas  # loads hipBLAS, and rocBLAS with it
            library = already_loaded("librocblas.so", "librocblas.so")
            rocm_libraries.require_own("rocblas")
        super().__init__(backend, StatusApi(library, self._UNSUPPORTED, self._SUCCESSES, named))
        self._workspace = backend.allocate(self._WORKSPACE_BYTES)
        self._api.bind("rocblas_create_handle", pointer(self._handle))()
        self._call("rocblas_set_stream", self._stream)
        self._use(self._workspace)
        # A device without the mode ignores the request.
        mode = c_int()
        self._call("rocblas_set_math_mode", c_int(self._XF32_MATH))
        self._call("rocblas_get_math_mode", pointer(mode))
        self._has_tf32 = mode.value == self._XF32_MATH

    def loaded(self) -> LoadedLibrary:
        version = create_string_buffer(256)
        self._api.bind("rocblas_get_version_string", version, c_size_t(len(version)))()
        return LoadedLibrary(
            file_of(self._api.library, "rocblas_create_handle"),
            {self.name: version.value.decode(), **self._api.companions},
        )

    def routine(self, call: Call) -> Binder:
        if call.precision.name == "tf32" and not self._has_tf32:
            raise CaseSkipped("rocBLAS has no tf32 on this device")
        bind = super().routine(call)
        workspace: Buffer | None = None  # one for all copies of the operands

        def bind_with_workspace(buffers: Mapping[str, Buffer]) -> Launch:
            nonlocal workspace
            launch = bind(buffers)
            workspace = workspace or self._workspace_for(launch)
            return partial(self._launch, workspace, launch)

        return bind_with_workspace

    def _workspace_for(self, launch: Launch) -> Buffer:
        """Returns a workspace large enough for a launch. The library cannot allocate one inside a graph."""
        size = c_size_t()
        self._call("rocblas_start_device_memory_size_query")
        try:
            launch()
        finally:
            self._call("rocblas_stop_device_memory_size_query", pointer(size))
        return self.backend.allocate(size.value) if size.value > self._WORKSPACE_BYTES else self._workspace

    def _use(self, workspace: Buffer) -> None:
        place = c_void_p(workspace.address), c_size_t(workspace.size_bytes)
        self._call("rocblas_set_workspace", *place)

    def _launch(self, workspace: Buffer, launch: Launch) -> None:
        self._use(workspace)
        launch()

    def _symbol(self, routine: str) -> str:
        return f"rocblas_{routine}"

    def _mixed_gemm(self, call: Call, arguments: Arguments) -> tuple[str, list[Any]]:
        batch = arguments.pop("batch_count", [])
        # D is C, as in rocblas-bench by default. At the end: the standard algorithm, solution 0, no flags.
        d = [*arguments["C"], *arguments["ldc"], *arguments.get("stride_c", [])]
        symbol = "rocblas_gemm_strided_batched_ex" if batch else "rocblas_gemm_ex"
        return symbol, [
            *flat(arguments),
            *d,
            *batch,
            c_int(self._DATA[call.compute.name]),
            c_int(0),
            c_int(0),
            c_uint32(0),
        ]

    def _modes_for(self, call: Call) -> dict[str, int]:
        math = self._XF32_MATH if call.precision.name == "tf32" else 0
        return {"rocblas_set_pointer_mode": pointer_mode(call), "rocblas_set_math_mode": math}
