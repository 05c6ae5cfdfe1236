"""Runs the devices side by side, each with its own worker."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from runner.errors import UsageError
from runner.execute.environment import redactor_for
from runner.execute.launch import Finder
from runner.execute.monitor import DeviceMonitor
from runner.execute.native import Native
from runner.execute.standby import Standby
from runner.execute.supervisor import Worker, WorkerLost
from runner.model import Device, Findings, Job, Result, Software, timestamp
from runner.model.facts import DeviceFacts
from runner.spec.registry import scope_of, workload_of
from runner.spec.workload import NATIVE

T = TypeVar("T")


class DeviceRunner:
    """One device: its worker, its native programs, and the one thread that talks to them."""

    def __init__(self, device: Device, native: Native) -> None:
        self.device, self._worker, self._native = device, Worker(), native
        self.monitor, self.thread = DeviceMonitor(device), ThreadPoolExecutor(1)

    def adopt(self, standby: Standby, jobs: Sequence[Job]) -> None:
        """Takes over a worker that has already started, if it suits the jobs."""
        if taken := standby.take_for(job for job in jobs if job.device == self.device):
            self._worker, self.thread = taken

    def describe(self, jobs: Sequence[Job]) -> DeviceFacts:
        """Opens what the jobs need. Returns their libraries' versions and the device's present state."""
        own = [
            job for job in jobs if job.device == self.device and job.backend != NATIVE and not job.skip_reason
        ]
        firsts = {(job.backend, workload_of(job.case).library): job for job in reversed(own)}
        try:
            libraries = {
                name: version
                for job in firsts.values()
                for name, version in self._worker.prepare(job).items()
            }
            has_sensors = self.device.vendor != "cpu"
            state: Any = (
                self._worker.call("runner.devices.sensors:state_of", self.device) if has_sensors else {}
            )
        except WorkerLost as lost:
            raise UsageError(f"{self.device.name} ({self.device.id}) cannot be opened: {lost}") from lost
        return {"libraries": libraries, "state": state}

    def software(self, jobs: Sequence[Job]) -> dict[str, Software]:
        """Returns the program or library that each of this device's jobs would run now, by case id."""
        return {
            job.case.id: (self._native if job.backend == NATIVE else self._worker).software(job)
            for job in jobs
            if job.device == self.device and not job.skip_reason
        }

    def run(
        self, jobs: Sequence[Job], folder: Path | None, secrets: Sequence[str]
    ) -> Iterator[tuple[Job, Findings]]:
        """Runs consecutive jobs of one suite. A process starts only once earlier results have been taken."""
        native = []
        for job in jobs:
            if job.skip_reason:
                yield job, Findings("skipped", job.skip_reason)
            elif findings := self.monitor.judge(job):
                yield job, findings
            elif job.backend == NATIVE:
                native.append(job)
            else:
                yield job, self._worker.run(job, folder, secrets)
        if native:
            yield from self._native.run(native, folder)

    def signal_worker(self, number: int) -> None:
        self._worker.signal(number)

    def kill(self) -> None:
        self._worker.kill()
        self.monitor.worker.kill()
        self._native.abort()

    def stop(self) -> None:
        self._worker.stop()
        self.monitor.worker.stop()
        self._native.close()


class Scheduler:
    """Runs jobs on their devices. With `retry_crashes`, a program that crashed gets a second try."""

    def __init__(
        self,
        jobs: Sequence[Job],
        bin_dir: str | None = None,
        retry_crashes: bool = False,
        standby: Standby | None = None,
    ) -> None:
        self._redact, finder = redactor_for(job.case for job in jobs), Finder(bin_dir)
        self._device_runners = {
            device.id: DeviceRunner(device, Native(device, finder, self._redact.secrets, retry_crashes))
            for device in dict.fromkeys(job.device for job in jobs)
        }
        if standby and jobs:
            self._device_runners[jobs[0].device.id].adopt(standby, jobs)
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

    def describe(self, jobs: Sequence[Job] = ()) -> dict[str, DeviceFacts]:
        """Readies each device for its jobs, and returns its libraries and state by device id."""
        return self._each(lambda device_runner: device_runner.describe(jobs))

    def software(self, jobs: Sequence[Job]) -> dict[str, dict[str, Software]]:
        """Returns the program or library that each job would run now, by device id and case id."""
        return self._each(lambda device_runner: self._redact(device_runner.software(jobs)))

    def signal_worker(self, device: Device, number: int) -> None:
        """Sends a signal to a device's worker and its children, if it has one."""
        self._device_runners[device.id].signal_worker(number)

    def run(self, jobs: Sequence[Job], emit: Callable[[Result], None], folder: Path | None = None) -> None:
        """Runs the jobs. `emit` gets one result at a time, before that device starts its next case."""
        self._each(lambda device_runner: device_runner.monitor.start(jobs))
        suites: dict[tuple[str, str, str], list[Job]] = {}
        for job in jobs:
            suites.setdefault((scope_of(job.case), job.case.config, job.case.suite), []).append(job)
        # Devices wait for each other where the scope changes, so that the rest idle while a link is measured.
        # Whole-node cases come last, as they leave a context on every GPU.
        for _, stage in groupby(sorted(suites, key=lambda key: key[0] == "node"), key=lambda key: key[0]):
            self._each(partial(self._work, [job for key in stage for job in suites[key]], emit, folder))

    def _masked(self, findings: Findings) -> Findings:
        """Masks secrets in all but the figures, which may be many, and come from a masked log."""
        if not self._redact.secrets:
            return findings
        return replace(
            self._redact(replace(findings, metrics=(), method={})),
            metrics=findings.metrics,
            method=findings.method,
        )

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
            with self._host_link if scope_of(suite[0].case) == "link" else nullcontext():
                if self._aborted:
                    return
                started, clock = timestamp(), time.monotonic()
                for job, findings in device_runner.run(suite, folder, self._redact.secrets):
                    if scope_of(job.case) == "node":  # no one GPU is to blame for it
                        findings = replace(findings, details={**findings.details, "scope": "node"})
                    with self._emitting:
                        if self._aborted:
                            return
                        emit(
                            job.result(self._masked(_final(job, findings)), started, time.monotonic() - clock)
                        )
                    started, clock = timestamp(), time.monotonic()


def _final(job: Job, findings: Findings) -> Findings:
    """Fails a case that is required but was skipped, or that has a figure which is not a number."""
    if findings.status == "skipped" and job.case.settings.required:
        return replace(
            findings, status="failed", reason=f"it is required, but was skipped: {findings.reason}"
        )
    broken = [metric for metric in findings.metrics if not math.isfinite(metric.value)]
    if not broken:
        return findings
    reason = findings.reason or f"{broken[0].name} is {broken[0].value}"
    kept = tuple(metric for metric in findings.metrics if math.isfinite(metric.value))
    return replace(findings, status="failed", reason=reason, metrics=kept)
