"""What cuBLAS and rocBLAS share. They are called through ctypes, as CuPy's bindings cannot be captured."""

from abc import abstractmethod
from collections.abc import Mapping
from ctypes import c_int, c_int64, c_void_p
from functools import partial
from typing import Any, ClassVar

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder, BlasLibrary, StatusApi
from runner.workloads.blas.libraries.scalars import SCALARS, scalar

# The C values of each of a call's arguments, by the argument's name.
Arguments = dict[str, list[Any]]


class VendorBlas(BlasLibrary):
    """A library that takes a handle, then the reference BLAS's arguments. Subclasses give names and enums."""

    name: ClassVar[str]
    _ENUMS: ClassVar[Mapping[str, Mapping[str, int]]]
    _DATA: ClassVar[Mapping[str, int]]

    def __init__(self, backend: KernelBackend, api: StatusApi) -> None:
        super().__init__(backend)
        self._api, self._handle, self._stream = api, c_void_p(), c_void_p(backend.stream.ptr)
        self._modes: dict[str, int] = {}

    @abstractmethod
    def _symbol(self, routine: str) -> str: ...

    @abstractmethod
    def _mixed_gemm(self, call: Call, arguments: Arguments) -> tuple[str, list[Any]]:
        """Returns a mixed-type GEMM's symbol and arguments. `arguments` have a type after each matrix."""

    @abstractmethod
    def _modes_for(self, call: Call) -> dict[str, int]:
        """Returns the state that the handle needs, by the function that sets it."""

    def _call(self, symbol: str, *arguments: Any) -> None:
        self._api.bind(symbol, self._handle, *arguments)()

    def routine(self, call: Call) -> Binder:
        if call.precision.name not in self._DATA or (call.precision.name == "f16" and not call.is_gemm):
            raise CaseSkipped(f"{self.name} has no {call.precision.name} {call.function}")
        return partial(self._bind, call)

    def _bind(self, call: Call, buffers: Mapping[str, Buffer]) -> Launch:
        mixed = call.function.endswith("_ex") or not call.is_uniform

        def c_values(name: str, value: Any) -> list[Any]:
            if name in buffers:
                data_type = [c_int(self._DATA[call.type_of(name).name])] if mixed else []
                return [c_void_p(buffers[name].address), *data_type]
            if name in SCALARS:
                return [scalar(call.compute, value)]
            if name in self._ENUMS:
                return [c_int(self._ENUMS[name][value])]
            return [c_int64(value) if name.startswith("stride") else c_int(value)]

        named = {name: c_values(name, value) for name, value in call.arguments.items()}
        symbol, arguments = (
            self._mixed_gemm(call, named) if mixed else (self._symbol(call.routine), flat(named))
        )
        modes, routine = self._modes_for(call), self._api.bind(symbol, self._handle, *arguments)

        def launch() -> None:
            if modes != self._modes:
                for setter, mode in modes.items():
                    self._call(setter, c_int(mode))
                self._modes = modes
            routine()

        return launch


def flat(arguments: Arguments) -> list[Any]:
    return [item for items in arguments.values() for item in items]


def pointer_mode(call: Call) -> int:
    """Returns 1 to keep a scalar result on the device, as rocblas-bench does, so that no call waits."""
    return int(call.output == "result")
