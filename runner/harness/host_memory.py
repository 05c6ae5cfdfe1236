"""Tells a device that shares the host's memory from one that has its own."""

import psutil

from runner.devices.backends.base import Backend, KernelBackend


def is_host_memory(backend: Backend) -> bool:
    """Returns whether the device's memory is the host's: a CPU's, or an integrated GPU's."""
    if not isinstance(backend, KernelBackend):
        return True
    if backend.language == "opencl":
        return backend.kernels_reach_host
    return bool(getattr(backend, "properties", {}).get("integrated"))


def host_budget_bytes() -> int:
    """Returns the most of the host's memory that a test may take: half of what is available."""
    return psutil.virtual_memory().available // 2
