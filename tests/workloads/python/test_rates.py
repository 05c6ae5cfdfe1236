"""The limits on rates, for a synthetic device with an H100's facts."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from runner import Work
from runner.devices.backends.base import KernelBackend
from runner.errors import CaseFailed
from runner.model import Device
from runner.workloads.python.rates import check_bandwidth, check_flops

H100 = SimpleNamespace(
    backend=Mock(
        KernelBackend, cache_bytes=50e6, compute_units=132, device=Device("0", 0, "nvidia", "H100", ("h100",))
    ),
    history=SimpleNamespace(first_state={"memory_gb_per_s": 3352, "max_clock_mhz": 1980}),
)


def bandwidth(size, rate, copies=1):
    return check_bandwidth(H100, size / rate / 1e9, Work(int, bytes=size), copies)


def test_only_the_cache_can_beat_the_memory():
    assert bandwidth(40e6, 9000) == {"fits_in_cache": True}
    assert bandwidth(100e6, 5000)["fits_in_cache"] is False
    assert bandwidth(4e9, 3017)["peak"]["percent"] == 90
    for arguments in [(4e9, 3600), (100e6, 7000), (40e6, 9000, 4)]:
        with pytest.raises(CaseFailed, match="the memory's peak is 3,352 GB/s"):
            bandwidth(*arguments)


def test_the_roof_follows_the_type_and_twice_the_highest_peak_fails():
    def roof(tflops, dtype):
        return round(check_flops(H100, 1, Work(int, flops=tflops * 1e12), dtype)["peak_gflops"] / 1000)

    assert [roof(50, "float32"), roof(300, "float32"), roof(50, "bfloat16")] == [67, 535, 1071]
    assert roof(4200, "float16") == 2141
    with pytest.raises(CaseFailed, match="highest peak"):
        roof(4300, "float16")
