"""Keeps the process that watches a device for a whole run, on behalf of the workloads that ask for one."""

from collections.abc import Sequence

from runner.execute.supervisor import Worker, WorkerLost
from runner.model import Device, Findings, Job
from runner.spec.registry import workload_of


class DeviceMonitor:
    """A second worker, which never opens the device and so survives whatever ends the first."""

    def __init__(self, device: Device) -> None:
        self._device, self.worker = device, Worker()
        self._lost: str | None = None  # a new process would have missed the run so far
        self._loaded = False

    def start(self, jobs: Sequence[Job]) -> None:
        """Starts to watch, if any of this device's jobs needs it."""
        own = (workload_of(job.case) for job in jobs if job.device == self._device and not job.skip_reason)
        try:
            for function in {workload.monitoring.start for workload in own if workload.monitoring}:
                self.worker.call(function, self._device)
        except WorkerLost as lost:
            self._lost = str(lost)

    def judge(self, job: Job) -> Findings | None:
        """Returns the findings of a job that the monitor answers. Any other is for the caller to run now."""
        if not (monitoring := workload_of(job.case).monitoring):
            self._loaded = True
            return None
        if not self._lost:
            try:
                timeout = job.case.settings.timeout_seconds
                findings: Findings | None = self.worker.call(
                    monitoring.judge, job, self._loaded, timeout=timeout
                )
                return findings
            except WorkerLost as lost:
                self._lost = str(lost)
        return Findings("failed", f"the device's driver could not be read: {self._lost}")
