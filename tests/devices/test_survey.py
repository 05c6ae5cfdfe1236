"""Finding GPUs, in synthetic sysfs trees."""

from dataclasses import replace
from pathlib import Path

import pynvml
import pytest

from runner.devices import nvidia
from runner.devices.survey import Survey, survey
from runner.errors import UsageError
from runner.families import nvidia_chain
from runner.model import Device
from runner.workflow.machine import Machine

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


@pytest.mark.parametrize(("environ", "models"), [({}, "56a0 a780"), ({"ZE_AFFINITY_MASK": "0"}, "56a0")])
def test_intels_cards_come_before_its_integrated_gpu(environ, models):
    for bus, model in (("0000:00:02.0", "0xa780"), ("0000:03:00.0", "0x56a0")):
        on_bus("0x8086", bus)
        write(f"sys/bus/pci/devices/{bus}/device", model)
    names = [gpu.name for gpu in survey(no_driver, environ, Path()).gpus]
    assert names == [f"Intel GPU ({model})" for model in models.split()]


def test_nvidia_gpus_of_other_jobs_are_left_out(monkeypatch):
    def device(index):
        if index != 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return CARDS[index]

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 3)
    monkeypatch.setattr(nvidia, "_device", device)
    assert nvidia.devices() == CARDS[1:2]


@pytest.mark.parametrize("name", ["1", "GPU-1a", "0000:c1:00.0", "00000000:C1:00.0", "c1:00.0"])
def test_a_device_answers_to_the_names_that_other_programs_print(name):
    machine = Machine()
    machine.survey = Survey((CARDS[0], wanted := replace(CARDS[1], bus_id="0000:c1:00.0")))
    assert machine.choose(name, on_cpu=False) == [wanted]
