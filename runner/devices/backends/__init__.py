"""Back ends: allocate, copy, compile, launch and time. Only workers open one."""

from importlib import import_module
from typing import TYPE_CHECKING

from runner.model import Device

if TYPE_CHECKING:
    from runner.devices.backends.base import Backend

# The vendors whose devices each back end drives.
VENDORS = {
    "cupy": ("nvidia", "amd"),
    "opencl": ("nvidia", "amd", "intel", "cpu"),
    "cpu": ("cpu",),
}
# What a user may ask for. `native` starts a vendor's program, and so has no module here.
CHOICES = ("auto", "native", *VENDORS)


def open_backend(name: str, device: Device) -> "Backend":
    """Raises UsageError, saying what to install, when the back end cannot drive the device."""
    backend: Backend = import_module(f"{__name__}.{name}").open_backend(device)
    return backend
