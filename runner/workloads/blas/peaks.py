"""The most arithmetic that a device's hardware can do: the flat part of its roofline."""

from functools import cache

from runner.devices.backends.base import KernelBackend
from runner.harness.bench import Bench

# Dense operations per clock of one multiprocessor or compute unit, on the fastest unit for the type.
# Parts that share an architecture with a faster one but are cut down, such as the H20, are left out.
_AMPERE = {"f32": 128, "f64": 128, "tf32": 1024, "f16": 2048, "bf16": 2048, "i8": 4096}
_HOPPER = {"f32": 256, "f64": 256, "tf32": 2048, "f16": 4096, "bf16": 4096, "i8": 8192, "f8": 8192}
_OPERATIONS = {
    "v100": {"f32": 128, "f64": 64, "f16": 1024},
    "t4": {"f32": 128, "f64": 4, "f16": 1024, "i8": 2048},
    **dict.fromkeys(("a30", "a100", "a800"), _AMPERE),
    **dict.fromkeys(("h100", "h200", "gh200"), _HOPPER),
    "gfx908": {"f32": 256, "f64": 64, "f16": 1024, "bf16": 512, "i8": 1024},
    "gfx90a": {"f32": 256, "f64": 256, "f16": 1024, "bf16": 1024, "i8": 1024},
    "gfx942": {"f32": 256, "f64": 256, "tf32": 1024, "f16": 2048, "bf16": 2048, "i8": 4096},
    "gfx950": {"f32": 256, "f64": 128, "f16": 4096, "bf16": 4096, "i8": 8192},
}


@cache
def peak_gflops(bench: Bench, real_type: str) -> float | None:
    """At the top clock, which a power cap may not allow for long. None where it is not known."""
    backend = bench.backend
    per_clock = _OPERATIONS.get(backend.device.families[-1], {}).get(real_type)
    if not per_clock or not isinstance(backend, KernelBackend):
        return None
    return per_clock * backend.compute_units * bench.sensors.state().get("max_clock_mhz", 0) / 1000 or None
