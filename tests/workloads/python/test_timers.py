"""The timer of plain calls, on a simulated device whose two streams share one simulated clock."""

import pytest

from runner.workloads.python import timers
from runner.workloads.python.timers import CallTimer, Events, probe


class Device:
    """Each call takes the host 10 us and adds work to each stream. A wait returns `latency` late."""

    def __init__(self, current, other, latency):
        self.now, self.ends, self.work, self.latency = 0.0, [0.0, 0.0], (current, other), latency

    def call(self):
        self.now += 10e-6
        self.ends = [max(end, self.now) + work for end, work in zip(self.ends, self.work, strict=True)]

    def synchronize(self):
        self.now = max(self.now, *self.ends) + self.latency

    def timer(self):
        return CallTimer(self.synchronize, Events(lambda: max(self.now, self.ends[0]), lambda a, b: b - a))


@pytest.mark.parametrize("latency", [10e-6, 500e-6])
@pytest.mark.parametrize(
    ("current", "other", "note"),
    [(300e-6, 0, ""), (2e-6, 0, "the host set"), (2e-6, 300e-6, "another"), (300e-6, 400e-6, "another")],
)
def test_other_streams_are_found_and_timed_however_slow_a_wait_is(monkeypatch, current, other, note, latency):
    device = Device(current, other, latency)
    monkeypatch.setattr(timers, "time", type("Clock", (), {"perf_counter": lambda: device.now}))
    timer = probe(device.call, 4, device.timer)
    assert timer.waited_for_others == bool(other)
    assert timer.seconds / timer.calls == pytest.approx(max(current, other, 10e-6), rel=0.15)
    assert note in "".join(timer.pace_notes()) and bool(note) == bool(timer.pace_notes())
