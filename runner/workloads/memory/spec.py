"""The benchmarks of device memory."""

import math
import re
from itertools import pairwise
from typing import Any

from runner.model import Case, Params
from runner.spec.declare import Schema, Workload, choice, flag, integer, number, text
from runner.spec.precisions import precision_choice

KERNEL_BACKENDS = ("cupy", "opencl")
PAGE_BYTES = 4096  # chunks start and end at multiples of this
MAX_CHUNKS = 4096
_NUMBER = r"(\d{1,6}(?:\.\d*)?|\.\d+)"
_O2_TYPES = {"char": 1, "int8_t": 1, "int": 4, "int32_t": 4, "ulong": 8, "uint64_t": 8, "int4": 16}


def size(description: str, minimum: int, **more: Any) -> Schema:
    return integer(description, minimum, **{"maximum": 2**42, **more})


def is_prime(value: int) -> bool:
    return value > 1 and all(value % divisor for divisor in range(2, math.isqrt(value) + 1))


def listed_chunks(params: Params) -> list[tuple[int, int]]:
    """The start and size, in bytes, of each chunk that `chunks` lists."""
    chunks = []
    for word in re.sub(r"\s*:\s*", ":", " ".join(params["chunks"])).replace(",", " ").split():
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
    params = case.params
    pool = params.get("pool", "peak")
    if len(ways := [key for key in ("chunks", "chunk_count", "free_fraction") if key in params]) > 1:
        raise ValueError(f"{' and '.join(ways)} each set the chunks; keep one")
    if "chunks" in params:
        listed_chunks(params)
    if (pool == "manual") != ("blocks" in params):
        raise ValueError("blocks and 'pool: manual' go together")
    if pool == "peak" and params.keys() & {"threads", "thread_fraction"}:
        raise ValueError("the peak pool chooses its own threads; set pool to single, multi, all or manual")
    if "chunks" in params and "chunk_bytes" in params:
        raise ValueError("chunk_bytes has no effect beside chunks; remove one or the other")
    if "prime" in params and not is_prime(params["prime"]):
        raise ValueError(f"{params['prime']} is not a prime")


def _check_stream(case: Case) -> None:
    if case.params["precision"] not in ("f32", "f64"):
        raise ValueError("STREAM runs in f32 or f64")


_OPERATIONS = ("read", "write", "copy")
_MEMORY = {
    "test": choice(
        "What a pass does. A copy moves a chunk's upper half to its lower half.",
        *_OPERATIONS,
        *(f"strided_{name}" for name in _OPERATIONS),
        aliases={f"r{name}": f"strided_{name}" for name in _OPERATIONS},
    ),
    "element_bytes": choice("The width of each access.", 1, 4, 8, 16, aliases=_O2_TYPES),
    "mode": choice(
        "Chunks in turn, spread over streams, or all in one kernel.",
        *("sequential", "concurrent", "distributed"),
        aliases={"seq": "sequential", "con": "concurrent", "dis": "distributed"},
        default="sequential",
    ),
    "pool": choice(
        "Blocks: tuned; one; compute units over chunks; one per compute unit; or as `blocks` says.",
        *("peak", "single", "multi", "all", "manual"),
        aliases={"sb": "single", "mb": "multi", "ab": "all", "cb": "manual"},
        default="peak",
    ),
    "blocks": integer("Blocks of the manual pool.", maximum=2**20),
    "threads": integer("Threads of a block; by default the device's most.", maximum=1024),
    "thread_fraction": number("Scales the threads of a block.", exclusiveMinimum=0, maximum=1),
    "streams": integer("Streams of the concurrent mode.", maximum=128, default=8),
    "chunk_bytes": size("The size of each chunk, rounded down to 4 KiB.", PAGE_BYTES, default=2**30),
    "chunk_count": integer("How many chunks; by default one.", maximum=MAX_CHUNKS),
    "free_fraction": number(
        "Use as many chunks as fit this share of free memory.", exclusiveMinimum=0, maximum=0.99
    ),
    "chunks": {
        "description": "Ranges of one allocation, each start:size in GiB, with spaces between.",
        "type": "array",
        "items": text("start:size"),
    },
    "prime": integer("The stride of strided tests; by default a valid one.", 3, maximum=2**31 - 1),
    "slow_percent": number(
        "Fail if a chunk is this far below the median of its size.",
        exclusiveMinimum=0,
        maximum=100,
        default=10,
    ),
    "addresses": flag("Record each chunk's device address.", default=False),
}
_STREAM = {
    "test": choice("STREAM's kernel.", "copy", "mul", "add", "triad", "dot", aliases={"scale": "mul"}),
    "precision": precision_choice("The arrays' type: f32 or f64."),
    "array_bytes": size("The size of each array.", 16, multipleOf=16, default=2**30),
}
_WORKING_SET = {
    "test": choice(
        "Read the set from every compute unit, or chase pointers through it.", "bandwidth", "latency"
    ),
    "size_bytes": size("The working set, rounded down to 16 KiB.", 2**14),
}

WORKLOADS = [
    Workload(
        name,
        "benchmark",
        params,
        backends=KERNEL_BACKENDS,
        defaults=defaults,
        check=check,
        implementation=f"runner.workloads.memory.{module}:run",
    )
    for name, module, params, defaults, check in (
        ("memory", "chunked", _MEMORY, {"test": "read", "element_bytes": 16}, _check_memory),
        ("stream", "stream", _STREAM, {"test": "triad", "precision": "f64"}, _check_stream),
        ("working_set", "working_set", _WORKING_SET, {"test": "bandwidth", "size_bytes": 2**20}, None),
    )
]
