"""NVIDIA and AMD GPUs through CuPy."""

import os

from runner.backends.base import Backend
from runner.errors import UsageError
from runner.model import Device

_EXTRAS = {"nvidia": "'cuda13' extra ('cuda12' for drivers before 580)", "amd": "'rocm' extra"}


def open_backend(device: Device) -> Backend:
    # The survey read the visible indices in this order; CUDA's default is fastest first.
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    # At 1, this makes cuBLAS run f32 as TF32 unasked.
    if os.environ.get("NVIDIA_TF32_OVERRIDE") != "0":
        os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    try:
        from runner.backends.cupy.backend import CupyBackend

        return CupyBackend(device)
    except (ImportError, RuntimeError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise UsageError(
            f"CuPy cannot drive {device.name} ({cause}); install this package's {_EXTRAS[device.vendor]}"
        ) from None
