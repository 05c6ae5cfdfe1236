"""Keeps a worker process, and replaces it whenever it can no longer be trusted."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from runner.errors import UsageError
from runner.execute.environment import child_environment
from runner.model import Device, Findings, Job

# Importing CuPy from a cold network file system can take this long.
_START_SECONDS = 120
# A process stuck in a GPU driver may not die at all; the run goes on without waiting for it.
_KILL_SECONDS = 5
_TAIL_BYTES = 2000
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:];"
    "from runner.execute.worker import serve; serve(int(sys.argv[1]), int(sys.argv[2]))"
)


class WorkerLost(Exception):
    def __init__(self, reason: str, log_tail: str, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.findings = Findings("timeout" if timed_out else "failed", reason, log_tail=log_tail or None)


class Worker:
    """A worker starts at the first call, and dies with the thread that made that call."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._opened: dict[tuple[str, Device], dict[str, Any]] = {}

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by stop
        ours, theirs = Pipe()
        self._connection: Connection = ours
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOTSTRAP, str(theirs.fileno()), str(os.getpid()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=child_environment(),
                start_new_session=True,  # Ctrl-C is for the supervisor
            )

    def kill(self) -> None:
        """Ends the worker and its children. Any thread may call this."""
        if (process := self._process) and process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def stop(self) -> None:
        if self._process:
            self.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_KILL_SECONDS)
            self._connection.close()
            self._log.close()
        self._process, self._opened = None, {}

    def call(self, function: str, *arguments: Any, timeout: float = _START_SECONDS) -> Any:
        """Calls "module:function" in the worker. Any error but a UsageError ends the worker."""
        process = self._process = self._process or self._start()
        self._log.truncate(0)
        value: Any
        try:
            self._connection.send((function, arguments))
            outcome, value = self._connection.recv() if self._connection.poll(timeout) else ("hung", None)
        except (EOFError, OSError):
            outcome, value = "died", None
        if outcome == "returned":
            return value
        if outcome == "refused":
            raise UsageError(*value)
        if outcome == "died":
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), _TAIL_BYTES, max(0, size - _TAIL_BYTES)).decode(errors="replace")
        # A device error sticks to its process, and there is no telling which errors were the device's.
        self.stop()
        if outcome == "hung":
            raise WorkerLost(f"no result within {timeout:g} s", tail, timed_out=True)
        raise WorkerLost(value or f"the worker {describe_exit(process.returncode)}", tail)

    def open(self, backend: str, device: Device) -> dict[str, Any]:
        """Readies a back end, and gives its libraries' versions."""
        if (backend, device) not in self._opened:
            self._opened[backend, device] = self.call("runner.execute.worker:open_backend", backend, device)
        return self._opened[backend, device]

    def run(self, job: Job) -> Findings:
        try:
            self.open(job.backend, job.device)  # outside the case's time-out
            findings: Findings = self.call(
                "runner.execute.worker:run_job", job, timeout=job.case.timeout_seconds
            )
        except WorkerLost as lost:
            return lost.findings
        except UsageError as error:  # the device was there when the run began
            self.stop()
            return Findings("failed", str(error))
        return findings


def describe_exit(code: int | None) -> str:
    if code is not None and code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
