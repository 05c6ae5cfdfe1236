import json
import struct
import time
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from runner.devices.backends.opencl import discovery
from runner.devices.backends.opencl.backend import memory_object
from runner.errors import UsageError
from runner.model import Device

from support import runner_json, without_gpu, write


def test_python_is_not_timed(backend):
    empty = backend.empty_kernel()

    def slow_to_queue():
        time.sleep(0.1)
        empty()

    empty()
    assert backend.submit([backend.record([slow_to_queue] * 3)])() < 0.2


def test_more_launches_than_one_gate_holds_all_run(backend):
    data = backend.upload(np.zeros(256, np.uint32))
    add = backend.compile("__kernel void add(__global uint *x, uint n) { *x += n; }")("add")
    launches = [add(1, 1, [data, np.uint32(1)]), add(1, 1, [data.slice(512, 4), np.uint32(2)])]
    assert backend.submit([backend.record(launches)] * 600)() > 0
    assert backend.download(data, np.uint32)[[0, 128]].tolist() == [600, 1200]


def test_a_slice_at_the_start_is_a_sub_buffer_like_any_other(backend):
    whole = backend.allocate(2048)
    sizes = [memory_object(part).size for part in (whole, whole.slice(0, 512), whole.slice(512, 512))]
    assert sizes == [2048, 512, 512]


def test_lanes_start_after_and_end_before_the_main_stream(backend):
    source, middle, target = (
        backend.upload(np.arange(2**18)),
        backend.allocate(2**21),
        backend.allocate(2**21),
    )
    host = backend.allocate_host(2**21)
    backend.copy(middle, source)()
    halves = [backend.copy(host.slice(at, 2**20), middle.slice(at, 2**20)) for at in (0, 2**20)]
    backend.concurrently([(backend, [half]) for half in halves])()
    backend.copy(target, host)()
    assert (backend.download(target, np.int64) == np.arange(2**18)).all()


def test_twins_are_told_apart_by_uuid_or_bus(monkeypatch):
    """Synthetic answers, in the layouts of cl_khr_device_uuid, cl_khr_pci_bus_info and NVIDIA."""

    class Gpu(dict):
        class platform:
            version = "OpenCL 3.0"

    gpus = [
        Gpu({0x106A: bytes(range(16)), 0x410F: struct.pack("4I", 0, 0x17, 0, 0)}),
        Gpu({0x410F: struct.pack("4I", 1, 0x3A, 2, 1)}),
        Gpu({0x4008: struct.pack("I", 0x41), 0x4009: struct.pack("I", 6 << 3)}),
    ]
    monkeypatch.setattr(discovery, "_platforms", lambda: [None])
    monkeypatch.setattr(discovery, "_devices", lambda *_: gpus)
    monkeypatch.setattr(
        discovery, "_query", lambda g, key, form: struct.unpack(form, g[key]) if key in g else ()
    )
    twin = Device("GPU-00010203-0405-0607-0809-0a0b0c0d0e0f", 3, "nvidia", "Twin", (), "0000:c1:00.0")
    assert discovery.find(twin) is gpus[0]
    for gpu, bus in zip(gpus[1:], ["0001:3a:02.1", "0000:41:06.0"], strict=True):
        assert discovery.find(replace(twin, id=bus, bus_id=bus)) is gpu
    with pytest.raises(UsageError, match=r"OpenCL does not show Twin .*/nvidia\.icd"):
        discovery.find(replace(twin, id="GPU-1", bus_id="0000:99:00.0"))


def test_the_cpu_never_stands_in_for_a_gpu(backend):
    bus = discovery.bus_id(backend.target) or "0000:00:00.0"  # some PoCLs give the CPU an address
    with pytest.raises(UsageError, match="intel-opencl-icd"):
        discovery.find(Device(bus, 0, "intel", "Absent", (), bus))


@without_gpu
def test_each_pocl_device_runs(backend):
    config = write("a.yaml", "suites: {a: {benchmark: memory, max_time: 0.01, matrix: {chunk_bytes: 64KiB}}}")
    results = runner_json("run", config, "--device", "all", env={"POCL_DEVICES": "pthread pthread"})[
        "results"
    ]
    assert sorted((r["device"], r["status"]) for r in results) == [("cpu", "passed"), ("cpu:1", "passed")]


@pytest.mark.skipif(not find_spec("pocl_binary_distribution"), reason="needs the pocl extra")
def test_the_pocl_from_pypi_needs_nothing_from_the_system():
    config = write("a.yaml", "suites: {a: {benchmark: memory, max_time: 0.01, matrix: {chunk_bytes: 64KiB}}}")
    empty = dict.fromkeys(("OCL_ICD_VENDORS", "PATH", "POCL_CACHE_DIR"), str(Path.cwd()))
    run = runner_json("run", config, "--family", "cpu", env=empty)
    assert run["results"][0]["status"] == "passed"
    assert f"PoCL {version('pocl-binary-distribution')}" in json.dumps(run["run"]["environment"])
