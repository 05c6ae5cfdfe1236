"""Every sysfs tree here is synthetic."""

import os

from runner.devices import amd
from runner.devices.numa import near
from runner.devices.peaks import link_peak, memory_peak
from runner.model import Device

from support import write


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
