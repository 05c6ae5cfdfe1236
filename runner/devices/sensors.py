"""Clock, power, temperature and health of a device."""

import threading
import time
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from statistics import median
from typing import Any

from runner.model import Device

_PERIOD_SECONDS = 0.025
_GAUGES = ("clock_mhz", "memory_clock_mhz", "power_w", "temperature_c")


@dataclass(frozen=True)
class Reading:
    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    throttle_reasons: tuple[str, ...] = ()


class Sensors:
    """A device that tells nothing; each vendor's module has a subclass that does."""

    def read(self) -> Reading:
        return Reading()

    def state(self) -> dict[str, Any]:
        """The PCIe link, ECC counts and limits, as far as they are known."""
        return {}

    def tells_slowdown(self) -> bool:
        """Whether readings name thermal and hardware slowdown."""
        return False

    def free_bytes(self) -> int | None:
        return None

    def cache_bytes(self) -> int | None:
        """The last level's."""
        return None

    def process_count(self) -> int:
        """Processes that compute on the device. A container hides their ids, but not their number."""
        return 0


@cache
def sensors_of(device: Device) -> Sensors:
    if device.vendor not in ("nvidia", "amd"):
        return Sensors()
    sensors: Sensors = import_module(f"runner.devices.{device.vendor}").open_sensors(device)
    return sensors


@dataclass
class SensorHistory:
    """What a device has said since this worker opened it. Only a failed case replaces a worker."""

    first_state: dict[str, Any]
    throttle_reasons: set[str] = field(default_factory=set)
    watched: bool = False  # under load


@cache
def history_of(sensors: Sensors) -> SensorHistory:
    return SensorHistory(sensors.state())


def state_of(device: Device) -> dict[str, Any]:
    return sensors_of(device).state()


class Watch:
    """Reads the sensors in the background for as long as it is entered."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors, self._history = sensors, history_of(sensors)
        self._readings: list[tuple[float, Reading]] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> "Watch":
        if type(self._sensors) is not Sensors:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = time.monotonic()
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _poll(self) -> None:
        while not self._done.wait(_PERIOD_SECONDS):
            self._readings.append((time.monotonic(), reading := self._sensors.read()))
            self._history.throttle_reasons.update(reading.throttle_reasons)
            self._history.watched = True

    def summary(self, last_seconds: float) -> dict[str, Any]:
        """Medians over the timed stretch, and every throttle reason seen under load."""
        recent = [reading for when, reading in self._readings if when >= self._ended - last_seconds]
        gauges = {name: [v for r in recent if (v := getattr(r, name)) is not None] for name in _GAUGES}
        summary: dict[str, Any] = {
            name: round(median(values), 1) for name, values in gauges.items() if values
        }
        reasons = sorted({reason for _, reading in self._readings for reason in reading.throttle_reasons})
        return summary | ({"throttle_reasons": reasons} if summary or reasons else {})
