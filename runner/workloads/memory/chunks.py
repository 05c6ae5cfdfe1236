"""Cuts device memory into the chunks that a case asks for."""

from dataclasses import dataclass

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseSkipped
from runner.workloads.memory.spec import MAX_CHUNKS, PAGE_BYTES, MemoryParams, listed_chunks


@dataclass(frozen=True)
class Chunk:
    number: int  # from 1
    start: int  # in bytes, from the start of the first allocation
    buffer: Buffer

    def __str__(self) -> str:
        return f"chunk {self.number} ({self.start / 2**30:.6g}:{self.buffer.size_bytes / 2**30:.6g} GiB)"

    def ends(self, operation: str) -> tuple[Buffer, Buffer]:
        """Returns the buffer that the operation writes, and the one that it reads."""
        if operation != "copy":
            return self.buffer, self.buffer
        half = self.buffer.size_bytes // 2
        return self.buffer.slice(0, half), self.buffer.slice(half, half)


def allocate_chunks(backend: KernelBackend, params: MemoryParams, in_one_piece: bool) -> list[Chunk]:
    """Cuts the chunks from one allocation, or from more if the back end limits the size of one."""
    if params.chunks:
        ranges = listed_chunks(params.chunks)
        backend.require_memory(total := sum(ranges[-1]))
        whole = backend.allocate(total)
        return [Chunk(number, span[0], whole.slice(*span)) for number, span in enumerate(ranges, start=1)]

    size = params.chunk_bytes // PAGE_BYTES * PAGE_BYTES
    count = params.chunk_count or 1
    if params.free_fraction:
        room = int(backend.free_bytes() * params.free_fraction)
        count = room // size
        if not 0 < count <= MAX_CHUNKS:
            raise CaseSkipped(
                f"{room / 1e9:,.2f} GB makes {count:,} chunks, not 1 to {MAX_CHUNKS:,}; change chunk_bytes"
            )
    backend.require_memory(count * size)
    each = count if in_one_piece else max(1, backend.max_allocation_bytes // size)
    slabs = [backend.allocate(min(each, count - first) * size) for first in range(0, count, each)]
    return [Chunk(i + 1, i * size, slabs[i // each].slice(i % each * size, size)) for i in range(count)]
