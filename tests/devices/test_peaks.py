"""Compute peaks against the vendors' data sheets, at the boost clocks that those assume."""

import pytest

from runner.devices.peaks import compute_peaks
from runner.families import chain, nvidia_chain
from runner.model import Device

DATA_SHEETS = [
    ("NVIDIA A10", (8, 6), 72, 1695, {"f32": 31.2, "tf32": 62.5, "bf16": 125, "i8": 250}),
    ("NVIDIA L4", (8, 9), 58, 2040, {"f32": 30.3, "tf32": 60, "bf16": 121, "f8": 242.5}),
    ("NVIDIA L40", (8, 9), 142, 2490, {"f32": 90.5, "tf32": 90.5, "bf16": 181, "f8": 362}),
    ("NVIDIA L40S", (8, 9), 142, 2520, {"f32": 91.6, "tf32": 183, "bf16": 362, "f8": 733}),
    ("NVIDIA GeForce RTX 4090", (8, 9), 128, 2520, {"f32": 82.6, "tf32": 82.6, "bf16": 165.2, "f16": 330.3}),
    ("NVIDIA GeForce RTX 5090", (12, 0), 170, 2407, {"f32": 104.8, "bf16": 209.5, "i8": 838}),
    ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", (12, 0), 188, 2617, {"f32": 126, "bf16": 503.8}),
    ("NVIDIA GB200", (10, 0), 148, 2062, {"f64": 39, "tf32": 1250, "bf16": 2500, "f8": 5000}),
    ("AMD Instinct MI300X", "gfx942", 304, 2100, {"f64": 163.4, "bf16": 1307.4, "f8": 2614.9}),
    ("AMD Instinct MI355X", "gfx950", 256, 2400, {"f64": 78.6, "bf16": 2516.6, "f8": 5033.2}),
]


def device(name, target):
    families = chain(target) if isinstance(target, str) else nvidia_chain(*target, name)
    return Device("id", 0, families[0], name, families)


@pytest.mark.parametrize(("name", "target", "units", "clock_mhz", "tflops"), DATA_SHEETS)
def test_peaks_match_the_data_sheets(name, target, units, clock_mhz, tflops):
    peaks = compute_peaks(device(name, target), units, clock_mhz)
    assert {key: peaks[key] / 1000 for key in tflops} == pytest.approx(tflops, rel=0.015)


def test_no_peak_is_guessed_for_a_cut_down_part_or_an_unknown_clock():
    assert compute_peaks(device("NVIDIA H20", (9, 0)), 78, 1980) == {}
    assert compute_peaks(device("NVIDIA H100", (9, 0)), 132, 0) == {}
