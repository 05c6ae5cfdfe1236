"""What goes into a HIP graph. CuPy is a synthetic stand-in that only keeps its calls."""

import sys
from unittest.mock import MagicMock

import pytest

from runner.devices import sensors
from runner.devices.backends import open_backend
from runner.model import Device


@pytest.fixture
def cupy(monkeypatch):
    stand_in, before = MagicMock(), {*sys.modules}
    stand_in.cuda.runtime.getDeviceProperties.return_value = {
        **{"name": b"MI300X", "gcnArchName": b"gfx942:sramecc+:xnack-", "l2CacheSize": 2**22},
        **{"multiProcessorCount": 304, "maxThreadsPerBlock": 1024, "totalGlobalMem": 2**37},
    }
    stand_in.cuda.Stream.side_effect = lambda **_: MagicMock()
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setitem(sys.modules, "cupy.cuda", stand_in.cuda)
    monkeypatch.setattr("runner.devices.amd.open_sensors", lambda _: sensors.Sensors())
    monkeypatch.setattr("os.environ", {})
    yield stand_in
    sensors.sensors_of.cache_clear()
    for name in {*sys.modules} - before:
        if name.startswith("runner.devices.backends.cupy."):
            del sys.modules[name]


def gpu(index=0):
    return open_backend("cupy", Device(str(index), index, "amd", "MI300X", ("amd",), f"0000:0{index}:00.0"))


def test_kernels_on_one_gpu_are_replayed_by_its_graph(cupy):
    backend, kernel = gpu(), MagicMock()
    backend.submit([backend.record([backend.concurrently([(backend, [kernel])] * 2)])] * 3)
    assert kernel.call_count == 2
    assert backend.stream.end_capture.return_value.launch.call_count == 3


def test_copies_stay_out_of_graphs(cupy):
    backend, copy = gpu(), cupy.cuda.runtime.memcpyAsync
    recording = backend.record([backend.copy(backend.allocate(16), backend.allocate(16))] * 2)
    assert copy.call_count == 0
    backend.submit([recording] * 3)
    assert copy.call_count == 6


def test_another_gpus_work_stays_out_of_graphs(cupy):
    hub, peer, kernel = gpu(), gpu(1), MagicMock()
    recording = hub.record([hub.concurrently([(peer, [kernel])])])
    assert kernel.call_count == 0
    hub.submit([recording] * 3)
    assert kernel.call_count == 3


def test_no_wait_rests_on_the_cycle_counter_that_wraps(cupy):
    gpu()
    assert cupy.RawModule.call_args.kwargs["code"].count("wall_clock64()") == 2
