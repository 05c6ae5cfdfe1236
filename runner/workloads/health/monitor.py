"""Watches a device for a whole run, in a process of its own, and judges the health checks there.

That process opens no GPU context, so it outlives a worker that a fault has killed, and reports the fault.
"""

import threading
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from runner.devices.sensors import Sensors, sensors_of
from runner.errors import CaseFailed, CaseSkipped
from runner.model import Device, Findings, Job
from runner.model.facts import DetailFacts
from runner.workloads.health import infiniband
from runner.workloads.health.checks import CHECKS, Observations
from runner.workloads.health.counters import Reader, reader_of
from runner.workloads.health.spec import HealthParams

POLL_SECONDS = 0.05
# NVIDIA's driver also reports this for a moment while it changes clocks, so it counts only if it lasts.
_PASSING_REASON, _LASTING_POLLS = "hardware slowdown", 4


class Monitor:
    def __init__(self, reader: Reader, sensors: Sensors, root: Path = Path("/")) -> None:
        self._reader, self._sensors, self._root = reader, sensors, root
        self._started, self._lock = time.monotonic(), threading.Lock()
        self._xids: Counter[int] | None = Counter()
        self._reasons: set[str] = set()
        self._tells_slowdown = sensors.tells_slowdown()
        self._slowed_polls, self._hottest_memory_c = 0, 0.0
        self.poll()
        self._first, self._first_ports = reader.counters(), infiniband.ports(root)

    def poll(self) -> None:
        """Takes in what only shows at the moment: events, temperatures and throttle reasons."""
        with self._lock:
            if (xids := self._reader.new_xids()) is None:
                self._xids = self._xids or None  # with events missed, a count of none would prove nothing
            elif self._xids is not None or xids:
                self._xids = Counter(xids) + (self._xids or Counter())
            reasons = set(self._sensors.read().throttle_reasons)
            self._slowed_polls = self._slowed_polls + 1 if _PASSING_REASON in reasons else 0
            self._reasons |= reasons if self._slowed_polls >= _LASTING_POLLS else reasons - {_PASSING_REASON}
            self._hottest_memory_c = max(self._hottest_memory_c, self._reader.memory_temperature_c() or 0)

    def keep_polling(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            self.poll()

    def judge(self, params: HealthParams, loaded: bool) -> Findings:
        """Returns the findings of one check. `loaded` says whether any case has run on the device."""
        self.poll()
        with self._lock:
            seen = Observations(
                reader=self._reader,
                seconds=time.monotonic() - self._started,
                loaded=loaded,
                first=self._first,
                now=self._reader.counters(),
                xids=self._xids,
                throttle_reasons=self._reasons if self._tells_slowdown else None,
                hottest_memory_c=self._hottest_memory_c or None,
                first_ports=self._first_ports,
                ports=infiniband.ports(self._root),
            )
            try:
                found = CHECKS[params.check](params, seen)
            except CaseSkipped as reason:
                found = Findings("skipped", str(reason))
            except CaseFailed as reason:
                found = Findings("failed", str(reason))
            gpus = self._reader.gpu_count()
        return replace(found, details=DetailFacts(node_gpus=gpus)) if gpus else found


@cache
def _monitor_of(device: Device) -> Monitor:
    monitor = Monitor(reader_of(device), sensors_of(device))
    if device.vendor != "cpu":
        threading.Thread(target=monitor.keep_polling, daemon=True).start()
    return monitor


def start(device: Device) -> None:
    _monitor_of(device)


def judge(job: Job, loaded: bool) -> Findings | None:
    """Returns None for the check of the link, which a worker makes, as it needs copies."""
    params = job.case.params_as(HealthParams)
    return None if params.check == "link" else _monitor_of(job.device).judge(params, loaded)
