"""Every sensor and sysfs tree here is synthetic."""

import os

import pytest

from runner.devices import amd
from runner.devices.numa import near
from runner.devices.peaks import link_peak, memory_peak
from runner.devices.sensors import Reading, Sensors, Watch, history_of
from runner.errors import CaseSkipped
from runner.model import Device

from support import wait_for, write


class Scripted(Sensors):
    def __init__(self, *reasons, **state):
        self.reasons, self.now = reasons, state
        history_of(self)

    def read(self):
        return Reading(throttle_reasons=self.reasons)

    def state(self):
        return dict(self.now)

    def tells_slowdown(self):
        return bool(self.reasons)


def test_only_new_uncorrected_errors_fail(probe):
    sensors = Scripted(ecc_uncorrected=2, ecc_corrected=5)
    sensors.now["ecc_corrected"] = 8
    found = probe("health", sensors, check="ecc")
    assert found.status == "passed"
    assert found.notes == (
        "uncorrected ECC errors before the run: 2",
        "corrected ECC errors during the run: 3",
    )
    sensors.now["ecc_uncorrected"] = 3
    found = probe("health", sensors, check="ecc")
    assert (found.status, found.reason) == ("failed", "uncorrected ECC errors since the run began: 1")
    del sensors.now["ecc_uncorrected"]
    with pytest.raises(RuntimeError, match="lost or reset"):
        probe("health", sensors, check="ecc")


@pytest.mark.parametrize(
    ("reason", "status"),
    [("power cap", "passed"), ("software thermal slowdown", "failed"), ("hardware slowdown", "failed")],
)
def test_a_slowdown_under_an_earlier_load_fails(probe, reason, status):
    sensors = Scripted(reason)
    with pytest.raises(CaseSkipped, match="no case has loaded"):
        probe("health", sensors, check="slowdown")
    with Watch(sensors):
        wait_for(lambda: history_of(sensors).watched)
    sensors.reasons = ("power cap",)
    found = probe("health", sensors, check="slowdown")
    assert found.status == status and (status == "passed" or reason in found.reason)


def test_amds_slowdown_counters(probe):
    sensors = Scripted(slowdown_ticks=7)
    assert probe("health", sensors, check="slowdown").status == "passed"
    sensors.now["slowdown_ticks"] = 9
    assert probe("health", sensors, check="slowdown").status == "failed"


def test_a_narrow_link_fails_unless_it_is_meant(probe):
    sensors = Scripted(pcie_width=8, pcie_max_width=16, pcie_generation=3, pcie_max_generation=5)
    assert probe("health", sensors, check="link").reason == "the PCIe link is x8, and should be x16"
    found = probe("health", sensors, check="link", pcie_width=8)
    assert (found.status, found.notes) == ("passed", ("the link runs at generation 3 of 5",))


@pytest.mark.parametrize("check", ["ecc", "slowdown", "link"])
def test_a_device_that_tells_nothing_does_not_pass(probe, check):
    with pytest.raises(CaseSkipped, match="this device"):
        probe("health", check=check)


def test_peaks_match_the_data_tables():
    assert round(memory_peak({"max_memory_clock_mhz": 2619, "memory_bus_bits": 5120})) == 3352  # H100
    assert round(memory_peak({"max_memory_clock_mhz": 10501, "memory_bus_bits": 384})) == 1008  # RTX 4090
    link = {"pcie_max_generation": 5, "pcie_max_width": 16}
    assert round(link_peak(link | {"host_link": "pcie"})) == 63
    assert memory_peak({}) is None and link_peak(link) is None


def test_the_thread_moves_near_the_gpu_and_back(tmp_path):
    allowed = os.sched_getaffinity(0)
    gpu, last = Device("a", 0, "amd", "a", (), "0000:c1:00.0"), max(allowed)
    with near(gpu, tmp_path) as numa:
        assert (numa, os.sched_getaffinity(0)) == ({}, allowed)
    write("sys/bus/pci/devices/0000:c1:00.0/numa_node", "1")
    for listing, cpus in ((f"{last}-{last + 3},9999", {last}), ("9999", allowed)):
        write("sys/bus/pci/devices/0000:c1:00.0/local_cpulist", listing)
        with near(gpu, tmp_path) as numa:
            assert (numa, os.sched_getaffinity(0)) == ({"node": 1, "bound": listing != "9999"}, cpus)
        assert os.sched_getaffinity(0) == allowed


def test_amds_last_cache_is_the_infinity_cache(tmp_path):
    node = "sys/class/kfd/kfd/topology/nodes/2"
    write(f"{node}/properties", "gfx_target_version 90402\ndrm_render_minor 128\nlocation_id 49408\n")
    write("dev/dri/renderD128", "")
    for level, size in ((2, 4096), (3, 262144)):
        write(f"{node}/caches/{level}/properties", f"level {level}\nsize {size}\ncache_line_size 128\n")
    (gpu,) = amd.devices(tmp_path)
    assert amd._Topology(gpu, tmp_path).cache_bytes() == 2**28
