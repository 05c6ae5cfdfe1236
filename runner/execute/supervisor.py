"""Keeps a worker process, and replaces it whenever it can no longer be trusted."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing.connection import Connection, Pipe
from typing import Any

from runner import __version__
from runner.errors import UsageError
from runner.execute.environment import child_environment, suite_variables
from runner.execute.software import software_at
from runner.harness.software import LoadedLibrary
from runner.model import Device, Findings, Job, Software
from runner.spec.registry import workload_of
from runner.spec.workload import Workload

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
    """A process that starts at the first call, and dies with the thread that made that call."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._variables: Mapping[str, str] = {}  # that a suite adds to the environment
        self._answers: dict[tuple[object, ...], Any] = {}  # those that hold for as long as the process lives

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
                env={**child_environment(), **self._variables},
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
        self._process, self._answers = None, {}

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

    def _call_once(self, function: str, *arguments: object) -> Any:
        if (key := (function, *arguments)) not in self._answers:
            self._answers[key] = self.call(f"runner.execute.worker:{function}", *arguments)
        return self._answers[key]

    def open(self, backend: str, device: Device) -> dict[str, str]:
        """Readies a back end, and returns the versions of its runtime and driver."""
        return dict(self._call_once("open_backend", backend, device))

    def library(self, workload: Workload, backend: str, device: Device) -> LoadedLibrary | None:
        """Loads the library that a workload measures, if it has one."""
        found: LoadedLibrary | None = (
            self._call_once("load_library", workload.library, backend, device) if workload.library else None
        )
        return found

    def prepare(self, job: Job) -> dict[str, str]:
        """Readies a process with the job's variables, back end and library, and returns their versions."""
        if (variables := suite_variables(job.case)) != self._variables:
            # Libraries read their variables when they load, so only a new process takes other values.
            history = self._process and self.call("runner.execute.worker:sensor_history", job.device)
            self.stop()
            self._variables = variables
            if history:
                self.call("runner.execute.worker:restore_sensor_history", job.device, history)
        versions = self.open(job.backend, job.device)
        library = self.library(workload_of(job.case), job.backend, job.device)
        return {**versions, **(library.versions if library else {})}

    def software(self, job: Job) -> Software:
        """Returns the library that a job measures, or else the file of ours that implements it."""
        self.prepare(job)
        workload = workload_of(job.case)
        if library := self.library(workload, job.backend, job.device):
            return software_at(library.path, next(iter(library.versions.values())))
        module = find_spec(workload.implementation.partition(":")[0])
        return software_at(str(module and module.origin), __version__)

    def run(self, job: Job) -> Findings:
        software = None
        try:
            software = self.software(job)  # outside the case's time-out
            findings: Findings = self.call(
                "runner.execute.worker:run_job", job, timeout=job.case.settings.timeout_seconds
            )
        except WorkerLost as lost:
            findings = lost.findings
        except UsageError as error:  # the device was there when the run began
            self.stop()
            findings = Findings("failed", str(error))
        return replace(findings, software=findings.software or software)


def describe_exit(code: int | None) -> str:
    if code is not None and code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
