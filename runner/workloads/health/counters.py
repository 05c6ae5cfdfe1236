"""The health counters of a GPU, whatever its vendor. A value is None where the device does not report it."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

from runner.model import Device

_READERS = {"nvidia": "nvml:NvmlReader", "amd": "amd:AmdReader"}


@dataclass(frozen=True)
class Repairs:
    """Rows or pages of memory that were taken out of use."""

    done: int  # over the device's life
    pending: bool  # one waits for a reset
    failed: bool


@dataclass(frozen=True)
class GpuLinks:
    """A GPU's NVLink or xGMI links."""

    kind: str
    up: tuple[int, ...]
    down: tuple[int, ...]
    most_up_on_peers: int = 0  # of the node's GPUs of the same model
    corrected_errors: int | None = None  # CRC errors and replays
    fatal_errors: int | None = None  # those that the link had to be retrained for, or could not correct


@dataclass(frozen=True)
class Counters:
    ecc_corrected: int | None = None  # both since the last reset
    ecc_uncorrected: int | None = None
    ecc_uncorrected_lifetime: int | None = None
    slowdown_ticks: int | None = None
    repairs: Repairs | None = None
    pcie_replays: int | None = None
    links: GpuLinks | None = None
    power_limit_w: float | None = None
    default_power_limit_w: float | None = None
    memory_limit_c: float | None = None


class Reader:
    """Reads nothing. Each vendor's module has a subclass that asks its driver, and changes no setting."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def counters(self) -> Counters:
        return Counters()

    def memory_temperature_c(self) -> float | None:
        return None

    def new_xids(self) -> list[int] | None:
        """Returns the Xid events since the last call. The first call starts listening."""
        return None

    def is_inforom_valid(self) -> bool | None:
        return None

    def gpu_count(self) -> int | None:
        """Returns how many GPUs the driver has in the node."""
        return None

    def pcie_generations(self) -> dict[str, int]:
        """Returns the link's present and newest generation, where the device's state lacks them."""
        return {}


@cache
def reader_of(device: Device) -> Reader:
    name = _READERS.get(device.vendor)
    reader: Reader = resolve_name(f"{__package__}.{name}")(device) if name else Reader(device)
    return reader
