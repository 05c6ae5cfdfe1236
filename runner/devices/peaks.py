"""The most that a device can carry, in GB/s, from its state. None where that is not known."""

from collections.abc import Mapping
from typing import Any

# Of one lane in one direction, after line coding and before packet headers.
_PCIE_LANE = {1: 0.25, 2: 0.5, 3: 8 / 8.125, 4: 16 / 8.125, 5: 32 / 8.125, 6: 8.0}


def memory_peak(state: Mapping[str, Any]) -> float | None:
    # NVML's clock is half the pin's data rate, whatever the kind of memory. amdsmi tells the product.
    from_clock = 2 * state.get("max_memory_clock_mhz", 0) * state.get("memory_bus_bits", 0) / 8000
    return float(state.get("memory_gb_per_s") or from_clock) or None


def link_peak(state: Mapping[str, Any]) -> float | None:
    if state.get("host_link") != "pcie":
        return None
    return (
        float(_PCIE_LANE.get(state.get("pcie_max_generation", 0), 0) * state.get("pcie_max_width", 0)) or None
    )
