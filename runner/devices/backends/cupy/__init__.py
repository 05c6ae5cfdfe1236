"""NVIDIA and AMD GPUs through CuPy."""

import ctypes
import os
import threading
from contextlib import suppress

from runner.devices.backends.base import Backend
from runner.devices.clibrary import c_function
from runner.devices.rocm import rocm_folder
from runner.errors import UsageError
from runner.model import Device

_REMEDIES = {
    "nvidia": "this package's 'cuda13' extra ('cuda12' for drivers before 580, and GPUs before Turing)",
    "amd": "this package's 'rocm' extra, and ROCm 7 with hipcc and its libraries",
}


def _create_context(bus_id: str) -> None:
    """Creates the CUDA context that CuPy will use. CuPy meets any error again, and reports it."""
    ordinal, context = ctypes.c_int(), ctypes.c_void_p()
    with suppress(OSError):
        cuda = ctypes.CDLL("libcuda.so.1")
        find = c_function(cuda, "cuDeviceGetByPCIBusId", ctypes.POINTER(ctypes.c_int), ctypes.c_char_p)
        retain = c_function(cuda, "cuDevicePrimaryCtxRetain", ctypes.POINTER(ctypes.c_void_p), ctypes.c_int)
        if not c_function(cuda, "cuInit", ctypes.c_uint)(0) and not find(ordinal, bus_id.encode()):
            retain(context, ordinal)


def open_backend(device: Device) -> Backend:
    # The survey read the visible indices in this order; CUDA's default is fastest first.
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    # At 1, this makes cuBLAS run f32 as TF32 unasked.
    if os.environ.get("NVIDIA_TF32_OVERRIDE") != "0":
        os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    if device.vendor == "amd":  # CuPy asks hipcc where the headers are
        os.environ["PATH"] = os.pathsep.join([str(rocm_folder() / "bin"), *os.get_exec_path()])
    else:  # the driver takes as long to start as CuPy does to import, so both happen at once
        threading.Thread(target=_create_context, args=[str(device.bus_id)], daemon=True).start()
    try:
        from runner.devices.backends.cupy.backend import CupyBackend
        from runner.devices.backends.cupy.hip import HipBackend

        return HipBackend(device) if device.vendor == "amd" else CupyBackend(device)
    except UsageError:
        raise
    except Exception as error:  # a missing library, driver or compiler each raises another kind
        # CuPy wraps a failed import in a page of advice.
        cause = str(error.__cause__ or error).strip().rpartition("\n")[2]
        raise UsageError(
            f"CuPy cannot drive {device.name} ({cause}); install {_REMEDIES[device.vendor]}"
        ) from None
