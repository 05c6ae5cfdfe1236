"""Drivers and boards that answer only some of NVML's queries. NVML is a synthetic stand-in."""

from types import SimpleNamespace

import pynvml
import pytest

from runner.devices import nvidia
from runner.families import chain, nvidia_chain

COMMON = {
    "Count": 1,
    "HandleByIndex": "handle",
    "UUID": "GPU-1",
    "CudaComputeCapability": (8, 7),
    "Name": "Orin",
}
PCI = {"PciInfo": SimpleNamespace(domain=0, bus=0x3B, device=0)}


@pytest.fixture
def only_gpu(monkeypatch):
    """Takes NVML's answers, and returns its device. Any other query is refused."""

    def with_answers(answers):
        def query(name):
            def answer(*_):
                if name not in answers:
                    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
                return answers[name]

            return answer

        for name in dir(pynvml):
            if name.startswith("nvmlDeviceGet"):
                monkeypatch.setattr(pynvml, name, query(name.removeprefix("nvmlDeviceGet")))
        monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: "525.147")
        (device,) = nvidia.devices()
        return device

    return with_answers


@pytest.mark.parametrize("query", ["CurrentClocksEventReasons", "CurrentClocksThrottleReasons"])
def test_throttle_reasons_are_read_under_either_name(only_gpu, query):
    sensors = nvidia.open_sensors(only_gpu(COMMON | PCI | {query: 0x45, "PowerUsage": 250_000}))
    reading = sensors.read()
    assert reading.throttle_reasons == ("power cap", "hardware thermal slowdown") and sensors.tells_slowdown()
    assert (reading.power_w, reading.power_window_seconds) == (250, 1)


def test_a_jetson_without_pci_information_is_listed(only_gpu, monkeypatch):
    def bus_id(text, _size, _ordinal):
        text.value = b"0000:00:00.0"

    monkeypatch.setattr("ctypes.CDLL", lambda _: {"cuInit": lambda _: 0, "cuDeviceGetPCIBusId": bus_id})
    device = only_gpu(COMMON)
    assert (device.bus_id, device.families) == ("0000:00:00.0", ("nvidia", "ampere", "sm_87"))
    sensors = nvidia.open_sensors(device)
    assert (sensors.state(), sensors.read().power_w, sensors.tells_slowdown()) == ({}, None, False)


def test_the_newest_families():
    assert nvidia_chain(10, 7, "NVIDIA VR200") == ("nvidia", "rubin", "sm_107", "vr200")
    assert chain("sm_100f") == ("nvidia", "blackwell", "sm_100")
    assert chain("gfx1250:xnack-")[:2] == chain("gfx125X-dcgpu") == ("amd", "gfx125x")
