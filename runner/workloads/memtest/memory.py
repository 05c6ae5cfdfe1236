"""The memory under test: it carries out a pattern's steps, and collects the wrong words."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.harness.launches import THREADS, ceiling
from runner.harness.pattern import Patterns
from runner.measure.sampling import Launch
from runner.workloads.memtest.patterns import LINE_BYTES, MODULUS, Move, Step, Sweep

# The 16-byte vectors that each thread has in flight.
UNROLL = 2
# Wrong words that are described, and the count at which counting stops, so that dead memory fails quickly.
RECORDS, MAX_COUNTED = 256, 2**20
_MIN_PIECES, _MAX_PIECE_BYTES = 8, 2**32
_PAGE_BYTES = 2**21  # drivers round larger allocations up to this
# Sweeping this many cache sizes of other memory leaves nothing of the tested memory in the cache.
_EVICTING_CACHES = 4
_UNKNOWN_CACHE_BYTES = 2**26
_RECORD = np.dtype("u8, u4, u4")
_COUNTS_BYTES = 16


class WrongWord(NamedTuple):
    offset: int  # in bytes, from the start of the tested memory
    expected: int
    found: int


@dataclass(frozen=True)
class Traffic:
    moved_bytes: int = 0  # read plus written
    seconds: float = 0

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(self.moved_bytes + other.moved_bytes, self.seconds + other.seconds)

    @property
    def gb_per_s(self) -> float:
        return self.moved_bytes / self.seconds / 1e9


def scratch_bytes(backend: KernelBackend) -> int:
    return (
        ceiling(_EVICTING_CACHES * (backend.cache_bytes or _UNKNOWN_CACHE_BYTES), _PAGE_BYTES) * _PAGE_BYTES
    )


class Memory:
    """About `size_bytes` of a device's memory, in equal pieces."""

    def __init__(self, backend: KernelBackend, size_bytes: int) -> None:
        self._backend = backend
        # A core is fastest alone on a stretch of its own.
        self._threads, unroll = (1, 1024) if backend.device.vendor == "cpu" else (THREADS, UNROLL)
        self._tile_bytes = 16 * self._threads * unroll
        self._kernel = backend.program(
            "memtest.j2",
            threads=self._threads,
            unroll=unroll,
            modulus=MODULUS,
            line_vectors=LINE_BYTES // 16,
            records=RECORDS,
            max_counted=MAX_COUNTED,
        )
        self._errors = backend.upload(np.zeros(_COUNTS_BYTES + RECORDS * _RECORD.itemsize, np.uint8))
        self._scratch = backend.allocate(scratch_bytes(backend))
        count = max(_MIN_PIECES, ceiling(size_bytes, min(_MAX_PIECE_BYTES, backend.max_allocation_bytes)))
        grain = _PAGE_BYTES if size_bytes // count >= 64 * _PAGE_BYTES else self._tile_bytes
        self._piece_bytes = size_bytes // count // grain * grain
        self.pieces = [backend.allocate(self._piece_bytes) for _ in range(count)]
        self.size_bytes = count * self._piece_bytes
        # Evicting reads as well as writes, as a cache may let plain writes pass by.
        half = self._scratch.size_bytes // 2
        self._evict = backend.record(
            [self._move(self._scratch.slice(0, half), self._scratch.slice(half, half))]
        )

    def perform(self, steps: Iterable[Step], wait_seconds: float) -> Traffic:
        """Carries out the steps. Returns their traffic and its time, without waits and evictions."""
        backend, pending, moved = self._backend, [], 0
        for step in steps:
            if isinstance(step, Sweep | Move):
                launches, step_bytes = self._launches(step)
                pending.append((backend.submit([backend.record(launches)]), backend.submit([self._evict])))
                moved += step_bytes
            else:
                backend.synchronize()
                time.sleep(wait_seconds)
        backend.synchronize()
        return Traffic(moved, sum(wait() for wait, _ in pending))

    def _launches(self, step: Sweep | Move) -> tuple[list[Launch], int]:
        pieces, size = self.pieces, self._piece_bytes
        if isinstance(step, Move):
            moves = [self._move(pieces[index], pieces[index - 1]) for index in range(len(pieces) - 1, 0, -1)]
            return moves, 2 * size * len(moves)
        launches = [self._sweep(piece, index, step) for index, piece in enumerate(pieces)]
        moved = self.size_bytes * (bool(step.expect) + bool(step.write))
        if step.spare_line is not None:
            moved -= moved // MODULUS
        return launches[::-1] if step.descending else launches, moved

    def _sweep(self, piece: Buffer, index: int, sweep: Sweep) -> Launch:
        vectors = piece.size_bytes // 16
        arguments: list[Buffer | np.generic] = [piece, self._errors]
        arguments += map(np.uint64, (index * vectors, max(0, index - sweep.moved) * vectors))
        for data in (sweep.expect, sweep.write):
            arguments += map(np.uint32, (data.kind, data.argument, data.mask) if data else (0, 0, 0))
        arguments += map(
            np.uint32, (sweep.descending, MODULUS if sweep.spare_line is None else sweep.spare_line)
        )
        return self._kernel("sweep")(piece.size_bytes // self._tile_bytes, self._threads, arguments)

    def _move(self, target: Buffer, source: Buffer) -> Launch:
        return self._kernel("move")(source.size_bytes // self._tile_bytes, self._threads, [target, source])

    def errors(self) -> tuple[int, list[WrongWord]]:
        """Returns how many words have been read wrong, and the first of them to be met."""
        found = self._backend.download(self._errors, np.uint8)
        count = int(found[:4].view(np.uint32)[0])
        return count, [WrongWord(*record) for record in found[_COUNTS_BYTES:].view(_RECORD)[:count].tolist()]

    def addresses(self, words: Iterable[WrongWord]) -> list[int]:
        """Returns the address of each word as kernels see it."""
        starts = [Patterns(self._backend).address(piece) for piece in self.pieces]
        return [starts[word.offset // self._piece_bytes] + word.offset % self._piece_bytes for word in words]
