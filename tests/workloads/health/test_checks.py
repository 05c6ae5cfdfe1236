"""The checks of an NVIDIA GPU. NVML's answers are synthetic, and come in the real bindings' types."""

from itertools import count
from types import SimpleNamespace

import pynvml
import pytest

from runner.devices.sensors import Sensors, sensors_of
from runner.errors import CaseSkipped
from runner.model import Device
from runner.workloads.health import link
from runner.workloads.health.checks import CHECKS
from runner.workloads.health.counters import Reader
from runner.workloads.health.monitor import Monitor
from runner.workloads.health.nvml import NvmlReader
from runner.workloads.health.spec import CHECKS as DECLARED
from runner.workloads.health.spec import HealthParams

_IDS = count()


class Nvml:
    """Answers from a table, by a query's name and arguments. It supports nothing else."""

    def __init__(self):
        self.xids, self.lost = [], False
        self.answers = {
            **{("TotalEccErrors", kind, period): 0 for kind in (0, 1) for period in (0, 1)},
            **{("NvLinkState", number): 1 for number in range(18)},
            **{("field", field, number): 0 for field in (161, 162, 163) for number in range(18)},
            ("field", 82, 0): 60,
            ("RemappedRows",): (0, 0, 0, 0),
            ("PcieReplayCounter",): 0,
            ("CurrentClocksEventReasons",): 0x04,
            ("EnforcedPowerLimit",): 700_000,
            ("PowerManagementDefaultLimit",): 700_000,
            ("ValidateInforom",): None,
            ("RegisterEvents", 8, "events"): None,
            ("Name",): "H100",
            ("Count",): 8,
        }

    def ask(self, name, *arguments):
        answer = self.answers.get((name, *arguments), pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED))
        if self.lost:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def fields(self, _, fields):
        values = (pynvml.c_nvmlFieldValue_t * len(fields))()
        for value, field in zip(values, fields, strict=True):
            answer = (
                None
                if self.lost
                else self.answers.get(("field", *(field if isinstance(field, tuple) else (field, 0))))
            )
            value.nvmlReturn = pynvml.NVML_ERROR_NOT_SUPPORTED if answer is None else pynvml.NVML_SUCCESS
            value.valueType, value.value.ullVal = pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, answer or 0
        return values

    def wait(self, *_):
        if self.lost or not self.xids:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST if self.lost else pynvml.NVML_ERROR_TIMEOUT)
        return SimpleNamespace(eventData=self.xids.pop(0))

    def watch(self, root):
        device = Device(f"GPU-{next(_IDS)}", 0, "nvidia", "H100", ("nvidia",), "0000:01:00.0")
        return Monitor(NvmlReader(device), sensors_of(device), root)


@pytest.fixture
def nvml(monkeypatch):
    fake = Nvml()
    for function in (name for name in dir(pynvml) if name.startswith("nvmlDevice")):
        name = function.removeprefix("nvmlDevice").removeprefix("Get")
        monkeypatch.setattr(
            pynvml, function, lambda _=None, *arguments, name=name: fake.ask(name, *arguments)
        )
    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": str,
        "nvmlDeviceGetHandleByIndex": lambda index: f"peer {index}",
        "nvmlDeviceGetFieldValues": fake.fields,
        "nvmlEventSetCreate": lambda: "events",
        "nvmlEventSetWait_v2": fake.wait,
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    return fake


@pytest.fixture
def check(nvml, tmp_path):
    """Runs a check on a healthy GPU whose answers differ so before the run, and change so during it."""

    def run(name, before=None, during=None, xids=(), loaded=True, **params):
        nvml.answers |= before or {}
        monitor = nvml.watch(tmp_path)
        nvml.answers |= during or {}
        nvml.xids += xids
        return monitor.judge(HealthParams(check=name, **params), loaded)

    return run


UNCORRECTED, LIFETIME, CORRECTED = (("TotalEccErrors", *key) for key in ((1, 0), (1, 1), (0, 0)))
ROWS, REPLAYS, REASONS = ("RemappedRows",), ("PcieReplayCounter",), ("CurrentClocksEventReasons",)
UNSUPPORTED = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
ALL_DOWN = {("NvLinkState", number): 0 for number in range(18)}
GPU_CHECKS = [name for name in CHECKS if name not in ("infiniband", "gpu_count")]


