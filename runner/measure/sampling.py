"""Keeps a device busy with one launch, and times it."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import cycle, islice
from typing import Any, Protocol

from runner.errors import CaseFailed
from runner.measure.stopping import Estimate, StoppingRule

Launch = Callable[[], object]

# Long enough to dwarf an event's resolution, and short enough to see a 50 ms burst.
SAMPLE_SECONDS = 0.004
# Launches in one recording: enough that the gap between recordings is under 1% of the shortest kernels.
MAX_RECORDED = 256
# Work kept queued behind the running sample, so that a late host never idles the device.
QUEUED_SECONDS = 0.007


class Queue(Protocol):
    """An in-order queue with a clock of its own."""

    asynchronous: bool

    def record(self, launches: Sequence[Launch]) -> Any:
        """Prepares launches to be replayed at no cost to the host."""

    def submit(self, recordings: Sequence[Any]) -> Callable[[], float]:
        """Queues recordings in one timed interval. Returns a function that waits for its seconds."""


class Sampler:
    """Times `launches`, which do the same work and take turns: one of them, or one per copy of the data."""

    def __init__(self, queue: Queue, launches: Sequence[Launch]) -> None:
        self._queue, self._launches = queue, launches
        launches[0]()  # libraries load code and allocate on a first call, which a recording cannot hold
        self._count = len(launches)
        self._recording = queue.record(launches)
        self._seconds = self._wait(queue.submit([self._recording]))
        turns = min(math.ceil(SAMPLE_SECONDS / self._seconds), MAX_RECORDED // len(launches))
        if turns > 1:
            self._count *= turns
            self._recording = self._record(self._count)
            self._seconds = self._wait(queue.submit([self._recording]))

    def samples(self) -> Generator[tuple[float, int], None, None]:
        """Yields back-to-back samples without end, each as its seconds and its number of launches."""
        replays = max(1, round(SAMPLE_SECONDS / self._seconds))
        ahead = math.ceil(QUEUED_SECONDS / (replays * self._seconds)) if self._queue.asynchronous else 0
        pending: deque[Callable[[], float]] = deque()
        try:
            while True:
                while len(pending) <= ahead:
                    pending.append(self._queue.submit([self._recording] * replays))
                yield self._wait(pending.popleft()), replays * self._count
        finally:
            for wait in pending:
                wait()

    def until(self, rule: StoppingRule) -> Estimate:
        """Samples until the rule is satisfied."""
        # No rule times its first sample, so the one that set the samples' length can serve as that.
        rule.add(self._seconds, self._count)
        with closing(self.samples()) as samples:
            return next(estimate for sample in samples if (estimate := rule.add(*sample)))

    def fixed(self, warmups: int, iterations: int, min_warmup_seconds: float = 0) -> Estimate:
        """Times a fixed count of launches in one interval. Counts round up to whole turns of the copies."""
        each, turn = self._seconds / self._count, len(self._launches)
        warmups = max(warmups, math.ceil(min_warmup_seconds / each))
        warmups, iterations = (math.ceil(count / turn) * turn for count in (warmups, iterations))
        batches = [self._batch(count) for count in (warmups, iterations)]
        warmup, timed = [self._queue.submit(batch) for batch in batches]
        warmup_seconds, seconds = warmup(), self._wait(timed)
        return Estimate(seconds / iterations, None, 1, iterations, warmup_seconds, seconds, "fixed count")

    def _record(self, count: int) -> Any:
        return self._queue.record(list(islice(cycle(self._launches), count)))

    def _batch(self, count: int) -> list[Any]:
        whole, rest = divmod(count, self._count)
        return [self._recording] * whole + ([self._record(rest)] if rest else [])

    @staticmethod
    def _wait(pending: Callable[[], float]) -> float:
        seconds = pending()
        if not 0 < seconds < math.inf:
            raise CaseFailed(f"the device's clock gave {seconds} s for work that it ran")
        return seconds
