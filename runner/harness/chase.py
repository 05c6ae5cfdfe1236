"""Latency: one thread follows a ring of dependent loads."""

import math
from itertools import count

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseFailed
from runner.harness.pattern import for_each
from runner.measure.sampling import Launch

NODE_BYTES = 128  # a cache line of its own for each node
# Compute units differ in their distance from memory, so this many take turns.
_UNITS = 12


class Chase:
    """A ring of pointers, linked line after line as in nvbandwidth, or scattered to defeat prefetching."""

    def __init__(
        self, backend: KernelBackend, ring: Buffer, loads: int = 1024, scattered: bool = False
    ) -> None:
        self._backend, self._ring, self.loads = backend, ring, loads
        self._kernel = backend.program("chase.j2", node_bytes=NODE_BYTES)
        self.nodes = nodes = ring.size_bytes // NODE_BYTES
        first = round(nodes * (math.sqrt(5) - 1) / 2) if scattered else 1
        self._step = next(step for step in count(first) if math.gcd(step, nodes) == 1)
        for_each(self._kernel("link_nodes"), nodes, [ring, np.uint64(nodes), np.uint64(self._step)])
        self._state = backend.upload(np.zeros(2, np.uint64))
        self.launch = self.walk(loads)

    def walk(self, loads: int, block: int = 0, blocks: int = 1) -> Launch:
        return self._kernel("chase")(blocks, 1, [self._ring, self._state, np.uint32(loads), np.uint32(block)])

    def from_every_side(self) -> list[Launch]:
        """Returns launches like `launch`, on compute units spread over the device."""
        units = self._backend.compute_units
        blocks = sorted({turn * units // _UNITS for turn in range(_UNITS)})
        return [self.walk(self.loads, block, units) for block in blocks]

    def check(self) -> None:
        self.walk(1)()  # whole laps alone would end where a walk that never moved does
        offset, loads = map(int, self._backend.download(self._state, np.uint64))
        expected = loads * self._step % self.nodes * NODE_BYTES
        if loads <= self.loads or offset != expected:
            raise CaseFailed(
                f"wrong data in the ring: {loads:,} loads led to byte {offset:,}, not {expected:,}"
            )
