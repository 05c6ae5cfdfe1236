"""NVIDIA GPUs through NVML."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pynvml

from runner.devices.clibrary import c_function
from runner.devices.sensors import Reading, Sensors
from runner.errors import UsageError
from runner.families import nvidia_chain
from runner.model import Device

_C2C_LINK_COUNT = 170  # NVML_FI_DEV_C2C_LINK_COUNT, which older bindings lack
_L2_CACHE_SIZE = 38  # CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
# NVML's clock event reasons, less "idle" and the display's.
_THROTTLE_BITS = {
    0x02: "application clocks",
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x10: "sync boost",
    0x20: "software thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "hardware power brake",
}


def _optional(query: Callable[..., Any], *arguments: Any) -> Any:
    """Returns a query's answer, or None if this model or driver does not support it."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def devices() -> list[Device]:
    """Returns every GPU that this process may open, in nvidia-smi's order."""
    found = []
    try:
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError_NoPermission):  # the count includes those of other jobs
                found.append(_device(index))
    except pynvml.NVMLError as error:
        raise UsageError(f"the NVIDIA driver does not answer ({error}); install or reload it") from None
    return found


def _device(index: int) -> Device:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    name, pci = pynvml.nvmlDeviceGetName(handle), _optional(pynvml.nvmlDeviceGetPciInfo, handle)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    return Device(
        id=pynvml.nvmlDeviceGetUUID(handle),
        index=index,
        vendor="nvidia",
        name=name,
        families=nvidia_chain(major, minor, name),
        bus_id=f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else _cuda_bus_id(index),
        memory_bytes=getattr(_optional(pynvml.nvmlDeviceGetMemoryInfo, handle), "total", None),
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )


def _cuda_driver() -> ctypes.CDLL:
    """Returns the CUDA driver, started. It is installed with NVML. Raises OSError if it does not start."""
    cuda = ctypes.CDLL("libcuda.so.1")
    if status := c_function(cuda, "cuInit", ctypes.c_uint)(0):
        raise OSError(f"cuInit returned {status}")
    return cuda


def _cuda_bus_id(ordinal: int) -> str | None:
    """Returns the address by which CUDA knows a GPU. NVML has none for a Jetson's."""
    text = ctypes.create_string_buffer(32)
    with suppress(OSError):
        ask = c_function(_cuda_driver(), "cuDeviceGetPCIBusId", ctypes.c_char_p, ctypes.c_int, ctypes.c_int)
        ask(text, len(text), ordinal)
    return text.value.decode().lower() or None


def handle_of(device: Device) -> Any:
    """Starts NVML, and returns its handle of the device."""
    pynvml.nvmlInit()
    if pynvml.nvmlDeviceGetCount() == 1:  # on a Jetson, NVML cannot find the GPU by its UUID
        return pynvml.nvmlDeviceGetHandleByIndex(0)
    return pynvml.nvmlDeviceGetHandleByUUID(device.id)


def open_sensors(device: Device) -> Sensors:
    return _NvidiaSensors(handle_of(device), device)


class _NvidiaSensors(Sensors):
    def __init__(self, handle: Any, device: Device) -> None:
        self._handle, self._bus_id = handle, str(device.bus_id).encode()
        # Drivers before 535 have only the older name.
        queries = ("CurrentClocksEventReasons", "CurrentClocksThrottleReasons")
        self._reasons_query = next((name for name in queries if self._ask(name) is not None), None)

    def _ask(self, name: str, *arguments: Any) -> Any:
        return _optional(getattr(pynvml, f"nvmlDeviceGet{name}"), self._handle, *arguments)

    def _power(self) -> tuple[float | None, float]:
        """Returns the watts, and the seconds over which they are averaged."""
        # From Ampere on, the plain query averages over a second: longer than most cases last.
        fields = self._ask("FieldValues", [pynvml.NVML_FI_DEV_POWER_INSTANT])
        instant = fields and fields[0].nvmlReturn == pynvml.NVML_SUCCESS
        milliwatts = fields[0].value.uiVal if instant else self._ask("PowerUsage")
        return milliwatts / 1000 if milliwatts else None, Reading.power_window_seconds if instant else 1.0

    def read(self) -> Reading:
        reasons = (self._reasons_query and self._ask(self._reasons_query)) or 0
        watts, window = self._power()
        return Reading(
            clock_mhz=self._ask("ClockInfo", pynvml.NVML_CLOCK_SM),
            memory_clock_mhz=self._ask("ClockInfo", pynvml.NVML_CLOCK_MEM),
            power_w=watts,
            power_window_seconds=window,
            temperature_c=self._ask("Temperature", pynvml.NVML_TEMPERATURE_GPU),
            throttle_reasons=tuple(name for bit, name in _THROTTLE_BITS.items() if reasons & bit),
        )

    def tells_slowdown(self) -> bool:
        return self._reasons_query is not None

    def _link(self) -> dict[str, Any]:
        """Describes the PCIe link, unless copies bypass it: over C2C or NVLink, or through shared memory."""
        c2c = self._ask("FieldValues", [_C2C_LINK_COUNT])
        has_c2c = c2c and c2c[0].nvmlReturn == pynvml.NVML_SUCCESS and c2c[0].value.uiVal
        if has_c2c or platform.machine() == "ppc64le" or self.free_bytes() is None:
            return {}
        return {
            "host_link": "pcie",
            "pcie_generation": self._ask("CurrPcieLinkGeneration"),
            "pcie_max_generation": self._ask("MaxPcieLinkGeneration"),
            "pcie_width": self._ask("CurrPcieLinkWidth"),
            "pcie_max_width": self._ask("MaxPcieLinkWidth"),
        }

    def state(self) -> dict[str, Any]:
        limit, since_load = self._ask("EnforcedPowerLimit"), pynvml.NVML_VOLATILE_ECC
        state = self._link() | {
            "ecc_corrected": self._ask("TotalEccErrors", pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED, since_load),
            "ecc_uncorrected": self._ask(
                "TotalEccErrors", pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, since_load
            ),
            "power_limit_w": limit and limit / 1000,
            "max_clock_mhz": self._ask("MaxClockInfo", pynvml.NVML_CLOCK_SM),
            "max_memory_clock_mhz": self._ask("MaxClockInfo", pynvml.NVML_CLOCK_MEM),
            "memory_bus_bits": self._ask("MemoryBusWidth"),
            "vbios": self._ask("VbiosVersion"),
        }
        return {key: value for key, value in state.items() if value is not None}

    def free_bytes(self) -> int | None:
        return getattr(self._ask("MemoryInfo"), "free", None)

    def cache_bytes(self) -> int | None:
        # NVML does not report it.
        ordinal, size = ctypes.c_int(), ctypes.c_int()
        with suppress(OSError):
            cuda = _cuda_driver()
            number = ctypes.POINTER(ctypes.c_int)
            find = c_function(cuda, "cuDeviceGetByPCIBusId", number, ctypes.c_char_p)
            ask = c_function(cuda, "cuDeviceGetAttribute", number, ctypes.c_int, ctypes.c_int)
            if not find(ordinal, self._bus_id):
                ask(size, _L2_CACHE_SIZE, ordinal)
        return size.value or None

    def process_count(self) -> int:
        return len(self._ask("ComputeRunningProcesses") or ())
