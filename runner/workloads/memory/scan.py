"""Times each chunk on its own, and names any that is slower than others of its size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.devices.backends.base import KernelBackend
from runner.errors import first_few
from runner.measure.sampling import Launch
from runner.model import Findings, Metric
from runner.workloads.memory.chunks import Chunk

# A chunk's figure is the best of its rounds: a disturbance passes, and a slow chunk stays slow.
_ROUNDS = 4
_ROUNDS_WITH_A_SUSPECT = 16
_NAMED = 5


def _round(backend: KernelBackend, recordings: Sequence[Any], first: int) -> NDArray[np.float64]:
    """Returns each chunk's seconds. They run in turn, so that caching is as it was for the total.

    A place in the queue has a cost of its own: NVIDIA's OpenCL adds 13 us to the first, and 5 to the last.
    So an untimed launch leads, and each round begins at another chunk.
    """
    count = len(recordings)
    pending = [backend.submit([recordings[index % count]]) for index in range(first - 1, first + count)]
    return np.roll([wait() for wait in pending][1:], first)


def with_scan(
    found: Findings,
    backend: KernelBackend,
    chunks: Sequence[Chunk],
    launches: Sequence[Launch],
    slow_percent: float,
) -> Findings:
    sizes = np.array([chunk.buffer.size_bytes for chunk in chunks])
    recordings = [backend.record([launch]) for launch in launches]
    rates = np.zeros(len(chunks))
    for done in range(1, _ROUNDS_WITH_A_SUSPECT + 1):
        rates = np.maximum(rates, sizes / _round(backend, recordings, first=done) / 1e9)
        medians = {size: np.median(rates[sizes == size]) for size in set(sizes)}
        shortfalls = 100 * (1 - rates / [medians[size] for size in sizes])
        slow = [index for index in np.argsort(-shortfalls) if shortfalls[index] > slow_percent]
        if done >= _ROUNDS and not slow:
            break
    each = [
        Metric("chunk_bandwidth", float(rate), "GB/s", "higher", {"start_bytes": str(chunk.start)})
        for chunk, rate in zip(chunks, rates, strict=True)
    ]
    found = replace(found, metrics=(*found.metrics, *each))
    if not slow:
        return found
    named = [f"{chunks[i]} runs at {rates[i]:,.1f} GB/s, {shortfalls[i]:.0f}% below the median" for i in slow]
    return replace(found, status="failed", reason=first_few(named, _NAMED, "; "))
