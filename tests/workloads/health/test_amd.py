"""The health counters of an AMD GPU. The sysfs tree and amdsmi's answers are synthetic."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from runner.devices import amd
from runner.workloads.health.amd import AmdReader
from runner.workloads.health.counters import Counters, GpuLinks, Repairs

from support import write

ROOT_PORT = "sys/devices/pci0000:c0/0000:c0:01.1"
SWITCH = f"{ROOT_PORT}/0000:bf:00.0"
CARD = f"{SWITCH}/0000:c1:00.0"
NODE = "sys/class/kfd/kfd/topology/nodes/2"
FILES = {
    f"{NODE}/properties": "gfx_target_version 90402\ndrm_render_minor 128\nlocation_id 49408\n",
    "dev/dri/renderD128": "",
    f"{ROOT_PORT}/vendor": "0x1022",
    f"{ROOT_PORT}/max_link_speed": "16.0 GT/s PCIe",
    f"{SWITCH}/vendor": "0x1002",
    f"{SWITCH}/max_link_speed": "32.0 GT/s PCIe",
    f"{SWITCH}/current_link_speed": "8.0 GT/s PCIe",
    f"{CARD}/vendor": "0x1002",
    f"{CARD}/current_link_speed": "32.0 GT/s PCIe",
    f"{CARD}/pcie_replay_count": "3\n",
    f"{CARD}/hwmon/hwmon4/power1_cap": "600000000",
    f"{CARD}/hwmon/hwmon4/power1_cap_default": "750000000",
    f"{CARD}/hwmon/hwmon4/temp2_label": "junction",
    f"{CARD}/hwmon/hwmon4/temp3_label": "mem",
    f"{CARD}/hwmon/hwmon4/temp3_input": "61000",
    f"{CARD}/hwmon/hwmon4/temp3_crit": "105000",
}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(name, text)
    Path("sys/bus/pci/devices").mkdir(parents=True)
    Path("sys/bus/pci/devices/0000:c1:00.0").symlink_to(tmp_path / CARD)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def with_amdsmi(module):
        monkeypatch.setitem(sys.modules, "amdsmi", module)
        return AmdReader(amd.devices(tmp_path)[0], tmp_path)

    return with_amdsmi


def test_the_kernel_driver_alone_gives_replays_power_temperature_and_the_link(reader):
    gpu = reader(None)
    assert gpu.counters() == Counters(
        pcie_replays=3, power_limit_w=600, default_power_limit_w=750, memory_limit_c=105
    )
    assert (gpu.memory_temperature_c(), gpu.gpu_count()) == (61, 1)
    assert gpu.pcie_generations() == {"pcie_generation": 3, "pcie_max_generation": 4}


def test_amdsmi_adds_retired_pages_and_xgmi_links(reader):
    answers = {
        "processor_handle_from_bdf": "handle",
        "gpu_bad_page_info": [{"status": 0}, {"status": 1}],
        "gpu_xgmi_link_status": {"status": ["X", "U", "D", "U"], "total_links": 4},
        "gpu_ecc_count": {"correctable_count": 2, "uncorrectable_count": 0},
    }
    queries = {f"amdsmi_get_{name}": lambda *_, answer=answer: answer for name, answer in answers.items()}
    blocks = SimpleNamespace(XGMI_WAFL=128)
    found = reader(SimpleNamespace(AmdSmiException=OSError, AmdSmiGpuBlock=blocks, **queries)).counters()
    assert (found.repairs, found.links) == (Repairs(2, True, False), GpuLinks("xGMI", (1, 3), (2,), 0, 2, 0))
