"""Why an AMD GPU is throttled, from the driver's own table. amdsmi reduces that to true or false."""

import re
import struct
from pathlib import Path

from runner.devices.sysfs import read_line
from runner.model import Device

# gpu_metrics_v1_3: its size and two version numbers first, and indep_throttle_status last.
_TABLE = struct.Struct("<HBB108xQ")
_VERSION = (_TABLE.size, 1, 3)
_REASONS = {"power cap": 0xFFFF, "current limit": 0xFFFF << 16, "thermal slowdown": 0xFFFF << 32}
_HOTSPOT = 1 << 36
# The firmware of RDNA 3 and 4 cards sets the hotspot bit at any temperature, even when idle.
_STUCK_HOTSPOT = re.compile(r"gfx(110|120)x")
_USUAL_CRITICAL_C = 110
_NEAR_CRITICAL_C = 5


class Throttling:
    def __init__(self, device: Device, card: Path) -> None:
        self._table = card / "gpu_metrics"
        self._stuck = any(map(_STUCK_HOTSPOT.fullmatch, device.families))
        limits = (int(read_line(path) or 0) / 1000 for path in card.glob("hwmon/*/temp2_crit"))
        self._hot_c = (max(limits, default=0) or _USUAL_CRITICAL_C) - _NEAR_CRITICAL_C

    def _bits(self) -> int | None:
        try:
            *version, bits = _TABLE.unpack_from(self._table.read_bytes())
        except (OSError, struct.error):
            return None
        return int(bits) if tuple(version) == _VERSION and bits != 2**64 - 1 else None

    def reasons(self, hotspot_c: float | None) -> tuple[str, ...]:
        """Returns the reasons behind amdsmi's report that the GPU is throttled."""
        doubtful = self._stuck and (hotspot_c or 0) < self._hot_c
        if (bits := self._bits()) is None:
            return () if doubtful else ("throttled",)
        if doubtful:
            bits &= ~_HOTSPOT
        return tuple(name for name, mask in _REASONS.items() if bits & mask) or ("throttled",) * bool(bits)
