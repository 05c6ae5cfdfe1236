"""AMD GPUs: the list from the kernel driver's topology, sensors from amdsmi where it is installed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.families import chain
from runner.hardware.sensors import Reading, Sensors
from runner.hardware.sysfs import read_line
from runner.model import Device

# From MI300 on, firmware counts the ticks spent slowed by heat, apart from those at the power cap.
_SLOWDOWN_COUNTERS = [f"{cause}_residency_acc" for cause in ("prochot", "socket_thm", "vr_thm", "hbm_thm")]


def _gpu_nodes(root: Path) -> Iterator[tuple[Path, dict[str, int]]]:
    nodes = (root / "sys/class/kfd/kfd/topology/nodes").glob("*")
    for node in sorted(nodes, key=lambda path: int(path.name)):
        words = read_line(node / "properties").split()
        facts = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        # The version is 90402 for gfx942, and 0 for a CPU.
        if (
            facts.get("gfx_target_version")
            and (root / f"dev/dri/renderD{facts['drm_render_minor']}").exists()
        ):
            yield node, facts


def _bus_id(facts: dict[str, int]) -> str:
    location = facts["location_id"]
    return f"{facts.get('domain', 0):04x}:{location >> 8:02x}:{location >> 3 & 31:02x}.{location & 7}"


def devices(root: Path) -> list[Device]:
    """Every GPU that this process may open, in ROCm's order."""
    found: list[Device] = []
    for _, facts in _gpu_nodes(root):
        version, bus_id = facts["gfx_target_version"], _bus_id(facts)
        target = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        pci = root / "sys/bus/pci/devices" / bus_id
        uuid = f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else bus_id
        found.append(
            Device(
                id=bus_id if any(device.id == uuid for device in found) else uuid,  # partitions share one
                index=len(found),
                vendor="amd",
                name=read_line(pci / "product_name") or f"AMD {target}",
                families=chain(target),
                bus_id=bus_id,
                memory_bytes=int(read_line(pci / "mem_info_vram_total") or 0) or None,
                driver=read_line(root / "sys/module/amdgpu/version") or None,
            )
        )
    return found


def open_sensors(device: Device) -> Sensors:
    try:
        import amdsmi

        amdsmi.amdsmi_init()
        return _AmdSensors(device, amdsmi, amdsmi.amdsmi_get_processor_handle_from_bdf(device.bus_id))
    except Exception:  # it is optional, and fails in many ways beside a ROCm of another version
        return _Topology(device)


class _Topology(Sensors):
    """What the kernel driver tells without amdsmi."""

    def __init__(self, device: Device, root: Path = Path("/")) -> None:
        self._device, self._root = device, root

    def cache_bytes(self) -> int | None:
        nodes = (node for node, facts in _gpu_nodes(self._root) if _bus_id(facts) == self._device.bus_id)
        caches = (read_line(path) for node in nodes for path in node.glob("caches/*/properties"))
        sizes = (int(match[1]) for text in caches if (match := re.search(r"^size (\d+)", text, re.MULTILINE)))
        return 1024 * max(sizes, default=0) or None


class _AmdSensors(_Topology):
    def __init__(self, device: Device, amdsmi: Any, handle: Any) -> None:
        super().__init__(device)
        self._amdsmi, self._handle = amdsmi, handle

    def _ask(self, name: str) -> Any:
        try:
            return getattr(self._amdsmi, f"amdsmi_get_{name}")(self._handle)
        except self._amdsmi.AmdSmiException:
            return {}

    def read(self) -> Reading:
        metrics = self._ask("gpu_metrics_info")

        def first(*keys: str) -> Any:  # a model gives "N/A" for what it lacks
            return next((value for key in keys if isinstance(value := metrics.get(key), int | float)), None)

        return Reading(
            clock_mhz=first("current_gfxclk", "average_gfxclk_frequency"),
            memory_clock_mhz=first("current_uclk", "average_uclk_frequency"),
            power_w=first("current_socket_power", "average_socket_power"),
            temperature_c=first("temperature_hotspot", "temperature_edge"),
            throttle_reasons=("throttled",) if first("throttle_status") else (),
        )

    def state(self) -> dict[str, Any]:
        pcie, ecc = self._ask("pcie_info"), self._ask("gpu_total_ecc_count")
        metrics = self._ask("gpu_metrics_info")
        ticks = [value for key in _SLOWDOWN_COUNTERS if isinstance(value := metrics.get(key), int)]
        state = {
            "slowdown_ticks": sum(ticks) if ticks else None,
            "memory_gb_per_s": self._ask("gpu_vram_info").get("vram_max_bandwidth"),
            "pcie_max_generation": pcie.get("pcie_static", {}).get("pcie_interface_version"),
            "pcie_width": pcie.get("pcie_metric", {}).get("pcie_width"),
            "pcie_max_width": pcie.get("pcie_static", {}).get("max_pcie_width"),
            "ecc_corrected": ecc.get("correctable_count"),
            "ecc_uncorrected": ecc.get("uncorrectable_count"),
        }
        return {key: value for key, value in state.items() if isinstance(value, int)}

    def free_bytes(self) -> int | None:
        usage = self._ask("gpu_vram_usage")  # in MiB
        return (usage["vram_total"] - usage["vram_used"]) * 2**20 if usage else None

    def process_count(self) -> int:
        return len(self._ask("gpu_process_list"))
