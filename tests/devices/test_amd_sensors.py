"""amdsmi is a synthetic stand-in here, with the keys and units of its release 7.0."""

import sys
from pathlib import Path

import pytest

from runner.devices import amd
from runner.devices.peaks import link_peak, memory_peak
from runner.devices.sensors import Reading

from support import write

MI300X = {
    "gpu_metrics_info": {
        **{"current_gfxclk": 2100, "current_uclk": 1300, "current_socket_power": 748},
        **{"temperature_edge": "N/A", "temperature_hotspot": 71, "throttle_status": "N/A"},
        **{"ppt_residency_acc": 900, "hbm_thm_residency_acc": 3, "vram_max_bandwidth": 5325},
    },
    "pcie_info": {
        "pcie_static": {"max_pcie_width": 16, "pcie_interface_version": 5, "slot_type": "OAM"},
        "pcie_metric": {"pcie_width": 16},
    },
    "gpu_ecc_enabled": 1,
    "gpu_total_ecc_count": {"correctable_count": 0, "uncorrectable_count": 0},
    "gpu_vram_usage": {"vram_total": 196592, "vram_used": 592},
    "gpu_process_list": [{"memory_usage": {"vram_mem": size}} for size in (2**30, 0, 2**16)],
}
STAND_IN = """
class AmdSmiException(Exception): pass
def amdsmi_init(): pass
def amdsmi_get_processor_handle_from_bdf(bdf): assert bdf.endswith(".0")
def __getattr__(name):
    def answer(handle):
        if (found := ANSWERS[name.removeprefix("amdsmi_get_")]) is None:
            raise AmdSmiException
        return found
    return answer
"""


@pytest.fixture
def sensors(monkeypatch):
    """Of the last GPU. Takes amdsmi's answers; None is a refusal."""
    monkeypatch.setenv("ROCM_PATH", str(Path("rocm").absolute()))
    monkeypatch.setattr(sys, "path", [*sys.path])

    def open_with(answers):
        write(
            "rocm/share/amd_smi/amdsmi/__init__.py", f"ANSWERS = {answers}{STAND_IN}" if answers else "1 / 0"
        )
        return amd.open_sensors(amd.devices(Path())[-1], Path())

    yield open_with
    sys.modules.pop("amdsmi", None)


def test_the_bindings_that_come_with_rocm_are_used(plug, sensors):
    plug()
    found = sensors(MI300X)
    assert found.read() == Reading(2100, 1300, 748, 71)
    state = found.state()
    assert (state["slowdown_ticks"], state["ecc_uncorrected"]) == (3, 0)
    assert (memory_peak(state), round(link_peak(state))) == (5325, 63)
    assert (found.free_bytes(), found.process_count()) == (196000 * 2**20, 1)


@pytest.mark.parametrize("answers", [None, dict.fromkeys(MI300X)], ids=["no amdsmi", "refusals"])
def test_the_driver_alone_tells_the_limits(plug, sensors, answers):
    plug(max_engine_clk_fcompute=2100, files={"hwmon/hwmon3/power1_cap": "750000000", "vbios_version": "113"})
    found = sensors(answers)
    assert found.state() == {"max_clock_mhz": 2100, "power_limit_w": 750, "vbios": "113"}
    assert (found.read(), found.free_bytes(), found.process_count()) == (Reading(), None, 0)


def test_a_card_without_ecc_has_no_counts(plug, sensors):
    plug(110000)
    assert "ecc_uncorrected" not in sensors(MI300X | {"gpu_ecc_enabled": None}).state()


def test_a_narrow_card_is_held_to_its_own_width(plug, sensors):
    port = plug(110002).parent
    write(port / "vendor", "0x1002")
    write(port / "max_link_width", "8")
    assert sensors(MI300X).state()["pcie_max_width"] == 8


@pytest.mark.parametrize("gpu", [{"link": 11}, {"version": 110501}], ids=["Infinity Fabric", "integrated"])
def test_no_pcie_limit_where_copies_bypass_it(plug, sensors, gpu):
    plug(**gpu)
    assert not [key for key in sensors(MI300X).state() if "pcie" in key]


def test_a_partition_has_its_cards_sensors_but_not_its_memory(plug, sensors):
    for partition in range(2):
        plug(partition=partition, files={"current_compute_partition": "DPX"})
    found = sensors(MI300X)
    assert (found.read().power_w, found.free_bytes()) == (748, None)


HOTSPOT, POWER, MEMORY_HEAT = 1 << 36, 1, 1 << 34


@pytest.mark.parametrize(
    ("version", "bits", "celsius", "reasons"),
    [
        (120001, HOTSPOT, 37, ()),
        (110000, HOTSPOT, 95, ()),
        (110000, None, 60, ()),
        (120001, HOTSPOT | POWER, 75, ("power cap",)),
        (110000, HOTSPOT, 108, ("thermal slowdown",)),
        (110000, HOTSPOT | MEMORY_HEAT, 75, ("thermal slowdown",)),
        (100300, HOTSPOT, 95, ("thermal slowdown",)),
        (90008, None, 60, ("throttled",)),
    ],
)
def test_the_hotspot_bit_of_rdna_3_and_4_counts_only_when_hot(plug, sensors, version, bits, celsius, reasons):
    card = plug(version, files={"hwmon/hwmon1/temp2_crit": "110000"})
    if bits:
        (card / "gpu_metrics").write_bytes(bytes([120, 0, 1, 3]) + bytes(108) + bits.to_bytes(8, "little"))
    metrics = {"throttle_status": True, "temperature_hotspot": celsius}
    assert sensors(MI300X | {"gpu_metrics_info": metrics}).read().throttle_reasons == reasons
