"""Clock, power, temperature and health of a device."""

import math
import threading
import time
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import dropwhile
from statistics import fmean, median
from typing import Any, NamedTuple, cast

from runner.measure.power import Power
from runner.measure.stopping import PERIOD_SECONDS
from runner.model import Device
from runner.model.facts import Telemetry

POLL_SECONDS = 0.01
# Drivers refresh their readings more often than this, so a value that has lasted this long is current.
_REFRESH_SECONDS = 0.25
# A load at the limit averages at least this share of it over a period: 97% was the least on an H200.
_HEAVY = 0.96
_MEDIAN_GAUGES = ("clock_mhz", "memory_clock_mhz", "temperature_c")
# These are an administrator's settings, which hold the clock still.
_STEADY_REASONS = {"application clocks", "sync boost"}


@dataclass(frozen=True)
class Reading:
    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    throttle_reasons: tuple[str, ...] = ()
    power_window_seconds: float = 0.04  # how far back a refreshed power reading reaches


class Sensors:
    """The sensors of a device that has none. Each vendor's module has a subclass that reads real ones."""

    def read(self) -> Reading:
        return Reading()

    def state(self) -> dict[str, Any]:
        """Returns the PCIe link, ECC counts and limits, as far as they are known."""
        return {}

    def tells_slowdown(self) -> bool:
        """Returns whether readings report thermal and hardware slowdown."""
        return False

    def free_bytes(self) -> int | None:
        return None

    def cache_bytes(self) -> int | None:
        """Returns the size of the last-level cache."""
        return None

    def process_count(self) -> int:
        """Counts the processes that compute on the device. A container hides only their ids."""
        return 0


@cache
def sensors_of(device: Device) -> Sensors:
    if device.vendor not in ("nvidia", "amd"):
        return Sensors()
    sensors: Sensors = import_module(f"runner.devices.{device.vendor}").open_sensors(device)
    return sensors


@dataclass
class SensorHistory:
    """What the sensors have shown since this worker opened the device."""

    first_state: dict[str, Any]
    heavy_load_ended: float = -math.inf  # on the monotonic clock, if the last load was at the power limit


@cache
def history_of(sensors: Sensors) -> SensorHistory:
    return SensorHistory(sensors.state())


def state_of(device: Device) -> dict[str, Any]:
    return sensors_of(device).state()


class _Span(NamedTuple):
    """A reading within a stretch of time."""

    reading: Reading
    seconds: float  # for which it stood in the stretch
    is_new: bool  # whether it was made in the stretch


def _refreshed(spans: list[_Span]) -> list[_Span]:
    """Drops those that only repeat the power measured before the stretch."""
    if not spans or spans[0].is_new:
        return spans
    stale = spans[0].reading.power_w
    later = list(dropwhile(lambda span: span.reading.power_w == stale, spans))
    return later or (spans if sum(span.seconds for span in spans) >= _REFRESH_SECONDS else [])


def _mean_watts(spans: list[_Span]) -> float:
    return fmean([span.reading.power_w or 0 for span in spans], [span.seconds for span in spans])


class LoadReadings:
    """The readings made under one load. It is a `measure.power.Meter`.

    A driver repeats its last reading until it refreshes it, every 0.1 s on an H100, so the first ones
    describe whatever ran before. They are dropped until the power changes late enough to be this load's.
    """

    def __init__(self, limit_w: float | None, follows_heavy_load: bool = False) -> None:
        self._limit_w, self.follows_heavy_load = limit_w, follows_heavy_load
        self._seconds, self._latest = 0.0, Reading()
        self._own: list[tuple[float, Reading]] = []  # each with the time at which it first appeared

    def add(self, seconds: float, reading: Reading) -> None:
        """Takes a reading made this long after the load started."""
        window = reading.power_window_seconds
        if self._own:
            is_news = reading != self._latest
        else:
            refreshed = self._seconds >= window and reading.power_w != self._latest.power_w
            is_news = refreshed or seconds >= window + _REFRESH_SECONDS
        self._seconds, self._latest = seconds, reading
        if is_news:
            self._own.append((seconds, reading))

    def _recent(self, last_seconds: float) -> list[_Span]:
        """Returns this load's readings that stood during the last seconds."""
        own = self._own[:]  # another thread adds to it
        since, ends = (
            self._seconds - last_seconds,
            [*(when for when, _ in own[1:]), self._seconds + POLL_SECONDS],
        )
        return [
            _Span(reading, end - max(start, since), start >= since)
            for (start, reading), end in zip(own, ends, strict=False)
            if end > since
        ]

    def power(self, last_seconds: float) -> Power | None:
        spans = [span for span in self._recent(last_seconds) if span.reading.power_w]
        if not self._limit_w or not spans:
            return None
        peak = max(span.reading.power_w or 0 for span in spans)
        return Power(_mean_watts(spans) / self._limit_w, peak / self._limit_w, bool(_refreshed(spans)))

    def is_throttled(self) -> bool:
        return not _STEADY_REASONS.issuperset(self._latest.throttle_reasons)

    def summary(self, last_seconds: float) -> Telemetry:
        """Returns the gauges as measured in the last seconds, and every throttle reason under this load."""
        recent = self._recent(last_seconds)
        spans = _refreshed(recent) or recent  # the load runs on a little after its timed stretch
        summary: dict[str, Any] = {}
        for name in _MEDIAN_GAUGES:
            if values := [value for span in spans if (value := getattr(span.reading, name)) is not None]:
                summary[name] = round(median(values), 1)
        if powered := [span for span in spans if span.reading.power_w]:
            summary["power_w"] = round(_mean_watts(powered), 1)
        reasons = sorted({reason for _, reading in self._own for reason in reading.throttle_reasons})
        return cast(Telemetry, summary | ({"throttle_reasons": reasons} if summary or reasons else {}))


class Watch(LoadReadings):
    """Reads the sensors in the background for as long as it is entered. Enter it as the load starts."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors, self._history = sensors, history_of(sensors)
        rested = time.monotonic() - self._history.heavy_load_ended
        super().__init__(self._history.first_state.get("power_limit_w"), rested < PERIOD_SECONDS)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> "Watch":
        if type(self._sensors) is not Sensors:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()
        power = self.power(PERIOD_SECONDS)
        self._history.heavy_load_ended = time.monotonic() if power and power.mean >= _HEAVY else -math.inf

    def _poll(self) -> None:
        started = time.monotonic()
        while not self._done.wait(POLL_SECONDS):
            seconds = time.monotonic() - started
            self.add(seconds, self._sensors.read())