def test_every_declared_check_exists():
    assert {*CHECKS, "link"} == set(DECLARED)


@pytest.mark.parametrize("name", GPU_CHECKS)
def test_a_healthy_gpu_passes_without_a_note(check, name):
    found = check(name)
    assert (found.status, found.notes, found.details) == ("passed", (), {"node_gpus": 8})


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("ecc", {"during": {UNCORRECTED: 1}}, "errors since the run began: 1. Reset the GPU"),
        ("ecc", {"before": {UNCORRECTED: 2}}, "before the run, since the last reset: 2"),
        ("ecc", {"before": {CORRECTED: 2}, "during": {CORRECTED: 0}}, "lost or reset"),
        (
            "xid",
            {"xids": [31, 48, 79]},
            "Xid 48: double-bit ECC error; Xid 79: the GPU has fallen off the bus",
        ),
        ("remaps", {"during": {ROWS: (0, 1, 1, 0)}}, "is pending. Reset the GPU"),
        ("remaps", {"before": {ROWS: (0, 9, 0, 1)}}, "has failed. Have the GPU replaced"),
        ("remaps", {"before": {ROWS: UNSUPPORTED, ("RetiredPagesPendingStatus",): 1}}, "is pending"),
        ("pcie_replays", {"during": {REPLAYS: 500}}, "500 PCIe replays"),
        ("slowdown", {"during": {REASONS: 0x20}}, "software thermal slowdown. Check the fans"),
        ("slowdown", {"during": {REASONS: 0x80}, "loaded": False}, "power brake. Check the power supplies"),
        (
            "gpu_links",
            {"before": {("NvLinkState", 4): 0}},
            "17 NVLink links are up, and 18 should be; down: 4",
        ),
        ("gpu_links", {"during": ALL_DOWN}, "0 NVLink links are up"),
        ("gpu_links", {"before": ALL_DOWN, "gpu_links": 18}, "0 NVLink links are up"),
        (
            "gpu_links",
            {"during": {("field", 162, 7): 1}},
            "recoveries or uncorrected errors during the run: 1",
        ),
        ("gpu_links", {"during": {("field", 163, 7): 5000}}, "corrected NVLink errors during the run: 5,000"),
        ("gpu_links", {"before": {("field", 59, 0): 0}, "during": {("field", 59, 0): 2}}, "recoveries"),
        ("inforom", {"before": {("ValidateInforom",): pynvml.NVMLError(14)}}, "is corrupt"),
        ("memory_temperature", {"during": {("field", 82, 0): 96}}, "reached 96 °C, and its limit is 95"),
        ("memory_temperature", {"before": {("TemperatureThreshold", 2): 85, ("field", 82, 0): 85}}, "is 85"),
        ("gpu_count", {"before": {("Count",): 7}, "gpus": 8}, "has 7 GPU(s), and the node should have 8"),
    ],
)
def test_a_fault_fails_and_says_what_to_do(check, name, change, reason):
    found = check(name, **change)
    assert found.status == "failed" and reason in found.reason and ". " in found.reason


@pytest.mark.parametrize(
    ("name", "change", "note"),
    [
        ("ecc", {"before": {LIFETIME: 3}}, "uncorrected ECC errors over the GPU's life: 3"),
        (
            "ecc",
            {"before": {CORRECTED: 5}, "during": {CORRECTED: 8}},
            "corrected ECC errors during the run: 3",
        ),
        ("xid", {"xids": [13, 13, 43]}, "Xid 13, 2 time(s)"),
        ("remaps", {"before": {ROWS: (2, 1, 0, 0)}}, "over the GPU's life: 3"),
        ("pcie_replays", {"before": {REPLAYS: 9000}, "during": {REPLAYS: 9002}}, "during the run: 2"),
        ("gpu_links", {"before": {("field", 162, 0): 4}}, "NVLink errors before the run: 4"),
        ("gpu_links", {"during": {("field", 161, 0): 4}}, "corrected NVLink errors during the run: 4"),
        ("power_limit", {"before": {("EnforcedPowerLimit",): 500_000}}, "500 W, lowered from 700 W"),
    ],
)
def test_wear_and_settings_are_only_noted(check, name, change, note):
    found = check(name, **change)
    assert found.status == "passed" and note in found.notes[0]


