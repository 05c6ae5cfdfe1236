import struct
from functools import partial
from pathlib import Path

import pytest

from runner.devices.backends.opencl import discovery
from runner.devices.numa import near
from runner.devices.survey import survey
from runner.errors import UsageError

from support import write


def no_nvidia_driver():
    raise UsageError("the NVIDIA driver does not answer")


def look(**environ):
    return survey(no_nvidia_driver, environ, Path())


@pytest.mark.parametrize(("version", "target"), [(90402, "gfx942"), (90010, "gfx90a"), (110000, "gfx1100")])
def test_a_gpu(plug, version, target):
    plug(version, unique_id=255)
    (gpu,) = look().gpus
    assert (gpu.families[-1], gpu.bus_id, gpu.id) == (target, "0000:c1:00.0", "GPU-00000000000000ff")
    assert (gpu.name, gpu.memory_bytes) == (f"AMD {target} (74a1, 304 CUs)", 24 * 2**30)


def test_partitions_have_their_own_ids_and_their_cards_place(plug):
    files = {"product_name": "MI300X", "current_compute_partition": "CPX", "numa_node": "1"}
    for partition in range(2):
        plug(partition=partition, files=files, unique_id=255)
    first, second = look().gpus
    assert first.id != second.id and second.bus_id == "0000:c1:00.1"
    assert first.name == second.name == "MI300X CPX partition"
    with near(second, Path()) as numa:
        assert numa["node"] == 1


@pytest.mark.parametrize(
    ("environ", "buses"),
    [
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, "12 10"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-0000000000000011"}, "11"),
        ({"ROCR_VISIBLE_DEVICES": "2,0", "HIP_VISIBLE_DEVICES": "1"}, "10"),
        ({"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "2"}, "11"),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "2"}, ""),
    ],
)
def test_visible_devices(plug, environ, buses):
    for bus in (0x10, 0x11, 0x12):
        plug(bus=bus, unique_id=bus)
    assert [gpu.bus_id[5:7] for gpu in look(**environ).gpus] == buses.split()


def test_a_container_has_only_the_gpus_that_it_was_given(plug):
    plug(bus=0x10), plug(bus=0x11)
    Path("dev/dri/renderD128").unlink()
    assert [gpu.bus_id for gpu in look().gpus] == ["0000:11:00.0"]
    Path("dev/kfd").unlink()
    assert not look().gpus and "/dev/kfd" in look().trouble


@pytest.mark.parametrize(("version", "usable"), [(100306, False), (90402, True)])
def test_only_a_card_is_used_beside_an_nvidia_gpu_without_a_driver(plug, version, usable):
    plug(version)
    write("dev/nvidiactl", "")
    assert (bool(look().gpus), look().trouble is None) == (usable, usable)


@pytest.mark.parametrize(
    ("environ", "shown"),
    [({}, [0, 1, 2]), ({"ROCR_VISIBLE_DEVICES": "2,1"}, [2, 1]), ({"GPU_DEVICE_ORDINAL": "1"}, [1])],
)
def test_opencl_tells_apart_gpus_that_differ_only_in_their_domain(plug, monkeypatch, environ, shown):
    class Gpu:
        class platform:
            version = "OpenCL 2.1 AMD-APP"

    for domain in range(3):
        plug(domain=domain, bus=1)
    devices, gpus = look().gpus, [Gpu() for _ in shown]
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    topology = struct.pack("I17x3B", 1, 1, 0, 0)
    monkeypatch.setattr(discovery, "survey", partial(survey, root=Path()))
    monkeypatch.setattr(discovery, "_platforms", lambda: [None])
    monkeypatch.setattr(discovery, "_devices", lambda *_: gpus)
    monkeypatch.setattr(
        discovery, "_query", lambda _, key, form: struct.unpack(form, topology) if key == 0x4037 else ()
    )
    assert [discovery.find(devices[domain]) for domain in shown] == gpus
    for hidden in {0, 1, 2} - {*shown}:
        with pytest.raises(UsageError, match="does not show"):
            discovery.find(devices[hidden])
