"""The queue of a burn, which goes round the operand sets without ever letting the device idle."""

import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import cycle, islice

from runner.devices.backends.base import Backend
from runner.measure.sampling import Launch

# How finely the time of a launch is kept.
_MARK_SECONDS = 0.05


class Rotation:
    """A `measure.sampling.Queue` on which every launch is the next of `steps`. A recording is a count.

    With `pulse_seconds`, work is queued only in every other stretch of that length. The stretches follow the
    machine's clock, so that all its GPUs draw their power at the same moment.
    """

    def __init__(self, backend: Backend, steps: Sequence[Launch], pulse_seconds: float | None = None) -> None:
        self._backend, self._pulse_seconds = backend, pulse_seconds
        self._recordings = cycle([backend.record([step]) for step in steps])
        self.asynchronous = backend.asynchronous
        self.launches = 0
        self._started = time.monotonic()
        self._marks = [(0, 0.0)]  # launches so far, and the seconds since the start

    def record(self, launches: Sequence[Launch]) -> int:
        return len(launches)

    def submit(self, recordings: Sequence[int]) -> Callable[[], float]:
        if pulse := self._pulse_seconds:
            phase = time.monotonic() % (2 * pulse)
            time.sleep(2 * pulse - phase if phase >= pulse else 0)
        if (seconds := time.monotonic() - self._started) >= self._marks[-1][1] + _MARK_SECONDS:
            self._marks.append((self.launches, seconds))
        self.launches += sum(recordings)
        return self._backend.submit(list(islice(self._recordings, sum(recordings))))

    def launch(self) -> None:
        """Runs the next step, and waits for it."""
        self.submit([1])()

    def seconds_at(self, launch: int) -> float:
        """Returns how long after the start a launch was queued."""
        return self._marks[bisect_right(self._marks, launch, key=lambda mark: mark[0]) - 1][1]
