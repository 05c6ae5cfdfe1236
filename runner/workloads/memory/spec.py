"""The benchmarks of device memory."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, byte_size, choice, flag, integer, number, text
from runner.model import Case
from runner.model.settings import TimedSettings
from runner.spec.precisions import precision_choice
from runner.spec.workload import KERNEL_BACKENDS, Workload

PAGE_BYTES = 4096  # chunks start and end at multiples of this
MAX_CHUNKS = 4096
_NUMBER = r"(\d{1,6}(?:\.\d*)?|\.\d+)"
_O2_TYPES = {"char": 1, "int8_t": 1, "int": 4, "int32_t": 4, "ulong": 8, "uint64_t": 8, "int4": 16}


_OPERATIONS = ("read", "write", "copy")


class MemoryParams(Declared):
    test: Annotated[
        str,
        choice(
            "What a pass does. A copy moves a chunk's upper half to its lower half.",
            *_OPERATIONS,
            *(f"strided_{name}" for name in _OPERATIONS),
            aliases={f"r{name}": f"strided_{name}" for name in _OPERATIONS},
        ),
        IN_EVERY_ID,
    ] = "read"
    element_bytes: Annotated[
        int, choice("The width of each access.", 1, 4, 8, 16, aliases=_O2_TYPES), IN_EVERY_ID
    ] = 16
    mode: Annotated[
        str,
        choice(
            "Chunks in turn, spread over streams, or all in one kernel.",
            *("sequential", "concurrent", "distributed"),
            aliases={"seq": "sequential", "con": "concurrent", "dis": "distributed"},
        ),
    ] = "sequential"
    pool: Annotated[
        str,
        choice(
            "Blocks: tuned; one; compute units over chunks; one per compute unit; or as `blocks` says.",
            *("peak", "single", "multi", "all", "manual"),
            aliases={"sb": "single", "mb": "multi", "ab": "all", "cb": "manual"},
        ),
    ] = "peak"
    blocks: Annotated[int | None, integer("Blocks of the manual pool.", maximum=2**20)] = None
    threads: Annotated[
        int | None, integer("Threads of a block; by default the device's most.", maximum=1024)
    ] = None
    thread_fraction: Annotated[
        float | None, number("Scales the threads of a block.", exclusiveMinimum=0, maximum=1)
    ] = None
    streams: Annotated[int, integer("Streams of the concurrent mode.", maximum=128)] = 8
    chunk_bytes: Annotated[int, byte_size("The size of each chunk, rounded down to 4 KiB.", PAGE_BYTES)] = (
        2**30
    )
    chunk_count: Annotated[int | None, integer("How many chunks; by default one.", maximum=MAX_CHUNKS)] = None
    free_fraction: Annotated[
        float | None,
        number("Use as many chunks as fit this share of free memory.", exclusiveMinimum=0, maximum=0.99),
    ] = None
    chunks: Annotated[
        Sequence[str] | None,
        {
            "description": "Ranges of one allocation, each start:size in GiB, with spaces between.",
            "type": "array",
            "items": text("start:size"),
        },
    ] = None
    prime: Annotated[
        int | None, integer("The stride of strided tests; by default a valid one.", 3, maximum=2**31 - 1)
    ] = None
    slow_percent: Annotated[
        float,
        number("Fail if a chunk is this far below the median of its size.", exclusiveMinimum=0, maximum=100),
    ] = 10
    addresses: Annotated[bool, flag("Record each chunk's device address.")] = False


class StreamParams(Declared):
    test: Annotated[
        str,
        choice("STREAM's kernel.", "copy", "mul", "add", "triad", "dot", aliases={"scale": "mul"}),
        IN_EVERY_ID,
    ] = "triad"
    precision: Annotated[str, precision_choice("The arrays' type: f32 or f64."), IN_EVERY_ID] = "f64"
    array_bytes: Annotated[int, byte_size("The size of each array.", 16, multipleOf=16)] = 2**30


class WorkingSetParams(Declared):
    test: Annotated[
        str,
        choice("Read the set from every compute unit, or chase pointers through it.", "bandwidth", "latency"),
        IN_EVERY_ID,
    ] = "bandwidth"
    size_bytes: Annotated[int, byte_size("The working set, rounded down to 16 KiB.", 2**14), IN_EVERY_ID] = (
        2**20
    )


def is_prime(value: int) -> bool:
    return value > 1 and all(value % divisor for divisor in range(2, math.isqrt(value) + 1))


def listed_chunks(ranges: Sequence[str]) -> list[tuple[int, int]]:
    """Returns the start and size, in bytes, of each chunk that `chunks` lists."""
    chunks = []
    for word in re.sub(r"\s*:\s*", ":", " ".join(ranges)).replace(",", " ").split():
        if not (match := re.fullmatch(f"{_NUMBER}:{_NUMBER}", word)):
            raise ValueError(f"chunk '{word:.40}' is not start:size in GiB, such as 1:0.5")
        start, length = (int(float(part) * 2**30) // PAGE_BYTES * PAGE_BYTES for part in match.groups())
        if not length:
            raise ValueError(f"chunk {word} is smaller than {PAGE_BYTES} bytes")
        chunks.append((start, length, word))
    if not 0 < len(chunks) <= MAX_CHUNKS:
        raise ValueError(f"chunks must list between 1 and {MAX_CHUNKS:,} ranges")
    chunks.sort()
    for (start, length, first), (later, _, second) in pairwise(chunks):
        if start + length > later:
            raise ValueError(f"chunks {first} and {second} overlap")
    return [(start, length) for start, length, _ in chunks]


def _check_memory(case: Case) -> None:
    params = case.params_as(MemoryParams)
    if len(ways := [key for key in ("chunks", "chunk_count", "free_fraction") if key in case.params]) > 1:
        raise ValueError(f"{' and '.join(ways)} each set the chunks; keep one")
    if params.chunks is not None:
        listed_chunks(params.chunks)
    if (params.pool == "manual") != bool(params.blocks):
        raise ValueError("blocks and 'pool: manual' go together")
    if params.pool == "peak" and (params.threads or params.thread_fraction):
        raise ValueError("the peak pool chooses its own threads; set pool to single, multi, all or manual")
    if params.chunks and "chunk_bytes" in case.params:
        raise ValueError("chunk_bytes has no effect beside chunks; remove one or the other")
    if params.prime and not is_prime(params.prime):
        raise ValueError(f"{params.prime} is not a prime")


def _check_stream(case: Case) -> None:
    if case.params["precision"] not in ("f32", "f64"):
        raise ValueError("STREAM runs in f32 or f64")


WORKLOADS = [
    Workload(
        name,
        "benchmark",
        params,
        TimedSettings,
        KERNEL_BACKENDS,
        check=check,
        implementation=f"runner.workloads.memory.{module}:run",
    )
    for name, module, params, check in (
        ("memory", "chunked", MemoryParams, _check_memory),
        ("stream", "stream", StreamParams, _check_stream),
        ("working_set", "working_set", WorkingSetParams, None),
    )
]
