"""Finds the fastest of several ways to do the same work. The winner is then timed afresh by the caller."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from runner.devices.backends.base import Backend
from runner.devices.sensors import sensors_of
from runner.errors import CaseSkipped
from runner.harness.bench import Bench
from runner.measure.sampling import Launch, Queue, Sampler
from runner.measure.stopping import StopLimits, StoppingRule

LIBRARY = "the library's routine"

_HEAT_SECONDS = 0.001
_MAX_HEAT_LAUNCHES = 64
# Clocks wander by a tenth between one heat and the next, so those this close to the best run again.
_CONTENDING = 1.15
_MAX_CONTENDERS = 4
# The library runs first, maybe on a clock that is still rising, and so gets more slack.
_LIBRARY_CONTENDING = 2
_ROUNDS = 3
# The library keeps its place against a smaller gain.
_NOTICEABLE = 1.015
# Short heats cannot show which of two draws less power and so holds the higher clock. A smaller gain
# than this must be confirmed under sustained load.
_CERTAIN = 1.12


class _Heat:
    """A short timed run of one candidate."""

    def __init__(self, queue: Queue, launches: Sequence[Launch]) -> None:
        self._queue, self._count = queue, len(launches)
        launches[0]()  # loads its code
        self._recording: Any = queue.record(launches)
        self.seconds = self.run()
        repeats = min(int(_HEAT_SECONDS / self.seconds), _MAX_HEAT_LAUNCHES) // self._count
        if repeats > 1:
            self._recording, self._count = queue.record([*launches] * repeats), self._count * repeats
            self.seconds = self.run()

    def run(self) -> float:
        return max(self._queue.submit([self._recording])(), 1e-9) / self._count


def race(queue: Queue, entries: Mapping[str, Sequence[Launch]]) -> tuple[str, dict[str, float]]:
    """Returns the winner, and each entry's seconds per launch. Raises CaseSkipped if none can run."""
    heats, refusals = {}, []
    for name, launches in entries.items():
        try:
            heats[name] = _Heat(queue, launches)
        except CaseSkipped as refusal:
            refusals.append(refusal)
    if not heats:
        raise refusals[0]
    seconds = {name: heat.seconds for name, heat in heats.items()}
    ranked = sorted(seconds, key=seconds.__getitem__)
    least = seconds[ranked[0]]
    contenders = [name for name in ranked[:_MAX_CONTENDERS] if seconds[name] <= _CONTENDING * least]
    if LIBRARY not in contenders and seconds.get(LIBRARY, math.inf) <= _LIBRARY_CONTENDING * least:
        contenders.append(LIBRARY)
    if len(contenders) > 1:
        rounds = [[heats[name].run() for name in contenders] for _ in range(_ROUNDS)]
        for name, times in zip(contenders, zip(*rounds, strict=True), strict=True):
            seconds[name] = sorted(times)[_ROUNDS // 2]

    best = min(contenders, key=seconds.__getitem__)
    gain = seconds.get(LIBRARY, math.inf) / seconds[best]
    wins = gain >= _CERTAIN or (gain > _NOTICEABLE and _holds(queue, entries, best))
    return best if wins else LIBRARY, seconds


def _holds(queue: Queue, entries: Mapping[str, Sequence[Launch]], best: str) -> bool:
    """Returns whether `best` beats the library under sustained load, whichever of the two runs first."""
    for order in ((LIBRARY, best), (best, LIBRARY)):
        seconds = {name: _sustained_seconds(queue, entries[name]) for name in order}
        if seconds[LIBRARY] / seconds[best] <= _NOTICEABLE:
            return False
    return True


def _sustained_seconds(queue: Queue, launches: Sequence[Launch]) -> float:
    if isinstance(queue, Backend):
        return Bench(queue, sensors_of(queue.device)).sustained_seconds(launches)
    # Any other queue waits for each call, and so never holds the device at its power limit.
    return Sampler(queue, launches).until(StoppingRule(StopLimits())).seconds
