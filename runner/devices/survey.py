"""Lists the GPUs that this process may use."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from runner.devices import amd
from runner.devices.sysfs import cpu_devices, pci_folder, pci_gpus, read_line
from runner.errors import UsageError
from runner.model import Device

_NVIDIA_NODES = ("dev/nvidiactl", "usr/lib/wsl/lib/libnvidia-ml.so.1")
_AMD_TROUBLE = (
    "an AMD GPU is present, but ROCm cannot open it; "
    "install amdgpu, and allow this user /dev/kfd and /dev/dri (the render group)"
)
_INTEL_INTEGRATED = "0000:00:02.0"
# Each step narrows the list that the one before left; within a step the first variable set counts.
_VISIBILITY = {
    "nvidia": (("CUDA_VISIBLE_DEVICES",),),
    "amd": (("ROCR_VISIBLE_DEVICES",), ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")),
    "intel": (("ZE_AFFINITY_MASK",),),
}


@dataclass(frozen=True)
class Survey:
    gpus: tuple[Device, ...]
    trouble: str | None = None  # why there are none to use, though the machine has one


def survey(
    list_nvidia: Callable[[], list[Device]], environ: Mapping[str, str], root: Path = Path("/")
) -> Survey:
    """Lists one vendor's GPUs: NVIDIA's, else AMD's, else Intel's, which often only drive a display."""
    on_bus = pci_gpus(root)
    vendors = {vendor for vendor, _ in on_bus}
    found = amd.devices(root) if os.access(root / "dev/kfd", os.R_OK | os.W_OK) else []
    trouble = _AMD_TROUBLE if "amd" in vendors else None
    if "nvidia" in vendors or any((root / node).exists() for node in _NVIDIA_NODES):
        if all(map(amd.is_integrated, found)):  # the processor's graphics must not stand in for a card
            found = []
        try:
            found, trouble = list_nvidia() or found, "the NVIDIA driver shows no GPU"
        except UsageError as error:
            trouble = str(error)
    if not found and not trouble:
        found = _intel([bus for vendor, bus in on_bus if vendor == "intel"], environ, root)
    if not found:
        return Survey((), trouble)
    for names in _VISIBILITY[found[0].vendor]:
        if name := next((name for name in names if name in environ), None):
            found = _visible(found, environ[name])
            if not found:
                return Survey((), f"{name}={environ[name]} names none of this machine's whole GPUs")
    return Survey(tuple(replace(device, index=index) for index, device in enumerate(found)))


def _intel(buses: list[str], environ: Mapping[str, str], root: Path) -> list[Device]:
    """Lists Intel's GPUs as its runtime orders them: cards before integrated graphics."""
    if environ.get("ZE_ENABLE_PCI_ID_DEVICE_ORDER") != "1":
        buses = sorted(buses, key=_INTEL_INTEGRATED.__eq__)
    models = (read_line(pci_folder(root, bus) / "device").removeprefix("0x") for bus in buses)
    return [
        Device(bus, index, "intel", f"Intel GPU ({model})", ("intel",), bus)
        for index, (bus, model) in enumerate(zip(buses, models, strict=True))
    ]


def neighbours(device: Device) -> list[Device]:
    """Returns every visible device of this one's kind. It asks the driver, so call it only in a worker."""
    if device.vendor == "cpu":
        return cpu_devices()
    return list(survey(lambda: import_module("runner.devices.nvidia").devices(), os.environ).gpus)


def _visible(devices: list[Device], setting: str) -> list[Device]:
    """Applies a visibility variable: indices or UUID prefixes, up to the first that names no device."""
    chosen: list[Device] = []
    for word in map(str.strip, setting.lower().split(",")):
        matches = [
            device
            for index, device in enumerate(devices)
            if word == str(index) or (word.startswith("gpu-") and device.id.lower().startswith(word))
        ]
        if len(matches) != 1 or matches[0] in chosen:
            break
        chosen += matches
    return chosen
