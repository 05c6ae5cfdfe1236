"""Ways to time launches other than alone on the device's clock. Each is a `measure.sampling.Queue`."""

import math
import operator
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from runner.devices.backends.base import KernelBackend
from runner.errors import CaseFailed
from runner.measure.sampling import Launch, Queue

# The other traffic is planned to last this many times as long as what is timed, attempt by attempt.
_COVERS = (1.3, 1.3, 2, 4, 8, 16, 32)


class HostClock:
    """Times launches on the host's clock. `prepare` runs before each one, and is not timed."""

    asynchronous = False

    def __init__(self, backend: KernelBackend, prepare: Launch | None = None) -> None:
        self._synchronize, self._prepare = backend.synchronize, prepare

    def record(self, launches: Sequence[Launch]) -> Sequence[Launch]:
        return launches

    def submit(self, recordings: Sequence[Sequence[Launch]]) -> Callable[[], float]:
        launches, seconds = chain.from_iterable(recordings), 0.0
        for stretch in ([launch] for launch in launches) if self._prepare else [launches]:
            if self._prepare:
                self._prepare()
            self._synchronize()
            start = time.perf_counter()
            for launch in stretch:
                launch()
            self._synchronize()
            seconds += time.perf_counter() - start
        return partial(float, seconds)


class Contended:
    """Times a queue while others repeat a launch of their own, from before it starts until after it ends."""

    asynchronous = False

    def __init__(self, queue: Queue, others: Sequence[tuple[Queue, Launch]]) -> None:
        self._queue = queue
        self._others = [_Traffic(*other) for other in others]
        self._seconds_each = 0.0

    def record(self, launches: Sequence[Launch]) -> tuple[Any, int]:
        return self._queue.record(launches), len(launches)

    def submit(self, recordings: Sequence[tuple[Any, int]]) -> Callable[[], float]:
        count = sum(count for _, count in recordings)
        for cover in _COVERS:
            planned = cover * count * self._seconds_each
            running = [(other.run_for(planned), time.perf_counter()) for other in self._others]
            timed = self._queue.submit([recording for recording, _ in recordings])
            queued, seconds = time.perf_counter(), timed()
            # Each of the others has run since it was queued itself, so the first must last the longest.
            needed = [queued - start + seconds for _, start in running]
            covered = [wait() for wait, _ in running]
            outlasted = all(map(operator.ge, covered, needed))
            # Work that waits behind the others grows with them, so planning from a miss would compound.
            if outlasted or not self._seconds_each:
                self._seconds_each = max(needed) / max(count, 1)
            if outlasted:
                return partial(float, seconds)
        raise CaseFailed("the opposing traffic kept ending before the timed copy did")


class _Traffic:
    # A recording of at least this length replays without gaps.
    _RECORDING_SECONDS = 0.5e-3

    def __init__(self, queue: Queue, launch: Launch) -> None:
        self._queue = queue
        once = queue.submit([queue.record([launch])])()
        self._recording = queue.record([launch] * math.ceil(self._RECORDING_SECONDS / max(once, 1e-5)))
        self._seconds = queue.submit([self._recording])()

    def run_for(self, seconds: float) -> Callable[[], float]:
        replays = max(1, math.ceil(seconds / self._seconds))
        pending = self._queue.submit([self._recording] * replays)

        def wait() -> float:
            self._seconds = min(self._seconds, (taken := pending()) / replays)
            return taken

        return wait
