"""Any GPU with an OpenCL driver, and the CPU through PoCL."""

import os

from runner.devices.backends.base import Backend
from runner.devices.backends.opencl.backend import OpenclBackend
from runner.devices.backends.opencl.discovery import find
from runner.model import Device


def open_backend(device: Device) -> Backend:
    # A device is a whole card. By default, Intel's runtime shows each tile of one as a device of its own.
    os.environ["ZE_FLAT_DEVICE_HIERARCHY"] = "COMPOSITE"
    return OpenclBackend(device, find(device))
