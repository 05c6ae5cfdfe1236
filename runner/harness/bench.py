"""What every benchmark shares: a back end, and timing as the case's settings ask for it."""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from runner.devices.backends.base import Backend, KernelBackend
from runner.devices.sensors import SensorHistory, Sensors, Watch, history_of
from runner.harness.holds import CHECK_SECONDS, Check, hold
from runner.harness.timing import Timing, describe
from runner.measure.power import Meter, PowerRule
from runner.measure.sampling import Launch, Queue, Sampler
from runner.measure.stopping import PERIOD_SECONDS, Estimate, StopLimits, StoppingRule
from runner.measure.turn import TurnRule
from runner.model import Case, Device
from runner.model.facts import MethodFacts
from runner.model.settings import TimedSettings

# What sets a launch's rate: the core clock, which a power controller lowers; the memory's clock; or
# something that leaves a GPU far below its power limit, such as a link or a chain of single loads.
Load = Literal["compute", "memory", "light"]

# In the method of each result whose figure `PowerRule` may have moved, so that its series starts afresh.
# Raise it with any change to that rule that moves figures.
_RULE = 2
_LIGHT_PACE = 1 / 8
_NOTABLE_DECAY = 0.02
# A driver wipes freed memory in the background: on an H100 at some 400 GB/s, taken from whatever runs next.
_WIPED_BYTES_PER_SECOND = 200e9
# Wiping less than this is over before the next case has filled its buffers and warmed up.
_NOTABLE_WIPE_BYTES = 2**31


class Bench:
    def __init__(self, backend: Backend, sensors: Sensors) -> None:
        self.backend, self.sensors = backend, sensors
        self.history: SensorHistory = history_of(sensors)  # it starts now, before any case
        self.node_devices: Sequence[Device] = ()  # those that --device named, for a case of the whole node
        self._free_while_timed: list[int] = []

    @contextmanager
    def one_case(self) -> Iterator[None]:
        """Wraps one case. On exit, waits until the driver has wiped the memory that the case freed."""
        before, self._free_while_timed = self.backend.free_bytes(), []
        yield
        used = before - min(self._free_while_timed, default=before)
        if used > _NOTABLE_WIPE_BYTES and self._is_gpu:
            gc.collect()
            time.sleep(used / _WIPED_BYTES_PER_SECOND)

    def mark_memory_in_use(self) -> None:
        """Notes how much memory the case holds now, for `one_case`."""
        self._free_while_timed.append(self.backend.free_bytes())

    @property
    def kernels(self) -> KernelBackend:
        """The back end, for a benchmark that runs only on back ends that compile kernels."""
        assert isinstance(self.backend, KernelBackend)
        return self.backend

    def time(
        self,
        case: Case,
        launches: Sequence[Launch],
        queue: Queue | None = None,
        load: Load = "compute",
        flops: float | None = None,
        check: Check | None = None,
    ) -> Timing:
        """Times a launch as the case's settings ask, which must be `TimedSettings`.

        `launches` do the same work and take turns: one, or one for each copy of the data. They run on the
        back end's main queue unless another is given. `load` must follow from the case alone, as it is part
        of the series; "compute" is safe for any work. `flops` of one launch add the burst rate in GFLOP/s,
        and GFLOP/J, to the details. `check` runs about once a second while a `min_time` holds the load.
        """
        settings, queue = case.settings_as(TimedSettings), queue or self.backend
        method: MethodFacts = {"timing": settings.timing or "adaptive"}
        self.mark_memory_in_use()
        sampler = Sampler(queue, launches)
        with Watch(self.sensors) as watch:
            if settings.timing == "fixed":
                warmups = case.params.get("cold_iterations", settings.cold_iterations)
                iterations = case.params.get("iterations", settings.iterations)
                held = _hold_checked(sampler, check, settings.min_time)
                estimate = sampler.fixed(
                    warmups, iterations, max(settings.min_warmup, settings.min_time) - held
                )
                estimate = replace(estimate, warmup_seconds=estimate.warmup_seconds + held)
            elif case.is_turn and not settings.min_time:
                estimate = sampler.until(TurnRule(_limits(settings, load)))
            else:
                rule, seconds = self._rule(_limits(settings, load), load, watch), settings.min_time
                estimate = hold(sampler, rule, check, seconds) if check and seconds else sampler.until(rule)
                # The later half of a longer hold was a whole period under the earlier rule too.
                if self._is_gpu and load == "compute" and settings.min_time < 2 * PERIOD_SECONDS:
                    method["rule"] = _RULE
        details = describe(estimate, watch.summary(estimate.timed_seconds), flops, queue.asynchronous)
        return Timing(estimate, method, details, self._notes(estimate))

    def sustained_seconds(self, launches: Sequence[Launch]) -> float:
        """Returns the time of one launch under default settings, for choosing between implementations."""
        sampler = Sampler(self.backend, launches)
        with Watch(self.sensors) as watch:
            return sampler.until(self._rule(StopLimits(), "compute", watch)).seconds

    @property
    def _is_gpu(self) -> bool:
        return self.backend.device.vendor != "cpu"

    def _rule(self, limits: StopLimits, load: Load, meter: Meter) -> StoppingRule:
        if self._is_gpu and load != "light":
            return PowerRule(limits, meter, memory_bound=load == "memory")
        return StoppingRule(limits)

    def _notes(self, estimate: Estimate) -> tuple[str, ...]:
        notes = []
        if estimate.stop == "time limit":
            notes.append("had not settled at the time limit")
        if estimate.decay is not None and estimate.decay >= _NOTABLE_DECAY:
            notes.append(f"slowed by {estimate.decay:.1%} under load")
        if self.sensors.process_count() > 1:
            notes.append("another process was using the GPU")
        return tuple(notes)


def _hold_checked(sampler: Sampler, check: Check | None, min_time: float) -> float:
    """Holds the load under checks before a fixed count is timed, and returns for how long."""
    # The last stretch is left to the fixed warm-up, so that the timed launches follow no pause.
    if not check or (seconds := min_time - PERIOD_SECONDS / 2) <= CHECK_SECONDS:
        return 0
    held = hold(sampler, StoppingRule(StopLimits(seconds, seconds)), check, seconds)
    return held.warmup_seconds + held.timed_seconds


def _limits(settings: TimedSettings, load: Load) -> StopLimits:
    default, pace = StopLimits(), _LIGHT_PACE if load == "light" else 1
    return StopLimits(
        min_seconds=settings.min_time,
        max_seconds=settings.max_time or default.max_seconds * pace,
        max_hold_seconds=settings.max_time or default.max_hold_seconds,
        confidence=settings.confidence_percent / 100 if settings.confidence_percent else default.confidence,
        pace=pace,
    )