def test_links_that_were_never_connected_are_no_fault(check):
    assert check("gpu_links", before={("NvLinkState", 17): 0}, gpu_links=17).status == "passed"
    assert check("gpu_links", before=ALL_DOWN).status == "skipped"


def test_a_gpu_without_links_among_linked_ones_fails(check, nvml, monkeypatch):
    def state(handle, number):
        return nvml.ask("NvLinkState", number) and handle.startswith("peer")

    monkeypatch.setattr(pynvml, "nvmlDeviceGetNvLinkState", state)
    assert check("gpu_links").reason.startswith("0 NVLink links are up, and 18 should be")


@pytest.mark.parametrize("name", ["slowdown", "xid", "memory_temperature"])
def test_what_needs_a_load_does_not_pass_without_one(check, name):
    assert check(name, loaded=False).reason == "no case has loaded the device yet; put this suite last"


@pytest.mark.parametrize(("polls", "status"), [(1, "passed"), (5, "failed")])
def test_a_hardware_slowdown_counts_if_it_lasts(nvml, tmp_path, polls, status):
    monitor = nvml.watch(tmp_path)
    nvml.answers[REASONS] = 0x08
    for _ in range(polls):
        monitor.poll()
    nvml.answers[REASONS] = 0
    assert monitor.judge(HealthParams(check="slowdown"), True).status == status


@pytest.mark.parametrize("name", ["ecc", "xid", "remaps", "pcie_replays", "gpu_links", "power_limit"])
def test_a_gpu_that_is_lost_during_the_run_fails(nvml, tmp_path, name):
    monitor = nvml.watch(tmp_path)
    nvml.lost = True
    assert monitor.judge(HealthParams(check=name), True).status == "failed"


def test_a_gpu_that_answers_nothing_is_skipped_by_each_check_and_fails_sensors(check, nvml):
    nvml.answers = {("Count",): 1}
    statuses = {name: check(name).status for name in CHECKS}
    assert statuses == dict.fromkeys(CHECKS, "skipped") | {"sensors": "failed"}


class Link(Sensors):
    """A link that reaches its generation only after some readings."""

    def __init__(self, width, generation, waking=0):
        self._state = {"pcie_width": width, "pcie_max_width": 16, "pcie_max_generation": 5}
        self._generations = iter([1] * waking + [generation] * 10**5)

    def state(self):
        return self._state | {"pcie_generation": next(self._generations)}


@pytest.fixture
def under_load(probe, monkeypatch):
    monkeypatch.setattr(link, "_COPY_BYTES", 4096)
    monkeypatch.setattr(link, "WAKING_SECONDS", 0.01)
    return lambda sensors, **params: probe("health", sensors, check="link", **params)


def test_a_narrow_or_slow_link_fails_unless_it_is_meant(under_load):
    assert under_load(Link(8, 5)).reason.startswith("the PCIe link is x8, and should be x16. Reseat")
    assert under_load(Link(16, 3)).reason.startswith("the PCIe link runs at generation 3 under load")
    found = under_load(Link(8, 3), pcie_width=8, pcie_generation=3)
    assert (found.status, found.notes) == ("passed", ("the link runs at generation 3 of 5",))
    with pytest.raises(CaseSkipped, match="no PCIe link"):
        under_load(Sensors())


def test_an_idle_link_has_time_to_wake(under_load, monkeypatch):
    monkeypatch.setattr(link, "WAKING_SECONDS", 60)
    assert under_load(Link(16, 5, waking=4)).status == "passed"


def test_the_cpu_is_not_failed_for_having_no_sensors(tmp_path):
    monitor = Monitor(Reader(Device("cpu", 0, "cpu", "cpu", ("cpu",))), Sensors(), tmp_path)
    assert {monitor.judge(HealthParams(check=name), True).status for name in CHECKS} == {"skipped"}
