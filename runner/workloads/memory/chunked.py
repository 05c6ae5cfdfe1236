"""Reads, writes or copies chunks of device memory: in turn, on several streams, or in one kernel."""

from collections.abc import Callable
from functools import partial
from itertools import count as counting
from typing import Any

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseFailed, CaseSkipped
from runner.harness.bandwidth import in_memory, with_details
from runner.harness.bench import Bench
from runner.harness.launches import ceiling, in_turn
from runner.harness.pattern import Patterns
from runner.measure.sampling import Launch
from runner.model import Case, Findings
from runner.workloads.memory.chunks import Chunk, allocate_chunks
from runner.workloads.memory.passes import BlockShape, Passes, fastest, looping_shape, peak_shapes
from runner.workloads.memory.scan import with_scan
from runner.workloads.memory.spec import MemoryParams, is_prime

_ELEMENTS = {1: "u8", 4: "u32", 8: "u64", 16: "uint4"}
_WRITTEN = 0xA5A5A5A5  # every byte alike, so that it is the same pattern at any width
# Neighbouring threads land megabytes apart, on lines and DRAM rows of their own.
_FIRST_PRIME = 1_000_003
# Of a block in the distributed mode's peak shape: enough that reading its table entry costs little.
_SLICE_BYTES = 2**16


def run(case: Case, bench: Bench) -> Findings:
    backend, params = bench.kernels, case.params_as(MemoryParams)
    mode = params.mode
    chunks = allocate_chunks(backend, params, in_one_piece=mode == "distributed")
    work = _Work(backend, params, chunks)
    launches = [bound() for _, bound in work.kernels]
    if mode == "concurrent":
        streams = min(params.streams, len(launches))
        everything = backend.concurrently([(backend, launches[lane::streams]) for lane in range(streams)])
    else:
        everything = in_turn(*launches)

    work.fill()
    timing = bench.time(case, [everything], load="memory", check=work.check)
    work.check()

    total = sum(chunk.buffer.size_bytes for chunk in chunks)
    found = with_details(in_memory(bench, timing, total, total), launch=work.description, chunks=len(chunks))
    if params.addresses:
        addresses = {str(chunk): f"{work.patterns.address(chunk.buffer):#x}" for chunk in chunks}
        found = with_details(found, *(f"{k} is at {v}" for k, v in addresses.items()), addresses=addresses)
    if mode == "sequential" and len(chunks) > 1:
        found = with_scan(found, backend, chunks, launches, params.slow_percent)
    return found


