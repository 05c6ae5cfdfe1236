"""Fills buffers with seeded data, and checks them, on the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.devices.backends.base import Buffer, Kernel, KernelBackend
from runner.errors import CaseFailed
from runner.harness.launches import THREADS, ceiling

PIECE_BYTES = 2**14
_NONE_WRONG = 2**32 - 1


def for_each(kernel: Kernel, count: int, arguments: Sequence[Buffer | np.generic]) -> None:
    """Runs a kernel with a thread for each of `count` items."""
    kernel(ceiling(count, THREADS), THREADS, arguments)()


class Patterns:
    """Fills and checks buffers of whole 32-bit words. A host buffer is staged through the device."""

    def __init__(self, backend: KernelBackend) -> None:
        self._backend = backend
        self._kernel = backend.program("pattern.j2")

    def _stand_in(self, buffer: Buffer) -> Buffer:
        direct = not buffer.on_host or buffer.memory.kind == "shared"
        return buffer if direct else self._backend.allocate(buffer.size_bytes)

    def fill(self, buffer: Buffer, seed: int) -> None:
        words, filled = buffer.size_bytes // 4, self._stand_in(buffer)
        for_each(self._kernel("fill"), words, [filled, np.uint64(words), np.uint32(seed)])
        if filled is not buffer:
            self._backend.copy(buffer, filled)()
        self._backend.synchronize()

    def check(self, buffer: Buffer, seed: int, what: str, uniform: bool = False) -> None:
        """Raises CaseFailed unless the buffer holds the seed's pattern or, if uniform, just the seed."""
        checked = self._stand_in(buffer)
        if checked is not buffer:
            self.fill(checked, seed ^ 1)  # recycled memory may still hold the very pattern
            self._backend.copy(checked, buffer)()
        self.compare(self._kernel("check"), checked, 4, [seed, uniform], what)

    def compare(
        self, kernel: Kernel, buffer: Buffer, value_bytes: int, words: Sequence[int], what: str
    ) -> None:
        """Runs a kernel that reports each wrong value."""
        count = buffer.size_bytes // value_bytes
        errors = self._backend.upload(np.array([0, _NONE_WRONG], np.uint32))
        for_each(kernel, count, [buffer, np.uint64(count), errors, *map(np.uint32, words)])
        wrong, block = map(int, self._backend.download(errors, np.uint32))
        if block != _NONE_WRONG:
            start = block * THREADS * value_bytes
            end = min(start + THREADS * value_bytes, buffer.size_bytes)
            raise CaseFailed(
                f"wrong data in {what}: {wrong:,} of {count:,} values, first in bytes {start:,} to {end:,}"
            )

    def sums(self, size_bytes: int, seed: int, bytewise: bool = False) -> NDArray[Any]:
        """Returns what each PIECE_BYTES of a pattern should add up to, modulo 2^32."""
        pieces = ceiling(size_bytes, PIECE_BYTES)
        totals = self._backend.allocate(4 * pieces)
        sizes = map(np.uint64, (size_bytes // 4, PIECE_BYTES // 4))
        for_each(self._kernel("sums"), pieces, [totals, *sizes, np.uint32(seed), np.uint32(bytewise)])
        return self._backend.download(totals, np.uint32)

    def address(self, buffer: Buffer) -> int:
        """Returns a buffer's address as kernels see it, which OpenCL does not expose to the host."""
        found = self._backend.allocate(8)
        self._kernel("locate")(1, 1, [buffer, found])()
        return int(self._backend.download(found, np.uint64)[0])
