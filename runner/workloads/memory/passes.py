"""Kernels that make one pass over memory, and the launch shapes that suit a device.

A layout says which elements a block takes. Under `range`, blocks share one stretch; under `slices`, a
table gives each block its own; under `laps`, every block circles the whole stretch from its own start.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseFailed
from runner.harness.launches import ceiling
from runner.measure.sampling import Launch

Layout = Literal["range", "slices", "laps"]
ELEMENT_BYTES = {"u8": 1, "u32": 4, "u64": 8, "uint4": 16, "float4": 16, "double2": 16}

_SINK_WORDS = 1024
_REPORT_SUMS = 2**32 - 1
# Threads, and the bytes that each has in flight. The first is the choice unless another is clearly faster.
_GPU_SHAPES = ((256, 16), (256, 32), (256, 64), (128, 16), (128, 32), (512, 16))
_MAX_UNROLL = 32
_CLEARLY_FASTER = 0.997
_TRIAL_SECONDS = 0.001
_TRIALS = 3


@dataclass(frozen=True)
class BlockShape:
    """A block takes `tiles` tiles, and each thread `unroll` elements of each."""

    threads: int
    unroll: int
    tiles: int = 1

    @property
    def tile(self) -> int:
        return self.threads * self.unroll

    def blocks(self, count: int) -> int:
        return ceiling(count, self.tile * self.tiles)


def looping_shape(backend: KernelBackend, element: str) -> BlockShape:
    """Returns the shape for blocks that loop over tiles of 16 KiB, or 8 KiB for single bytes on a GPU."""
    threads = 1 if backend.device.vendor == "cpu" else 256  # a core is fastest alone on a stretch of its own
    unroll = 2**14 // threads // ELEMENT_BYTES[element]
    return BlockShape(threads, unroll if threads == 1 else min(unroll, _MAX_UNROLL))


def peak_shapes(backend: KernelBackend, element: str, tiles: int = 1) -> list[BlockShape]:
    """Returns the launch shapes that may reach the device's peak."""
    if backend.device.vendor == "cpu":
        return [replace(looping_shape(backend, element), tiles=4 * tiles)]
    size = ELEMENT_BYTES[element]
    shapes = (
        BlockShape(threads, min(in_flight // size, _MAX_UNROLL), tiles) for threads, in_flight in _GPU_SHAPES
    )
    return [shape for shape in dict.fromkeys(shapes) if shape.threads <= backend.max_threads]


def fastest(
    backend: KernelBackend, shapes: Sequence[BlockShape], launch_of: Callable[[BlockShape], Launch]
) -> BlockShape:
    if len(shapes) == 1:
        return shapes[0]
    launches = [launch_of(shape) for shape in shapes]
    for launch in launches:
        launch()
    recordings = [backend.record([launch]) for launch in launches]
    replays = min(1 + int(_TRIAL_SECONDS / backend.submit(recordings[:1])()), 16)
    pending = [[backend.submit([recording] * replays) for recording in recordings] for _ in range(_TRIALS)]
    seconds = np.median([[wait() for wait in trial] for trial in pending], axis=0)
    return shapes[int(seconds.argmin())] if seconds.min() < seconds[0] * _CLEARLY_FASTER else shapes[0]


class Passes:
    """One operation on one element type. With no shapes, the kernel is a plain loop for any grid."""

    def __init__(
        self,
        backend: KernelBackend,
        operation: str,
        element: str,
        shapes: Sequence[BlockShape],
        layout: Layout = "range",
        strided: bool = False,
    ) -> None:
        self._backend = backend
        self._shapes: list[BlockShape | None] = [*shapes] or [None]
        self._kernel = backend.program(
            "passes.j2",
            operation=operation,
            element=element,
            shapes=self._shapes,
            layout=layout,
            strided=strided,
            sink_words=_SINK_WORDS,
        )
        self._sink = self._new_sink()

    def _new_sink(self) -> Buffer:
        return self._backend.upload(np.zeros(_SINK_WORDS, np.uint32))

    def bind(
        self,
        shape: BlockShape | None,
        grid: tuple[int, int],
        *,
        out: Buffer | None = None,
        a: Buffer | None = None,
        b: Buffer | None = None,
        slices: Buffer | None = None,
        count: int = 0,
        prime: int = 1,
        steps: int = 0,
        word: int = 0,
    ) -> Launch:
        """Returns a launch of the pass. `word` is what a write stores, or STREAM's scalar."""
        buffers = [buffer or self._sink for buffer in (out, a, b, slices)]
        kernel = self._kernel(f"pass{self._shapes.index(shape)}")
        return kernel(*grid, [*buffers, *map(np.uint64, (count, prime, steps)), np.uint32(word)])

    def check_read(self, bound: Callable[..., Launch], expected: int, what: str) -> None:
        """Runs a read once more, now storing its sums. `bound` is `bind` with the timed arguments given."""
        sink = self._new_sink()
        bound(out=sink, word=_REPORT_SUMS)()
        found = int(self._backend.download(sink, np.uint32).sum(dtype=np.uint32))
        if found != expected % 2**32:
            raise CaseFailed(f"wrong data read from {what}: it sums to {found:#x}, not {expected % 2**32:#x}")