class _Work:
    """A case's kernels, each with the chunks that it covers."""

    def __init__(self, backend: KernelBackend, params: MemoryParams, chunks: list[Chunk]) -> None:
        self._backend, self._params, self._chunks = backend, params, chunks
        self._size: int = params.element_bytes
        self._strided, _, self._operation = params.test.rpartition("_")
        self._word = _WRITTEN if self._operation == "write" else 0
        self.patterns = Patterns(backend)
        self.description: dict[str, Any] = {}

        distributed, element = params.mode == "distributed", _ELEMENTS[self._size]
        shapes = peak_shapes(backend, element) if params.pool == "peak" else []
        if shapes and (distributed or self._strided):  # the shape matters little, and a trial would take long
            shapes = [looping_shape(backend, element)]
        self._passes = Passes(
            backend,
            self._operation,
            element,
            shapes,
            "slices" if distributed else "range",
            bool(self._strided),
        )
        self.kernels: list[tuple[list[Chunk], Callable[..., Launch]]]
        if distributed:
            self.kernels = [(chunks, self._over_all(shapes[0] if shapes else None))]
        else:
            prime = self._prime({self._count(chunk) for chunk in chunks})
            shape = fastest(backend, shapes, lambda s: self._over(chunks[0], s, prime)()) if shapes else None
            self.kernels = [([chunk], self._over(chunk, shape, prime)) for chunk in chunks]

    def _count(self, chunk: Chunk) -> int:
        return chunk.ends(self._operation)[0].size_bytes // self._size

    def _prime(self, counts: set[int]) -> int:
        """Returns a prime stride that does not divide the element count, and so reaches every element."""
        if not self._strided:
            return 1
        prime = self._params.prime or next(
            p for p in counting(_FIRST_PRIME, 2) if is_prime(p) and all(count % p for count in counts)
        )
        if divided := [count for count in counts if count % prime == 0]:
            raise CaseFailed(
                f"the prime {prime} divides the {divided[0]:,} elements; choose another, or none"
            )
        if prime * max(counts) >= 2**64:
            raise CaseFailed(f"the prime {prime} is too large for {max(counts):,} elements; choose a smaller")
        self.description["prime"] = prime
        return int(prime)

    def _pool(self) -> tuple[int, int]:
        """Returns the blocks and threads that O2 would choose, and at least one of each."""
        params, units, most = self._params, self._backend.compute_units, self._backend.max_threads
        if (threads := params.threads or most) > most:
            raise CaseSkipped(f"a block of this device has at most {most} threads")
        pools = {"single": 1, "multi": max(1, units // len(self._chunks)), "all": units}
        return pools.get(params.pool) or params.blocks or 1, max(
            1, int(threads * (params.thread_fraction or 1))
        )

    def _bound(
        self, shape: BlockShape | None, grid: tuple[int, int], target: Buffer, source: Buffer, **more: Any
    ) -> Callable[..., Launch]:
        self.description |= {"blocks": grid[0], "threads": grid[1]} | (
            {"unroll": shape.unroll} if shape else {}
        )
        out = None if self._operation == "read" else target
        return partial(self._passes.bind, shape, grid, out=out, a=source, word=self._word, **more)

    def _over(self, chunk: Chunk, shape: BlockShape | None, prime: int) -> Callable[..., Launch]:
        count = self._count(chunk)
        grid = (shape.blocks(count), shape.threads) if shape else self._pool()
        return self._bound(shape, grid, *chunk.ends(self._operation), count=count, prime=prime)

    def _over_all(self, shape: BlockShape | None) -> Callable[..., Launch]:
        """Covers all chunks with one kernel, which gives each a share of the blocks, and at least one."""
        counts = [self._count(chunk) for chunk in self._chunks]
        # A strided slice is as long as it can be, as a short one would stay in the cache.
        blocks, threads = (8 * self._backend.compute_units, shape.threads) if shape else self._pool()
        tables, total = [], sum(counts)
        for chunk, count in zip(self._chunks, counts, strict=True):
            length = ceiling(count, max(1, blocks * count // total))
            if shape and not self._strided:
                length = _SLICE_BYTES // self._size
            starts = np.arange(0, count, length)
            ends = [end.offset // self._size + starts for end in chunk.ends(self._operation)]
            tables.append(np.column_stack([*ends, np.minimum(length, count - starts)]))
        table = np.concatenate(tables).astype(np.uint64)
        last = self._chunks[-1].buffer
        whole = Buffer(last.memory, last.offset + last.size_bytes)
        prime = self._prime(set(np.unique(table[:, 2]).tolist()))
        slices = self._backend.upload(table)
        return self._bound(shape, (len(table), threads), whole, whole, slices=slices, prime=prime)

    def fill(self) -> None:
        """Fills each chunk with a pattern of its own, which exposes addresses that alias."""
        for chunk in self._chunks:
            target, source = chunk.ends(self._operation)
            if self._operation == "copy":
                self.patterns.fill(target, 0)
            self.patterns.fill(source, chunk.number)

    def check(self) -> None:
        for chunks, bound in self.kernels:
            if self._operation == "read":
                sums = (self.patterns.sums(c.buffer.size_bytes, c.number, self._size == 1) for c in chunks)
                what = str(chunks[0]) if len(chunks) == 1 else "the chunks"
                self._passes.check_read(bound, sum(int(part.sum()) for part in sums), what)
                continue
            for chunk in chunks:
                target = chunk.ends(self._operation)[0]
                self.patterns.check(target, self._word or chunk.number, str(chunk), uniform=bool(self._word))
