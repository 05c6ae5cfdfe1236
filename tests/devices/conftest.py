"""No test here has an AMD GPU. The sysfs trees are synthetic, laid out as the amdgpu driver does."""

from itertools import count
from pathlib import Path

import pytest

from support import write


def properties(folder, **facts):
    write(f"{folder}/properties", "".join(f"{key} {value}\n" for key, value in facts.items()))


@pytest.fixture
def plug():
    """Adds a GPU to the tree in the current folder, and gives its PCI folder."""
    topology, numbers = "sys/class/kfd/kfd/topology/nodes", count(1)
    write("dev/kfd", "")
    properties(f"{topology}/0", gfx_target_version=0)

    def add(version=90402, domain=0, bus=0xC1, partition=0, link=2, files=None, **facts):
        number = next(numbers)
        node = f"{topology}/{number}"
        properties(
            node,
            **{"gfx_target_version": version, "drm_render_minor": 127 + number, "domain": domain},
            **{
                "location_id": bus << 8 | partition,
                "device_id": 0x74A1,
                "simd_count": 1216,
                "simd_per_cu": 4,
            },
            **facts,
        )
        properties(f"{node}/mem_banks/0", size_in_bytes=24 * 2**30)
        properties(f"{node}/io_links/0", type=link)
        write(f"dev/dri/renderD{127 + number}", "")
        card = Path(f"sys/devices/root/port{bus}/{domain:04x}:{bus:02x}:00.0").absolute()
        for name, text in {"vendor": "0x1002", "class": "0x120000", **(files or {})}.items():
            write(card / name, text)
        listed = Path("sys/bus/pci/devices", card.name)
        listed.parent.mkdir(parents=True, exist_ok=True)
        if not partition:
            listed.symlink_to(card)
        return card

    return add
