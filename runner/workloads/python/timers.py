"""Times calls that are made one by one from Python. Each timer is a `measure.sampling.Queue`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from runner.devices.backends.base import KernelBackend
from runner.measure.sampling import Launch

# The host's clock reads this much more than events do, as it includes the wait for the device's answer.
_WAIT_SECONDS, _WAIT_SHARE = 50e-6, 0.02
# The host set the pace if it was busy for this share of the time.
_HOST_BOUND = 0.9
# Other streams did notable work if waiting for them adds this much to the timed one.
_NOTABLY_LONGER = 1.1
_SHORT_CALL_SECONDS = 50e-6
_PROBES, _LONG_PROBE_SECONDS = 5, 0.01


@dataclass(frozen=True)
class Events:
    """The device's clock on one stream."""

    record: Callable[[], Any]
    seconds_between: Callable[[Any, Any], float]


def events_of(backend: KernelBackend) -> Events:
    if backend.name == "opencl":  # drivers differ in the times that they give a marker, so this runs a kernel
        return Events(
            backend.empty_kernel(), lambda start, end: (end.profile.start - start.profile.end) / 1e9
        )
    from cupy import cuda

    return Events(cuda.Stream.null.record, lambda start, end: cuda.get_elapsed_time(start, end) / 1000)


class CallTimer:
    """Times calls with events, or without them on the host's clock.

    Each sample starts on an idle device and ends when all its streams are idle again. If that takes longer
    than the events show, another stream did the work, and the longer time counts.
    """

    asynchronous = False

    def __init__(self, synchronize: Callable[[], object], events: Events | None = None) -> None:
        self._synchronize, self._events = synchronize, events
        # The sums over all samples.
        self.calls = 0
        self.host_seconds = self._event_seconds = self.seconds = 0.0

    def record(self, launches: Sequence[Launch]) -> Sequence[Launch]:
        return launches

    def submit(self, recordings: Sequence[Sequence[Launch]]) -> Callable[[], float]:
        events = self._events
        self._synchronize()
        first = events and events.record()
        start = time.perf_counter()
        for launch in chain.from_iterable(recordings):
            launch()
        self.host_seconds += time.perf_counter() - start
        last = events and events.record()
        self._synchronize()
        seconds = time.perf_counter() - start
        if events:
            on_device = events.seconds_between(first, last)
            self._event_seconds += on_device
            if seconds <= on_device * (1 + _WAIT_SHARE) + _WAIT_SECONDS:
                seconds = on_device
        self.seconds += seconds
        self.calls += sum(map(len, recordings))
        return partial(float, seconds)

    @property
    def waited_for_others(self) -> bool:
        """Whether other streams stayed busy for notably longer than the one with the events."""
        return bool(self._events) and self.seconds > _NOTABLY_LONGER * self._event_seconds

    @property
    def is_host_bound(self) -> bool:
        return self.host_seconds >= _HOST_BOUND * self.seconds

    def pace_notes(self) -> list[str]:
        """Returns what a reader must know about a figure of device work."""
        if self.is_host_bound:
            return ["the host set the pace: this includes its time to launch the work or wait for it"]
        if self.waited_for_others:
            return ["includes work on another stream"]
        return []


def probe(call: Launch, count: int, new_timer: Callable[[], CallTimer]) -> CallTimer:
    """Runs a few calls, and returns the timer that shows whether they keep other streams busy.

    A slow wait for the device looks the same in a short run, so that finding is tried again with more calls.
    """
    for _ in range(_PROBES):
        timer = new_timer()
        seconds = timer.submit([[call] * count])()
        if not timer.waited_for_others:
            break
        count *= 4 if seconds < _LONG_PROBE_SECONDS else 1
    return timer


def short_call_notes(seconds: float) -> list[str]:
    return ["includes the cost of a call from Python"] if seconds < _SHORT_CALL_SECONDS else []
