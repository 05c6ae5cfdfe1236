"""AMD's GPUs as the kernel's compute driver describes them. ROCm reads the same files."""

import os
from dataclasses import dataclass
from pathlib import Path

from runner.devices.sysfs import read_line

_PCIE = 2  # the type of a link; Infinity Fabric is 11


def _properties(folder: Path) -> dict[str, int]:
    """Returns a node's properties. There are none if a device cgroup withholds the GPU."""
    lines = map(str.split, read_line(folder / "properties").splitlines())
    return {words[0]: int(words[1]) for words in lines if len(words) == 2 and words[1].isdecimal()}


@dataclass(frozen=True)
class KfdNode:
    """A GPU, or one partition of it."""

    folder: Path
    facts: dict[str, int]

    @property
    def target(self) -> str:
        version = self.facts["gfx_target_version"]  # 90402 for gfx942
        return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"

    @property
    def bus_id(self) -> str:
        """The PCI address. A partition has its number in place of the PCI function."""
        domain, place = self.facts.get("domain", 0), self.facts["location_id"]
        return f"{domain:04x}:{place >> 8 & 255:02x}:{place >> 3 & 31:02x}.{place & 7}"

    def _each(self, kind: str, key: str) -> list[int]:
        return [_properties(folder).get(key, 0) for folder in self.folder.glob(f"{kind}/*")]

    def memory_bytes(self) -> int | None:
        return sum(self._each("mem_banks", "size_in_bytes")) or None

    def cache_bytes(self) -> int | None:
        return 1024 * max(self._each("caches", "size"), default=0) or None

    def is_on_pcie(self) -> bool:
        return _PCIE in self._each("io_links", "type")


def nodes(root: Path) -> list[KfdNode]:
    """Returns the GPUs that this process may open, in ROCm's order."""
    folders = sorted((root / "sys/class/kfd/kfd/topology/nodes").glob("*"), key=lambda path: int(path.name))
    return [
        KfdNode(folder, facts)
        for folder in folders
        if (facts := _properties(folder)).get("gfx_target_version")  # 0 for a CPU
        and os.access(root / f"dev/dri/renderD{facts['drm_render_minor']}", os.R_OK | os.W_OK)
    ]
