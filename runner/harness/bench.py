"""What every benchmark shares: a back end, and timing as the case's settings ask for it."""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from runner.devices.backends.base import Backend, KernelBackend
from runner.devices.sensors import SensorHistory, Sensors, Watch, history_of
from runner.measure.sampling import Launch, Queue, Sampler
from runner.measure.stopping import Estimate, StopLimits
from runner.model import Case, Device, Metric
from runner.model.facts import DetailFacts, Measurement, MethodFacts, Telemetry
from runner.model.settings import TimedSettings

_NOTABLE_DECAY = 0.02
# For copies over a link and chains of single loads, which leave a GPU far below its power cap.
LIGHT_LOAD_PACE = 1 / 8
# A driver wipes freed memory in the background: on an H100 at some 400 GB/s, taken from whatever runs next.
_WIPED_BYTES_PER_SECOND = 200e9
# Wiping less than this is over before the next case has filled its buffers and warmed up.
_NOTABLE_WIPE_BYTES = 2**31


@dataclass(frozen=True)
class Timing:
    """A measured launch, and what a result says about it."""

    estimate: Estimate
    method: MethodFacts
    details: DetailFacts
    notes: tuple[str, ...]

    def _interval(self, value: float) -> tuple[float, float] | None:
        margin = self.estimate.margin
        return None if margin is None else (max(0.0, value * (1 - margin)), value * (1 + margin))

    def rate(self, name: str, per_launch: float, unit: str, **labels: str) -> Metric:
        """Billions per second, of flops or of bytes."""
        value = per_launch / self.estimate.seconds / 1e9
        return Metric(name, value, unit, "higher", labels, self._interval(value))

    def duration(self, name: str = "time", per_launch: float = 1, **labels: str) -> Metric:
        """Microseconds of each of the `per_launch` steps in a launch."""
        value = self.estimate.seconds / per_launch * 1e6
        return Metric(name, value, "us", "lower", labels, self._interval(value))


class Bench:
    def __init__(self, backend: Backend, sensors: Sensors) -> None:
        self.backend, self.sensors = backend, sensors
        self.history: SensorHistory = history_of(sensors)  # it starts now, before any case
        self.node_devices: Sequence[Device] = ()  # those that --device named, for a case of the whole node
        self._free_while_timed: list[int] = []

    @contextmanager
    def one_case(self) -> Iterator[None]:
        """Ends once the memory that the case freed can no longer slow the next."""
        before, self._free_while_timed = self.backend.free_bytes(), []
        yield
        used = before - min(self._free_while_timed, default=before)
        if used > _NOTABLE_WIPE_BYTES and self.backend.device.vendor != "cpu":
            gc.collect()
            time.sleep(used / _WIPED_BYTES_PER_SECOND)

    @property
    def kernels(self) -> KernelBackend:
        """The back end, for a benchmark that declares only those with kernels."""
        assert isinstance(self.backend, KernelBackend)
        return self.backend

    def time(
        self, case: Case, launches: Sequence[Launch], queue: Queue | None = None, pace: float = 1
    ) -> Timing:
        """On the back end's main queue, unless another is given. See `StopLimits.pace`."""
        settings = case.settings_as(TimedSettings)
        mode = settings.timing or "adaptive"
        self._free_while_timed.append(self.backend.free_bytes())
        sampler = Sampler(queue or self.backend, launches)
        with Watch(self.sensors) as watch:
            if mode == "fixed":
                warmups = case.params.get("cold_iterations", settings.cold_iterations)
                iterations = case.params.get("iterations", settings.iterations)
                estimate = sampler.fixed(warmups, iterations, max(settings.min_warmup, settings.min_time))
            else:
                estimate = sampler.adaptive(_limits(settings, pace))
        details = DetailFacts(measurement=_describe(estimate))
        if telemetry := watch.summary(estimate.timed_seconds):
            details["telemetry"] = cast(Telemetry, telemetry)
        return Timing(estimate, {"timing": mode}, details, self._notes(estimate))

    def _notes(self, estimate: Estimate) -> tuple[str, ...]:
        notes = []
        if estimate.stop == "time limit":
            notes.append("had not settled at the time limit")
        if estimate.decay is not None and estimate.decay >= _NOTABLE_DECAY:
            notes.append(f"slowed by {estimate.decay:.1%} under load")
        if self.sensors.process_count() > 1:
            notes.append("another process was using the GPU")
        return tuple(notes)


def _limits(settings: TimedSettings, pace: float) -> StopLimits:
    default = StopLimits()
    return StopLimits(
        min_seconds=settings.min_time,
        max_seconds=settings.max_time or default.max_seconds * pace,
        confidence=settings.confidence_percent / 100 if settings.confidence_percent else default.confidence,
        pace=pace,
    )


def _describe(estimate: Estimate) -> Measurement:
    decay: Measurement = {} if estimate.decay is None else {"decay_percent": round(estimate.decay * 100, 2)}
    return {
        "stop": estimate.stop,
        "samples": estimate.samples,
        "launches": estimate.launches,
        "warmup_seconds": round(estimate.warmup_seconds, 4),
        "timed_seconds": round(estimate.timed_seconds, 4),
        **decay,
    }
