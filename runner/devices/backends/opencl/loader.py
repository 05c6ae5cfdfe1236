"""Programs from binaries. Lookups go past PyOpenCL, whose Kernel takes longer to make than the driver's."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import pyopencl as cl

from runner.devices.backends.base import Buffer
from runner.devices.backends.opencl.discovery import library
from runner.errors import CaseFailed
from runner.measure.sampling import Launch


class OpenclLoader:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._context, self._device = queue, queue.context, queue.device
        signature = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        self._create_kernel = signature(("clCreateKernel", library()))

    def mode(self) -> None:
        return None

    def build(self, source: str) -> bytes:
        return bytes(cl.Program(self._context, source).build(devices=[self._device]).binaries[0])

    def load(self, image: bytes) -> Callable[[str], Any]:
        try:
            program = cl.Program(self._context, [self._device], [image]).build()
        except cl.Error as error:
            raise CaseFailed(f"the driver cannot load the module: {str(error).splitlines()[0]}") from None
        handle = program.int_ptr

        def lookup(name: str, _alive: object = program) -> Any:
            if kernel := self._create_kernel(handle, name.encode(), None):
                return kernel
            raise CaseFailed(f"the module has no kernel {name}")

        return lookup

    def bind(self, kernel: Any, data: Buffer) -> Launch:
        wrapped = cl.Kernel.from_int_ptr(kernel)
        wrapped.set_arg(0, data.memory.handle)
        return partial(cl.enqueue_nd_range_kernel, self._queue, wrapped, (1,), (1,))
