import time

import pytest

from runner.devices.sensors import Sensors
from runner.errors import CaseFailed, CaseSkipped
from runner.harness.pattern import Patterns
from runner.harness.queues import Contended, HostClock
from runner.workloads.transfer import host as transfer
from runner.workloads.transfer.spec import COPIES

SIZE = 100_016
SHARED = [f"{who}_copy_{way}_shared" for who in ("gpu", "system") for way in ("to", "from")]
CASES = [
    *(("transfer", {"test": test}) for test in [*COPIES, "device_local_copy"]),
    *(("transfer", {"test": test, "host_memory": "pageable"}) for test in COPIES[:2]),
    *(("shared_memory", {"test": test}) for test in SHARED),
]


@pytest.mark.parametrize(("name", "params"), CASES, ids=[" ".join(params.values()) for _, params in CASES])
def test_a_copy_counts_once_and_fails_if_one_bit_is_wrong(probe, backend, monkeypatch, name, params):
    rate, duration = probe(name, size_bytes=SIZE, **params).metrics
    assert rate.value * duration.value * 1000 == pytest.approx(SIZE)

    check = Patterns.check

    def corrupt_then_check(self, buffer, *more):
        data = backend.download(buffer, "u1")
        data[70_000] ^= 4
        backend.copy(buffer, backend.upload(data))()
        check(self, buffer, *more)

    monkeypatch.setattr(Patterns, "check", corrupt_then_check)
    with pytest.raises(CaseFailed, match="1 of 25,004 values, first in bytes 69,632 to 70,656"):
        probe(name, size_bytes=SIZE, **params)


@pytest.mark.parametrize("test", COPIES)
def test_a_short_copy_fails_though_the_host_buffer_is_reused(probe, monkeypatch, test):
    probe("transfer", test=test, size_bytes=SIZE)
    copier, exchanger = transfer.copier, transfer.exchanger
    monkeypatch.setattr(transfer, "copier", lambda b, e, to, of: copier(b, e, to, of.slice(0, SIZE - 16)))
    monkeypatch.setattr(
        transfer, "exchanger", lambda b, one, two: exchanger(b, (one[0], one[1].slice(0, SIZE - 16)), two)
    )
    with pytest.raises(CaseFailed, match="wrong data in the copy: 4 of"):
        probe("transfer", test=test, size_bytes=SIZE)


def test_what_an_earlier_case_left_in_memory_does_not_pass_for_a_copy(backend, monkeypatch):
    patterns, host, recycled = Patterns(backend), backend.allocate_host(SIZE), backend.allocate(SIZE)
    patterns.fill(host, 0)
    patterns.fill(recycled, 3)
    allocate, copy = backend.allocate, backend.copy
    monkeypatch.setattr(backend, "allocate", lambda size: recycled if size == SIZE else allocate(size))
    monkeypatch.setattr(backend, "copy", lambda to, of: copy(to, of.slice(0, SIZE - 16)))
    backend.copy(host, recycled)()
    with pytest.raises(CaseFailed, match="wrong data in the copy: 4 of"):
        patterns.check(host, 3, "the copy")


def test_latencies(probe):
    assert [m.name for m in probe("transfer", test="launch_latency").metrics] == ["latency", "queued_launch"]
    assert 0 < probe("transfer", test="host_device_latency_sm").metrics[0].value < 100


def test_kernels_that_cannot_reach_the_host_are_skipped(probe, backend, monkeypatch):
    monkeypatch.setattr(backend, "kernels_reach_host", False)
    for test in ("host_to_device_memcpy_sm", "host_device_latency_sm"):
        with pytest.raises(CaseSkipped, match="cupy"):
            probe("transfer", test=test)


def test_a_copy_faster_than_the_link_fails(probe):
    class Narrow(Sensors):  # synthetic
        def state(self):
            return {"host_link": "pcie", "pcie_max_generation": 1, "pcie_max_width": 1e-6}

    with pytest.raises(CaseFailed, match="the PCIe link can carry only"):
        probe("transfer", Narrow(), size_bytes=SIZE)


def test_shared_memory_stays_far_below_free_memory(probe, backend, monkeypatch):
    monkeypatch.setattr(backend, "free_bytes", lambda: 3 * SIZE)
    with pytest.raises(CaseSkipped, match="capped at 25%"):
        probe("shared_memory", size_bytes=SIZE)


def test_sub_devices_are_measured_one_by_one(probe, backend, monkeypatch):
    if backend.compute_units > 1:
        mean, *parts = probe("shared_memory", size_bytes=SIZE, sub_devices=True).metrics
        assert [part.labels["sub_device"] for part in parts[:2]] == ["0", "1"]
        assert mean.value == pytest.approx(sum(part.value for part in parts) / len(parts))
    monkeypatch.setattr(backend, "partitions", list)
    with pytest.raises(CaseSkipped, match="no sub-devices"):
        probe("shared_memory", size_bytes=SIZE, sub_devices=True)


class Paced:
    """Synthetic: a queue whose launches give their own seconds."""

    asynchronous = True

    def record(self, launches):
        return sum(launch() for launch in launches)

    def submit(self, recordings):
        self.last = sum(recordings)
        return lambda: self.last


def test_opposing_traffic_outlasts_what_is_timed():
    other = Paced()
    queue = Contended(Paced(), [(other, lambda: 0.25)])
    assert queue.submit([queue.record([lambda: 2.0] * 3)])() == 6
    assert 6 < other.last < 12


def test_the_first_traffic_also_outlasts_the_queueing_of_the_rest():
    class SlowToQueue(Paced):
        def submit(self, recordings):
            time.sleep(0.05)
            return super().submit(recordings)

    first = Paced()
    queue = Contended(Paced(), [(first, lambda: 0.001), (SlowToQueue(), lambda: 0.001)])
    assert queue.submit([queue.record([lambda: 0.01])])() == 0.01
    assert first.last >= 0.06


def test_a_copy_that_only_waits_its_turn_fails_soon():
    """Synthetic: one engine serves both directions, so what is timed starts when the other traffic ends."""
    other, timed = Paced(), Paced()
    timed.submit = lambda recordings: lambda: other.last + sum(recordings)
    queue = Contended(timed, [(other, lambda: 1.0)])
    with pytest.raises(CaseFailed, match="opposing traffic kept ending"):
        queue.submit([queue.record([lambda: 1.0])])
    assert other.last < 100


def test_the_host_clock_leaves_out_preparation(backend):
    clock = HostClock(backend, prepare=lambda: time.sleep(0.2))
    assert 0.02 <= clock.submit([clock.record([lambda: time.sleep(0.01)] * 2)])() < 0.4
