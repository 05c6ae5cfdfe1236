"""NVIDIA and AMD GPUs through CuPy."""

import ctypes
import os
import threading
from contextlib import suppress

from runner.devices import rocm, rocm_libraries
from runner.devices.backends.base import Backend
from runner.devices.clibrary import c_function
from runner.devices.named_library import load_named
from runner.errors import UsageError
from runner.model import Device

_NVIDIA_REMEDY = (
    "install this package's 'cuda13' extra ('cuda12' for drivers before 580, and GPUs before Turing)"
)


def _amd_remedy(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "install this package's 'rocm' extra"
    if found := rocm.installation():
        return f"CuPy needs ROCm 7 with hipcc and its math libraries, and was given {found}"
    return "no ROCm was found in /opt or on PATH; install ROCm 7, or set ROCM_PATH to where it is"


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
    on_amd = device.vendor == "amd"
    load_errors = rocm_libraries.load() if on_amd else []
    load_named()  # importing CuPy loads its own libcublasLt, which the named cuBLAS would then call
    if not on_amd:  # the driver takes as long to start as CuPy does to import, so both happen at once
        threading.Thread(target=_create_context, args=[str(device.bus_id)], daemon=True).start()
    try:
        from runner.devices.backends.cupy.backend import CupyBackend
        from runner.devices.backends.cupy.hip import HipBackend

        if not on_amd:
            return CupyBackend(device)
        rocm_libraries.require_own("amdhip64")
        return HipBackend(device)
    except UsageError:
        raise
    except Exception as error:  # a missing library, driver or compiler each raises another kind
        # CuPy wraps a failed import in a page of advice.
        causes = [*load_errors[:1], str(error.__cause__ or error).strip().rpartition("\n")[2]]
        remedy = _amd_remedy(error) if on_amd else _NVIDIA_REMEDY
        raise UsageError(f"CuPy cannot drive {device.name} ({'; '.join(causes)}); {remedy}") from None
