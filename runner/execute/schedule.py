"""Runs the devices side by side, each with its own worker."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from runner.errors import UsageError
from runner.execute.supervisor import Worker, WorkerLost
from runner.model import Device, Findings, Job, Result, timestamp
from runner.spec import programs
from runner.spec.programs import NATIVE

if TYPE_CHECKING:
    from runner.execute.native import Native

T = TypeVar("T")


def scope_of(job: Job) -> str:
    return programs.scope_of(job.case)


class DeviceRunner:
    """One device: its worker, its native programs, and the one thread that talks to them."""

    def __init__(self, device: Device, bin_dir: str | None) -> None:
        self._bin_dir = bin_dir
        self._native: Native | None = None
        self.device, self.worker = device, Worker()
        self.thread = ThreadPoolExecutor(1)

    def describe(self, backends: Iterable[str]) -> dict[str, Any]:
        """Opens the back ends. Gives their libraries' versions and the device's present state."""
        try:
            libraries = {k: v for name in backends for k, v in self.worker.open(name, self.device).items()}
            has_sensors = self.device.vendor != "cpu"
            state = self.worker.call("runner.devices.sensors:state_of", self.device) if has_sensors else {}
        except WorkerLost as lost:
            raise UsageError(f"{self.device.name} ({self.device.id}) cannot be opened: {lost}") from lost
        return {"libraries": libraries, "state": state}

    def run(self, jobs: Sequence[Job], folder: Path | None) -> Iterator[tuple[Job, Findings]]:
        """Runs consecutive jobs of one suite. A process starts only once earlier results have been taken."""
        native = []
        for job in jobs:
            if reason := job.case.settings.get("skip"):
                yield job, Findings("skipped", reason)
            elif job.backend == NATIVE:
                native.append(job)
            else:
                yield job, self.worker.run(job)
        if native:
            from runner.execute.launch import Finder
            from runner.execute.native import Native

            self._native = self._native or Native(self.device, Finder(self._bin_dir))
            yield from self._native.run(native, folder)

    def kill(self) -> None:
        self.worker.kill()
        if self._native:
            self._native.abort()

    def stop(self) -> None:
        self.worker.stop()
        if self._native:
            self._native.close()


class Scheduler:
    def __init__(self, devices: Iterable[Device], bin_dir: str | None = None) -> None:
        self._device_runners = {device.id: DeviceRunner(device, bin_dir) for device in devices}
        self._host_link = threading.Lock()
        self._emitting = threading.Lock()
        self._aborted = False
        self._futures: list[Future[Any]] = []

    def __enter__(self) -> "Scheduler":
        return self

    def __exit__(self, *_: object) -> None:
        self.abort()
        for device_runner in self._device_runners.values():
            device_runner.thread.submit(device_runner.stop)
        for device_runner in self._device_runners.values():
            device_runner.thread.shutdown()

    def abort(self) -> None:
        """Ends the running cases, which leave no result, and starts no more. Any thread may call this."""
        with self._emitting:
            self._aborted = True
        while True:  # a device_runner may be just starting a process
            for device_runner in self._device_runners.values():
                device_runner.kill()
            if not wait(self._futures, timeout=0.05).not_done:
                return

    def _each(self, task: Callable[[DeviceRunner], T]) -> dict[str, T]:
        self._futures = [
            device_runner.thread.submit(task, device_runner)
            for device_runner in self._device_runners.values()
        ]
        for future in wait(self._futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        return {key: future.result() for key, future in zip(self._device_runners, self._futures, strict=True)}

    def describe(self, jobs: Sequence[Job] = ()) -> dict[str, dict[str, Any]]:
        """Readies each device for its jobs, and tells its libraries and state by device id."""
        opened = (job for job in jobs if "skip" not in job.case.settings and job.backend != NATIVE)
        needed = {(job.device.id, job.backend) for job in opened}
        return self._each(lambda s: s.describe(sorted(name for key, name in needed if key == s.device.id)))

    def run(self, jobs: Sequence[Job], emit: Callable[[Result], None], folder: Path | None = None) -> None:
        """`emit` gets each result, one call at a time, before that device starts its next case."""
        suites: dict[tuple[str, str, str], list[Job]] = {}
        for job in jobs:
            suites.setdefault((scope_of(job), job.case.config, job.case.suite), []).append(job)
        # Devices wait for each other where the scope changes, so that the rest idle while a link is measured.
        # Whole-node cases come last, as they leave a context on every GPU.
        for _, stage in groupby(sorted(suites, key=lambda key: key[0] == "node"), key=lambda key: key[0]):
            self._each(partial(self._work, [job for key in stage for job in suites[key]], emit, folder))

    def _work(
        self,
        jobs: Sequence[Job],
        emit: Callable[[Result], None],
        folder: Path | None,
        device_runner: DeviceRunner,
    ) -> None:
        own = (job for job in jobs if job.device.id == device_runner.device.id)
        for _, group in groupby(own, key=lambda job: (job.case.config, job.case.suite, job.backend)):
            suite = list(group)
            with self._host_link if scope_of(suite[0]) == "link" else nullcontext():
                if self._aborted:
                    return
                started, clock = timestamp(), time.monotonic()
                for job, findings in device_runner.run(suite, folder):
                    if scope_of(job) == "node":  # no one GPU is to blame for it
                        findings = replace(findings, details={**findings.details, "scope": "node"})
                    with self._emitting:
                        if self._aborted:
                            return
                        emit(job.result(_sane(findings), started, time.monotonic() - clock))
                    started, clock = timestamp(), time.monotonic()


def _sane(findings: Findings) -> Findings:
    """No back end's figure is stored unless it is a number."""
    broken = [metric for metric in findings.metrics if not math.isfinite(metric.value)]
    if not broken:
        return findings
    reason = findings.reason or f"{broken[0].name} is {broken[0].value}"
    kept = tuple(metric for metric in findings.metrics if math.isfinite(metric.value))
    return replace(findings, status="failed", reason=reason, metrics=kept)
