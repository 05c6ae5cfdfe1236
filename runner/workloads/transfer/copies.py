"""Copies across a link, by the driver's copy engine (`ce`) or by a kernel (`sm`)."""

import numpy as np

from runner.devices.backends.base import Buffer, Kernel, KernelBackend
from runner.errors import CaseSkipped
from runner.harness.launches import ceiling, in_turn
from runner.measure.sampling import Launch

ELEMENT_BYTES = 16
# In a CUDA graph, a copy of 1 GiB within an H100 is a fifth slower than outside one. This size is not.
_LOCAL_BYTES = 2**28
_WARP = 64  # a whole number of warps on every GPU


def require_reach(backend: KernelBackend) -> None:
    """Skips the case unless the back end's kernels can work on host memory."""
    if not backend.kernels_reach_host:
        raise CaseSkipped(
            "OpenCL kernels on a discrete GPU cannot work on host memory; use the cupy back end"
        )


def _launch(backend: KernelBackend, name: str, buffers: list[Buffer], directions: int) -> Launch:
    if any(buffer.on_host for buffer in buffers):
        require_reach(backend)
    kernel: Kernel = backend.program("copies.j2", warp=_WARP)(name)
    count, threads = buffers[1].size_bytes // ELEMENT_BYTES, backend.max_threads
    blocks = ceiling(count * directions, threads)
    return kernel(blocks, threads, [*buffers, np.uint64(count)])


def copier(backend: KernelBackend, engine: str, target: Buffer, source: Buffer) -> Launch:
    return (
        backend.copy(target, source) if engine == "ce" else _launch(backend, "one_way", [target, source], 1)
    )


def local_copier(backend: KernelBackend, target: Buffer, source: Buffer) -> Launch:
    """Returns the driver's copy within a device."""
    size = source.size_bytes
    spans = [(start, min(_LOCAL_BYTES, size - start)) for start in range(0, size, _LOCAL_BYTES)]
    return in_turn(*(backend.copy(target.slice(*span), source.slice(*span)) for span in spans))


def exchanger(backend: KernelBackend, there: tuple[Buffer, Buffer], back: tuple[Buffer, Buffer]) -> Launch:
    """Returns one kernel that makes two equal copies at once. Each pair is a target and its source."""
    return _launch(backend, "both_ways", [*there, *back], 2)
