"""Starts a worker while a run is still being planned."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module
from pathlib import Path

from runner.execute.supervisor import Worker
from runner.model import Job
from runner.spec.registry import workload_of
from runner.spec.workload import NATIVE


def has_gpu_driver() -> bool:
    """Returns whether starting early pays: listing GPUs takes a while, and their hosts have spare cores."""
    return Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()


class Standby:
    """A worker that imports what every benchmark needs, and touches no device.

    A worker dies with the thread that started it, so whoever takes the worker takes the thread too.
    """

    def __init__(self) -> None:
        self._worker, self._thread, self._taken = Worker(), ThreadPoolExecutor(1), False
        self._loading = self._thread.submit(self._worker.call, f"{__name__}:preload")

    def __enter__(self) -> "Standby":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._taken:
            self._discard()

    def take_for(self, jobs: Iterable[Job]) -> tuple[Worker, ThreadPoolExecutor] | None:
        """Hands the worker over for one device's jobs, or ends it if they need another kind of process."""
        cases = [job.case for job in jobs if job.backend != NATIVE]
        self._taken = bool(cases) and not any(
            case.settings.env or case.settings.secrets or workload_of(case).user_code for case in cases
        )
        if self._taken:
            return self._worker, self._thread
        self._discard()
        return None

    def _discard(self) -> None:
        while wait([self._loading], timeout=0.01).not_done:  # its process may be just starting
            self._worker.kill()
        self._worker.stop()
        self._thread.shutdown()


def preload() -> None:
    import_module("runner.harness.bench")
