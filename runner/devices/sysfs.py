"""Reads the machine's devices from the kernel, without any vendor's library."""

import os
import platform
import re
from dataclasses import replace
from pathlib import Path

from runner.model import Device
from runner.model.facts import HostFacts

AMD_VENDOR = "0x1002"
_VENDORS = {"0x10de": "nvidia", AMD_VENDOR: "amd", "0x8086": "intel"}
# Display controllers, and the accelerator class that AMD's Instinct cards use.
_GPU_CLASSES = ("0x03", "0x12")
_POCL_CPU_DRIVERS = ("pthread", "basic", "cpu", "cpu-minimal", "cpu-tbb")


def read_line(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def pci_folder(root: Path, bus_id: str | None) -> Path:
    """Returns a device's sysfs folder. A partition of an AMD GPU has none, and gets its card's."""
    folder = root / "sys/bus/pci/devices" / str(bus_id)
    return folder if folder.exists() else folder.with_suffix(".0")


def pci_gpus(root: Path) -> list[tuple[str, str]]:
    """Returns the vendor and bus id of each GPU on the bus, whether or not it has a driver."""
    return [
        (vendor, path.name)
        for path in sorted((root / "sys/bus/pci/devices").glob("*"))
        if (vendor := _VENDORS.get(read_line(path / "vendor")))
        and read_line(path / "class").startswith(_GPU_CLASSES if vendor == "amd" else _GPU_CLASSES[0])
    ]


def cpu_device() -> Device:
    with Path("/proc/cpuinfo").open() as file:
        model = re.search(r"^model name\s*: (.*)", file.read(4096), re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return Device("cpu", 0, "cpu", model[1] if model else f"{platform.machine()} CPU", ("cpu",), None, memory)


def cpu_devices() -> list[Device]:
    """Returns the CPU, once for each device that POCL_DEVICES makes of it."""
    cpu = cpu_device()
    count = sum(word in _POCL_CPU_DRIVERS for word in os.environ.get("POCL_DEVICES", "").split())
    return [cpu, *(replace(cpu, id=f"cpu:{index}", index=index) for index in range(1, count))]


def cpu_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(read_line(path).rstrip("K") or 0) for path in sizes), default=0)


def host_facts() -> HostFacts:
    cpu = cpu_device()
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', read_line(Path("/etc/os-release")), re.MULTILINE)
    return {
        "os": system[1] if system else platform.system(),
        "kernel": platform.release(),
        "cpu": cpu.name,
        "cpu_cores": len(os.sched_getaffinity(0)),
        "memory_bytes": cpu.memory_bytes,
        "python": platform.python_version(),
    }
