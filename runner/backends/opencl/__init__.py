"""Any GPU with an OpenCL driver, and the CPU through PoCL."""

from runner.backends.base import Backend
from runner.backends.opencl.backend import OpenclBackend
from runner.backends.opencl.discovery import find
from runner.model import Device


def open_backend(device: Device) -> Backend:
    return OpenclBackend(device, find(device))
