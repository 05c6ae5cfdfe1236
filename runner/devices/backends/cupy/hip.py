"""Where HIP differs from CUDA."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from runner.devices.backends.base import Buffer, HostKind, HostMemory
from runner.devices.backends.cupy.backend import CupyBackend
from runner.devices.sensors import sensors_of
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.model import Device


@dataclass
class _FromHost:
    """Stands in for a graph, and queues its launches from Python on the current stream."""

    launches: Sequence[Launch]

    def launch(self, _stream: object) -> None:
        for launch in self.launches:
            launch()


class HipBackend(CupyBackend):
    _PLATFORM = "hip"
    # On RDNA 3, clock64 wraps at 20 bits and the wait might never end. This clock runs at 25 or 100 MHz.
    _CLOCK, _HEAD_START_CYCLES = "wall_clock64", 10_000
    # Portable and mapped. Without the second, the GPU caches the host's memory and kernels skip the link.
    _PINNING = 1 | 2

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        # The Infinity Cache lies behind the L2.
        self.cache_bytes = max(self.cache_bytes, sensors_of(device).cache_bytes() or 0)
        self._capturing = self._graph_is_whole = False

    def _lend_to_host(self, size_bytes: int, kind: HostKind) -> HostMemory:
        if kind == "shared" and b"xnack+" not in self.properties["gcnArchName"]:
            raise CaseSkipped("managed memory stays on the host without XNACK; on Instinct, set HSA_XNACK=1")
        return super()._lend_to_host(size_bytes, kind)

    def record(self, launches: Sequence[Launch]) -> Any:
        """Records a graph, unless the work copies or spans GPUs: HIP's graphs would change what that does."""
        self._capturing = self._graph_is_whole = True
        try:
            graph = self._capture(launches)  # CuPy cannot upload it ahead on HIP
        finally:
            self._capturing = False
        return graph if self._graph_is_whole else _FromHost(launches)

    def _never_in_a_graph(self, launch: Launch) -> Launch:
        def guarded() -> None:
            if self._capturing:
                self._graph_is_whole = False
            else:
                launch()

        return guarded

    def copy(self, target: Buffer, source: Buffer) -> Launch:
        return self._never_in_a_graph(super().copy(target, source))

    def concurrently(self, lanes: Sequence[tuple[Self, Sequence[Launch]]]) -> Launch:
        launch = super().concurrently(lanes)
        return launch if all(backend is self for backend, _ in lanes) else self._never_in_a_graph(launch)
