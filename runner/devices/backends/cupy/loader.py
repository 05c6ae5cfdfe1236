"""Modules through the driver's own calls. CuPy's RawModule would defer the load, and remember it."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from cupy.cuda import compiler, driver, runtime

from runner.devices.backends.base import Buffer
from runner.devices.clibrary import c_function
from runner.errors import CaseFailed
from runner.measure.sampling import Launch

_MODES = {1: "eager", 2: "lazy"}  # CUmoduleLoadingMode


class CupyLoader:
    def __init__(self, stream: int) -> None:
        self._stream = stream

    def mode(self) -> str | None:
        if runtime.is_hip:
            return None
        mode = ctypes.c_int()
        c_function(ctypes.CDLL("libcuda.so.1"), "cuModuleGetLoadingMode", ctypes.POINTER(ctypes.c_int))(mode)
        return _MODES.get(mode.value)

    def build(self, source: str) -> bytes:
        return bytes(compiler.compile_using_nvrtc(source)[0])

    def load(self, image: bytes) -> Callable[[str], Any]:
        try:
            module = driver.moduleLoadData(image)
        except driver.CUDADriverError as error:
            raise CaseFailed(f"the driver cannot load the module: {error}") from None

        def lookup(name: str) -> Any:
            try:
                return driver.moduleGetFunction(module, name)
            except driver.CUDADriverError as error:
                raise CaseFailed(f"the module has no kernel {name}: {error}") from None

        return lookup

    def bind(self, kernel: Any, data: Buffer) -> Launch:
        arguments = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(data.address)))
        return partial(self._launch, kernel, ctypes.addressof(arguments.contents), arguments)

    def _launch(self, kernel: int, arguments: int, _alive: object) -> None:
        driver.launchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, self._stream, arguments, 0)
