"""AMD GPUs: the list from the kernel driver, and sensors from ROCm's amdsmi."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from runner.devices import kfd, rocm
from runner.devices.amd_throttling import Throttling
from runner.devices.sensors import Reading, Sensors
from runner.devices.sysfs import AMD_VENDOR, pci_folder, read_line
from runner.families import chain
from runner.model import Device

_INTEGRATED = re.compile(r"gfx(90[29c]|103[3567]|1103|11[57].)")  # in Ryzen processors
# From MI300 on, firmware counts the ticks spent slowed by heat, apart from those at the power cap.
_SLOWDOWN_COUNTERS = [f"{cause}_residency_acc" for cause in ("prochot", "socket_thm", "vr_thm", "hbm_thm")]
# A process that has only started ROCm is listed on every GPU, with less memory than this.
_WORKING_BYTES = 2**24
# ROCm needs PCIe 3, so a report of an older generation comes from a hypervisor and is false.
_FIRST_PCIE_GENERATION = 3


def is_integrated(device: Device) -> bool:
    return any(map(_INTEGRATED.fullmatch, device.families))


def _partition_mode(card: Path) -> str | None:
    mode = read_line(card / "current_compute_partition")
    return mode if mode in ("DPX", "TPX", "QPX", "CPX") else None


def _name(node: kfd.KfdNode, card: Path) -> str:
    """Returns the product name, or for a card without one, a name that tells its model from others."""
    units = node.facts.get("simd_count", 0) // node.facts.get("simd_per_cu", 1)
    model = f"AMD {node.target} ({node.facts.get('device_id', 0):04x}, {units} CUs)"
    name, mode = read_line(card / "product_name") or model, _partition_mode(card)
    return f"{name} {mode} partition" if mode else name


def devices(root: Path) -> list[Device]:
    """Returns every GPU that this process may open, in ROCm's order."""
    found: list[Device] = []
    for node in kfd.nodes(root):
        card = pci_folder(root, node.bus_id)
        uuid = f"GPU-{node.facts['unique_id']:016x}" if node.facts.get("unique_id") else node.bus_id
        found.append(
            Device(
                id=node.bus_id
                if any(device.id == uuid for device in found)
                else uuid,  # partitions share one
                index=len(found),
                vendor="amd",
                name=_name(node, card),
                families=chain(node.target),
                bus_id=node.bus_id,
                memory_bytes=node.memory_bytes(),
                driver=read_line(root / "sys/module/amdgpu/version") or None,
            )
        )
    return found


def open_sensors(device: Device, root: Path = Path("/")) -> Sensors:
    # The bindings lay out the library's structures, so they must come from the same release of ROCm.
    if found := rocm.installation():
        os.environ.update(found.variables())  # they look for the library under ROCM_PATH first
        sys.path.insert(0, str(found.root / "share/amd_smi"))
    try:
        import amdsmi

        amdsmi.amdsmi_init()
        handle = amdsmi.amdsmi_get_processor_handle_from_bdf(pci_folder(root, device.bus_id).name)
    except Exception:  # it is optional, and has no one exception for a library that is missing or too old
        return _Topology(device, root)
    return _AmdSensors(device, root, amdsmi, handle)


class _Topology(Sensors):
    """The limits that the kernel driver reports, for when amdsmi is not available."""

    def __init__(self, device: Device, root: Path) -> None:
        self._node = next(node for node in kfd.nodes(root) if node.bus_id == device.bus_id)
        self._card = pci_folder(root, device.bus_id)

    def cache_bytes(self) -> int | None:
        return self._node.cache_bytes()

    def state(self) -> dict[str, Any]:
        microwatts = max((int(read_line(p) or 0) for p in self._card.glob("hwmon/*/power1_cap")), default=0)
        state = {
            "max_clock_mhz": self._node.facts.get("max_engine_clk_fcompute"),
            "power_limit_w": microwatts / 1e6,
            "vbios": read_line(self._card / "vbios_version"),
        }
        return {key: value for key, value in state.items() if value}


def _numbers(answer: dict[str, Any]) -> dict[str, Any]:
    """Returns the numbers in an answer. amdsmi gives "N/A" for what a model lacks."""
    return {key: value for key, value in answer.items() if isinstance(value, int | float)}


class _AmdSensors(_Topology):
    def __init__(self, device: Device, root: Path, amdsmi: Any, handle: Any) -> None:
        super().__init__(device, root)
        self._amdsmi, self._handle, self._integrated = amdsmi, handle, is_integrated(device)
        self._throttling = Throttling(device, self._card)

    def _ask(self, name: str) -> Any:
        try:
            return getattr(self._amdsmi, f"amdsmi_get_{name}")(self._handle)
        except self._amdsmi.AmdSmiException:
            return {}

    def read(self) -> Reading:
        metrics = _numbers(self._ask("gpu_metrics_info"))
        hotspot_c = metrics.get("temperature_hotspot")
        return Reading(
            clock_mhz=metrics.get("current_gfxclk") or metrics.get("average_gfxclk_frequency"),
            memory_clock_mhz=metrics.get("current_uclk") or metrics.get("average_uclk_frequency"),
            power_w=metrics.get("current_socket_power") or metrics.get("average_socket_power"),
            temperature_c=hotspot_c or metrics.get("temperature_edge"),
            throttle_reasons=self._throttling.reasons(hotspot_c) if metrics.get("throttle_status") else (),
        )

    def _link(self) -> dict[str, Any]:
        """Describes the PCIe link, unless copies bypass it over Infinity Fabric or through shared memory."""
        pcie = self._ask("pcie_info")
        link = _numbers(pcie.get("pcie_static", {}) | pcie.get("pcie_metric", {}))
        generation = link.get("pcie_interface_version", 0)
        if self._integrated or not self._node.is_on_pcie() or generation < _FIRST_PCIE_GENERATION:
            return {}
        # amdsmi reports the link to a switch inside the GPU, which is always x16. The slot's is upstream.
        ports = (port for port in self._card.resolve().parents if read_line(port / "vendor") == AMD_VENDOR)
        widths = [link.get("max_pcie_width"), *(int(read_line(p / "max_link_width") or 0) for p in ports)]
        return {
            "host_link": "pcie",
            "pcie_max_generation": generation,
            "pcie_width": link.get("pcie_width") or None,
            "pcie_max_width": min(filter(None, widths), default=None),
        }

    def state(self) -> dict[str, Any]:
        # Without ECC, the counts are zeros and not an error.
        ecc = _numbers(self._ask("gpu_total_ecc_count")) if self._ask("gpu_ecc_enabled") else {}
        metrics = _numbers(self._ask("gpu_metrics_info"))
        ticks = [metrics[key] for key in _SLOWDOWN_COUNTERS if key in metrics]
        state = self._link() | {
            "slowdown_ticks": sum(ticks) if ticks else None,
            "memory_gb_per_s": metrics.get("vram_max_bandwidth") or None,
            "ecc_corrected": ecc.get("correctable_count"),
            "ecc_uncorrected": ecc.get("uncorrectable_count"),
        }
        return super().state() | {key: value for key, value in state.items() if value is not None}

    def free_bytes(self) -> int | None:
        usage = self._ask("gpu_vram_usage")  # in MiB, of the whole card's own memory
        if not usage or self._integrated or _partition_mode(self._card):
            return None
        return int(usage["vram_total"] - usage["vram_used"]) * 2**20

    def process_count(self) -> int:
        if _partition_mode(self._card):  # the list is not this partition's
            return 0
        processes = self._ask("gpu_process_list")
        return sum(process["memory_usage"]["vram_mem"] >= _WORKING_BYTES for process in processes)
