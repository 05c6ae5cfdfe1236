"""The theoretical peaks of a device: memory and PCIe bandwidth, and arithmetic."""

from collections.abc import Mapping
from typing import Any

from runner.model import Device

# GB/s of one lane in one direction, after line coding and before packet headers.
_PCIE_LANE = {1: 0.25, 2: 0.5, 3: 8 / 8.125, 4: 16 / 8.125, 5: 32 / 8.125, 6: 8.0}

# Dense operations per clock of one multiprocessor or compute unit, on the fastest unit for the type.
_A100 = {"f32": 128, "f64": 128, "tf32": 1024, "f16": 2048, "bf16": 2048, "i8": 4096}
_H100 = {"f32": 256, "f64": 256, "tf32": 2048, "f16": 4096, "bf16": 4096, "i8": 8192, "f8": 8192}
_B300 = {"f32": 256, "f64": 4, "tf32": 4096, "f16": 8192, "bf16": 8192, "f8": 16384}
_A40 = {"f32": 256, "f64": 4, "tf32": 512, "f16": 1024, "bf16": 1024, "i8": 2048}
_L40S = _A40 | {"f8": 2048}
_A10G = {"f32": 256, "f64": 4, "tf32": 256, "f16": 512, "bf16": 512, "i8": 1024}
_MI300 = {"f32": 256, "f64": 256, "tf32": 1024, "f16": 2048, "bf16": 2048, "i8": 4096, "f8": 4096}
# By a device's most specific family. Cut-down parts such as the H20 and H800 are left out.
_OPERATIONS: Mapping[str, Mapping[str, int]] = {
    "v100": {"f32": 128, "f64": 64, "f16": 1024},
    "t4": {"f32": 128, "f64": 4, "f16": 1024, "i8": 2048},
    **dict.fromkeys(("a30", "a100", "a800"), _A100),
    **dict.fromkeys(("sm_86", "a2", "a10", "a16", "a40"), _A40),
    "a10g": _A10G,
    **dict.fromkeys(("sm_89", "l4", "l40s", "sm_120"), _L40S),
    **dict.fromkeys(("l20", "l40"), _A10G | {"f8": 1024}),
    **dict.fromkeys(("h100", "h200", "gh200"), _H100),
    **dict.fromkeys(("b100", "b200", "gb200"), _B300 | {"f64": 128, "i8": 16384}),
    **dict.fromkeys(("b300", "gb300"), _B300),
    "gfx908": {"f32": 256, "f64": 64, "f16": 1024, "bf16": 512, "i8": 1024},
    "gfx90a": {"f32": 256, "f64": 256, "f16": 1024, "bf16": 1024, "i8": 1024},
    "gfx942": _MI300,
    "gfx950": {"f32": 256, "f64": 128, "f16": 4096, "bf16": 4096, "i8": 8192, "f8": 8192},
}
# GeForce cards accumulate in f32 at half the rate, and these types can accumulate in nothing else.
_HALVED_ON_GEFORCE = ("tf32", "bf16")


def memory_peak(state: Mapping[str, Any]) -> float | None:
    """Returns the bandwidth of device memory in GB/s, or None where the device's state does not give it."""
    # NVML's clock is half the pin's data rate, for any kind of memory. amdsmi reports the bandwidth itself.
    from_clock = 2 * state.get("max_memory_clock_mhz", 0) * state.get("memory_bus_bits", 0) / 8000
    return float(state.get("memory_gb_per_s") or from_clock) or None


def link_peak(state: Mapping[str, Any]) -> float | None:
    """Returns the bandwidth of one direction of the PCIe link in GB/s, or None where it is not known."""
    if state.get("host_link") != "pcie":
        return None
    return (
        float(_PCIE_LANE.get(state.get("pcie_max_generation", 0), 0) * state.get("pcie_max_width", 0)) or None
    )


def compute_peaks(device: Device, compute_units: int, clock_mhz: float) -> dict[str, float]:
    """Returns the dense GFLOP/s at a clock for each real type (`f32`, `bf16`, ...) whose peak is known."""
    halved = _HALVED_ON_GEFORCE if "geforce" in device.name.lower() else ()
    return {
        name: per_clock * compute_units * clock_mhz / (2000 if name in halved else 1000)
        for name, per_clock in _OPERATIONS.get(device.families[-1], {}).items()
        if compute_units and clock_mhz
    }
