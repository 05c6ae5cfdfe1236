"""The health counters of an AMD GPU, from the kernel driver's files and, where it is installed, amdsmi."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.devices import amd, kfd
from runner.devices.sysfs import AMD_VENDOR, pci_folder, read_line
from runner.model import Device
from runner.workloads.health.counters import Counters, GpuLinks, Reader, Repairs

_GENERATIONS = {"2.5": 1, "5.0": 2, "8.0": 3, "16.0": 4, "32.0": 5, "64.0": 6}  # by GT/s
_PAGE_PENDING, _PAGE_UNRESERVABLE = 1, 2  # amdsmi_memory_page_status_t


def _number(path: Path | None, scale: float = 1) -> float | None:
    text = read_line(path) if path else ""
    return int(text) / scale if text.isdigit() else None


def _generation(path: Path) -> int:
    return _GENERATIONS.get(read_line(path).partition(" ")[0], 0)


class AmdReader(Reader):
    def __init__(self, device: Device, root: Path = Path("/")) -> None:
        super().__init__(device)
        self._root, self._card = root, pci_folder(root, device.bus_id)
        self._sensors = amd.open_sensors(device, root)  # this starts amdsmi, if it is there
        self._amdsmi: Any = sys.modules.get("amdsmi")
        self._hwmon = next(self._card.glob("hwmon/*"), self._card)
        labels = (path for path in self._hwmon.glob("temp*_label") if read_line(path) == "mem")
        self._memory_sensor = next((path.name.removesuffix("_label") for path in labels), "")

    def _ask(self, name: str, block: str | None = None) -> Any:
        """Returns None without amdsmi, and for a query that this model or release of ROCm lacks."""
        if not (amdsmi := self._amdsmi):
            return None
        with suppress(AttributeError, amdsmi.AmdSmiException):
            handle = amdsmi.amdsmi_get_processor_handle_from_bdf(self._card.name)
            blocks = [getattr(amdsmi.AmdSmiGpuBlock, block)] if block else []
            return getattr(amdsmi, f"amdsmi_get_{name}")(handle, *blocks)
        return None

    def counters(self) -> Counters:
        state, replays = self._sensors.state(), _number(self._card / "pcie_replay_count")
        return Counters(
            ecc_corrected=state.get("ecc_corrected"),
            ecc_uncorrected=state.get("ecc_uncorrected"),
            slowdown_ticks=state.get("slowdown_ticks"),
            repairs=self._repairs(),
            pcie_replays=None if replays is None else int(replays),
            links=self._links(),
            power_limit_w=state.get("power_limit_w"),
            default_power_limit_w=_number(self._hwmon / "power1_cap_default", 1e6),
            memory_limit_c=_number(self._hwmon / f"{self._memory_sensor}_crit", 1000),
        )

    def _repairs(self) -> Repairs | None:
        if (pages := self._ask("gpu_bad_page_info")) is None:
            return None
        states = (
            [page["status"] for page in pages] if isinstance(pages, list) else []
        )  # older releases say so in words
        return Repairs(len(states), _PAGE_PENDING in states, _PAGE_UNRESERVABLE in states)

    def _links(self) -> GpuLinks | None:
        states = (self._ask("gpu_xgmi_link_status") or {}).get("status", ())  # up, down, or X for disabled
        up, down = (tuple(link for link, state in enumerate(states) if state == word) for word in "UD")
        errors = self._ask("gpu_ecc_count", "XGMI_WAFL") or {}
        corrected, fatal = errors.get("correctable_count"), errors.get("uncorrectable_count")
        return GpuLinks("xGMI", up, down, 0, corrected, fatal) if up or down else None

    def memory_temperature_c(self) -> float | None:
        return _number(self._hwmon / f"{self._memory_sensor}_input", 1000) or None

    def gpu_count(self) -> int:
        """Counts cards, not their partitions."""
        return len({pci_folder(self._root, node.bus_id) for node in kfd.nodes(self._root)})

    def pcie_generations(self) -> dict[str, int]:
        # The GPU is behind a switch in its own chip, whose outermost port has the link to the slot.
        own = [self._card.resolve(), *self._card.resolve().parents]
        port = [each for each in own if read_line(each / "vendor") == AMD_VENDOR][-1:]
        now = [_generation(each / "current_link_speed") for each in port]
        ends = [_generation(end / "max_link_speed") for each in port for end in (each, each.parent)]
        return (
            {"pcie_generation": now[0], "pcie_max_generation": min(ends)} if port and all(now + ends) else {}
        )
