"""Finding GPUs, in synthetic sysfs trees."""

from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.families import nvidia_chain
from runner.hardware.survey import survey
from runner.model import Device

from support import write

CARDS = [
    Device(f"GPU-{n}a", n, "nvidia", "NVIDIA H100", nvidia_chain(9, 0, "NVIDIA H100 PCIe")) for n in range(3)
]


def on_bus(vendor, bus="0000:c1:00.0", kind="0x030200"):
    write(f"sys/bus/pci/devices/{bus}/vendor", vendor)
    write(f"sys/bus/pci/devices/{bus}/class", kind)


def no_driver():
    raise UsageError("the NVIDIA driver does not answer")


@pytest.mark.parametrize(
    ("visible", "ids"), [(None, "0a 1a 2a"), ("2,0", "2a 0a"), ("GPU-1", "1a"), ("1,7,0", "1a"), ("", "")]
)
def test_visible_devices(visible, ids):
    on_bus("0x10de")
    found = survey(lambda: CARDS, {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}, Path())
    assert [(device.index, device.id[4:]) for device in found.gpus] == list(enumerate(ids.split()))
    assert bool(found.trouble) == (not ids)


def test_a_model_is_found_in_the_product_name():
    assert CARDS[0].families == ("nvidia", "hopper", "sm_90", "h100")


@pytest.mark.parametrize("vendor", ["0x10de", "0x1002"])
def test_a_gpu_without_a_driver_is_trouble_and_not_a_cpu_machine(vendor):
    on_bus(vendor)
    assert survey(no_driver, {}, Path()).trouble


def test_a_servers_console_chip_is_no_gpu():
    on_bus("0x1a03", kind="0x030000")
    found = survey(no_driver, {}, Path())
    assert not found.gpus and not found.trouble


@pytest.mark.parametrize(("version", "target"), [(90402, "gfx942"), (90010, "gfx90a"), (110000, "gfx1100")])
def test_amd_targets(version, target):
    on_bus("0x1002", kind="0x120000")
    write("dev/dri/renderD128", "")
    write("sys/class/kfd/kfd/topology/nodes/0/properties", "gfx_target_version 0\n")
    facts = (
        f"gfx_target_version {version}\ndrm_render_minor 128\nlocation_id 49408\ndomain 0\nunique_id 255\n"
    )
    write("sys/class/kfd/kfd/topology/nodes/1/properties", facts)
    (gpu,) = survey(no_driver, {}, Path()).gpus
    assert (gpu.families[-1], gpu.bus_id, gpu.id) == (target, "0000:c1:00.0", "GPU-00000000000000ff")
