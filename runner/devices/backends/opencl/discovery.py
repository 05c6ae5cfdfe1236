"""Finds the OpenCL device for a surveyed one. Names and indices cannot tell identical GPUs apart."""

import ctypes
import os
import re
import struct
from contextlib import suppress
from functools import cache
from uuid import UUID

import pyopencl as cl

from runner.devices.clibrary import already_loaded, c_function
from runner.devices.survey import survey
from runner.errors import UsageError
from runner.model import Device

_UUID_KHR, _PCI_BUS_INFO_KHR, _TOPOLOGY_AMD = 0x106A, 0x410F, 0x4037
_BUS_NV, _SLOT_NV, _DOMAIN_NV = 0x4008, 0x4009, 0x400A
_REMEDIES = {
    "nvidia": "the driver's OpenCL library, and /etc/OpenCL/vendors/nvidia.icd to name it",
    "amd": "ROCm's OpenCL runtime (rocm-opencl-runtime)",
    "intel": "Intel's compute runtime (intel-opencl-icd)",
    "cpu": "this package's 'pocl' extra, or the system's pocl-opencl-icd",
}


def find(device: Device) -> cl.Device:
    if device.vendor == "cpu":
        found = _cpus()[device.index : device.index + 1]
    else:
        gpus = [gpu for platform in _platforms() for gpu in _devices(platform, cl.device_type.GPU)]
        gpus.sort(key=lambda gpu: _is_pocl(gpu.platform))  # the vendor's own driver first
        found = _by_topology(gpus, device) if device.vendor == "amd" else []
        found = found or [gpu for gpu in gpus if _uuid(gpu) == device.id.lower()]
        found = found or [gpu for gpu in gpus if device.bus_id and bus_id(gpu) == device.bus_id]
    if not found:
        instead = "" if device.vendor == "cpu" else ". To measure the CPU instead, pass --family cpu"
        raise UsageError(
            f"OpenCL does not show {device.name} ({device.id}); install {_REMEDIES[device.vendor]}{instead}"
        )
    return found[0]


def _by_topology(gpus: list[cl.Device], device: Device) -> list[cl.Device]:
    """Returns the OpenCL GPUs that match a device's bus address, using AMD's topology query.

    That query omits the PCI domain, so in clouds and MI300A nodes only the order tells GPUs apart.
    """

    def place(bus: str | None) -> str:
        return str(bus).partition(":")[2]

    told = ((gpu, _query(gpu, _TOPOLOGY_AMD, "21x3B")) for gpu in gpus)
    alike = [gpu for gpu, at in told if at and "{:02x}:{:02x}.{}".format(*at) == place(device.bus_id)]
    # Its OpenCL reads a variable of its own where HIP reads HIP_VISIBLE_DEVICES.
    names = {"ROCR_VISIBLE_DEVICES": "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL": "HIP_VISIBLE_DEVICES"}
    shown = survey(list, {new: os.environ[old] for old, new in names.items() if old in os.environ}).gpus
    twins = [each.bus_id for each in shown if place(each.bus_id) == place(device.bus_id)]
    if len(twins) != len(alike):
        return []
    return [gpu for gpu, bus in zip(alike, twins, strict=True) if bus == device.bus_id]


def _platforms() -> list[cl.Platform]:
    with suppress(cl.Error):  # how the loader says that there is none
        return list(cl.get_platforms())
    return []


def _devices(platform: cl.Platform, kind: cl.device_type) -> list[cl.Device]:
    with suppress(cl.Error):
        return list(platform.get_devices(kind))
    return []


def _is_pocl(platform: cl.Platform) -> bool:
    return "PoCL" in platform.version


def _cpus() -> list[cl.Device]:
    """Returns the CPU devices of the newest PoCL, or else of any platform that has some."""

    def release(platform: cl.Platform) -> list[int]:
        match = re.search(r"PoCL (\d+)\.(\d+)", platform.version)
        return [int(part) for part in match.groups()] if match else []

    lists = (_devices(p, cl.device_type.CPU) for p in sorted(_platforms(), key=release, reverse=True))
    return next(filter(None, lists), [])


@cache
def library() -> ctypes.CDLL:
    """Returns the ICD loader that PyOpenCL uses, which its wheel ships under another name."""
    return already_loaded("libOpenCL", "libOpenCL.so.1")


def _query(gpu: cl.Device, name: int, layout: str) -> tuple[int, ...]:
    """Calls clGetDeviceInfo directly, as PyOpenCL lacks some queries. Returns () if the driver refuses."""
    value = ctypes.create_string_buffer(struct.calcsize(layout))
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    get_info = c_function(library(), "clGetDeviceInfo", pointer, ctypes.c_uint, size, pointer, pointer)
    status = get_info(gpu.int_ptr, name, len(value), value, None)
    return () if status else struct.unpack(layout, value.raw)


def _uuid(gpu: cl.Device) -> str | None:
    octets = _query(gpu, _UUID_KHR, "16B")
    return f"gpu-{UUID(bytes=bytes(octets))}" if octets else None


def bus_id(gpu: cl.Device) -> str | None:
    place = _query(gpu, _PCI_BUS_INFO_KHR, "4I")
    if not place and (bus := _query(gpu, _BUS_NV, "I")) and (slot := _query(gpu, _SLOT_NV, "I")):
        place = (*(_query(gpu, _DOMAIN_NV, "I") or (0,)), *bus, *divmod(slot[0], 8))
    return "{:04x}:{:02x}:{:02x}.{}".format(*place) if place else None
