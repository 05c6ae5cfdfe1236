"""Waits for, and cleans up after, whichever GPU libraries the user's code has started."""

import gc
import sys
from typing import Any

from runner.devices.backends.base import Backend, KernelBackend
from runner.workloads.python.arrays import arrays_in
from runner.workloads.python.reachable import reachable


def torch_gpus() -> Any:
    """Returns `torch.cuda` or `torch.xpu` if PyTorch has started to use such a GPU, or else None."""
    modules = (sys.modules.get(name) for name in ("torch.cuda", "torch.xpu"))
    return next((module for module in modules if module and module.is_initialized()), None)


def _cupy() -> Any:
    """Returns CuPy if it is imported and has a device."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy and cupy.cuda.is_available() else None


def opencl_queue(backend: Backend) -> Any:
    """Returns the back end's `pyopencl.CommandQueue`, or None under any other back end."""
    return backend.stream if isinstance(backend, KernelBackend) and backend.name == "opencl" else None


class Streams:
    """All the streams and queues on which calls may have started work."""

    def __init__(self, backend: Backend) -> None:
        self._own_queue = opencl_queue(backend)
        self._opencl_queues: dict[int, Any] = {}
        self.uses_opencl = False

    def watch(self, call: object, output: object) -> None:
        """Adds the OpenCL queues that a call can reach. OpenCL has no way to wait for a whole device."""
        if "pyopencl" in sys.modules:
            found = reachable(call, output).opencl_queues
            self._opencl_queues |= {queue.int_ptr: queue for queue in found}
            self.uses_opencl |= bool(found)

    def synchronize(self, output: object = None) -> None:
        """Waits for all streams. `output` may lead to one more, which its call has only just made."""
        if cupy := _cupy():
            cupy.cuda.runtime.deviceSynchronize()
        if gpus := torch_gpus():
            gpus.synchronize()
        outputs = [array.raw for array in arrays_in(output).values()]
        made = [getattr(raw, "queue", None) for raw in outputs]
        for queue in filter(None, [self._own_queue, *self._opencl_queues.values(), *made]):
            queue.finish()
        for raw in outputs:
            if hasattr(raw, "block_until_ready"):  # JAX
                raw.block_until_ready()


def release_memory() -> None:
    """Gives the memory that the libraries have cached back to the device."""
    gc.collect()
    if gpus := torch_gpus():
        gpus.empty_cache()
    if cupy := _cupy():
        cupy.get_default_memory_pool().free_all_blocks()
