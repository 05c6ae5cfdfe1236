"""Keeps the calling thread, and so the memory that it first touches, near a GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from runner.devices.sysfs import pci_folder, read_line
from runner.model import Device


def _cpus(listing: str) -> set[int]:
    """Parses a CPU list in the kernel's format, such as 0-3,8."""
    ranges = [[int(end) for end in part.split("-")] for part in listing.split(",") if part]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


@contextmanager
def near(device: Device, root: Path = Path("/")) -> Iterator[dict[str, Any]]:
    """Gives the device's NUMA node, if it has one, and whether this process may run there."""
    folder, allowed = pci_folder(root, device.bus_id), os.sched_getaffinity(0)
    node = int(read_line(folder / "numa_node") or -1)
    close = _cpus(read_line(folder / "local_cpulist")) & allowed
    os.sched_setaffinity(0, close or allowed)
    try:
        yield {"node": node, "bound": bool(close)} if node >= 0 else {}
    finally:
        os.sched_setaffinity(0, allowed)
