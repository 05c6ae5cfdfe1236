"""The compute peak of a benchmark's device: the flat part of its roofline."""

from functools import cache

from runner.devices.backends.base import KernelBackend
from runner.devices.peaks import compute_peaks
from runner.harness.bench import Bench


@cache
def peak_gflops(bench: Bench, real_type: str) -> float | None:
    """Returns the peak at the top clock, which a power cap may not allow for long, or None if unknown."""
    backend = bench.backend
    if not isinstance(backend, KernelBackend):
        return None
    clock_mhz = bench.sensors.state().get("max_clock_mhz", 0)
    return compute_peaks(backend.device, backend.compute_units, clock_mhz).get(real_type)
