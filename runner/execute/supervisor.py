"""Supervises a worker process, and replaces it after a crash, a time-out or a device error."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from runner import __version__
from runner.errors import UsageError
from runner.execute.environment import child_environment, suite_variables
from runner.execute.logs import new_log
from runner.execute.software import software_at
from runner.harness.software import LoadedLibrary
from runner.model import Device, Findings, Job, Software
from runner.secrets import Redactor
from runner.spec.registry import workload_of
from runner.spec.workload import Workload

# Importing CuPy from a cold network file system can take this long.
_START_SECONDS = 120
_CANCELLATION_SECONDS = 1.0
# A process stuck in a GPU driver may not die at all; the run goes on without waiting for it.
_KILL_SECONDS = 5
# A user's module may take this long to import, however short the time-out of its cases is.
_IMPORT_SECONDS = 60
_TAIL_CHARACTERS = 2000
# A longer log keeps this much of its start and of its end. A call that prints does so at each launch.
_LOG_END_BYTES = 2**19
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:];"
    "from runner.execute.worker import serve; serve(int(sys.argv[1]), int(sys.argv[2]))"
)


class WorkerLost(Exception):
    """The worker died, hung or raised an error, and was stopped. `output` is what it printed."""

    def __init__(self, reason: str, output: str, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.findings, self.output = Findings("timeout" if timed_out else "failed", reason), output


class Worker:
    """A process that starts at the first call, and dies with the thread that made that call."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._variables: Mapping[str, str] = {}  # that a suite adds to the environment
        self._user_code: Software | None = None  # that the process runs
        self._answers: dict[tuple[object, ...], Any] = {}  # those that hold for as long as the process lives

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop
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
        self.signal(signal.SIGKILL)

    def signal(self, number: int) -> None:
        """Sends a signal to the worker and its children, if it is running."""
        if (process := self._process) and process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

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
        output = self._take_output()
        # Any error may be the device's, and an error of the device sticks to its process.
        self.stop()
        if outcome == "hung":
            raise WorkerLost(f"no result within {timeout:g} s", output, timed_out=True)
        allow_for_cancellation(process.returncode)
        raise WorkerLost(value or f"the worker {describe_exit(process.returncode)}", output)

    def _take_output(self) -> str:
        """Returns what the process has printed since this was last called."""
        if not self._process:
            return ""
        file = self._log.fileno()
        size = os.fstat(file).st_size
        if size <= 2 * _LOG_END_BYTES:
            content = os.pread(file, size, 0)
        else:  # whole lines are kept, as half a secret would not be masked
            head = os.pread(file, _LOG_END_BYTES, 0).rpartition(b"\n")[0]
            tail = os.pread(file, _LOG_END_BYTES, size - _LOG_END_BYTES).partition(b"\n")[2]
            content = b"%b\n[%d bytes are left out]\n%b" % (head, size - len(head) - len(tail), tail)
        self._log.truncate(0)
        os.lseek(file, 0, os.SEEK_SET)  # the process shares this position
        return content.decode(errors="replace")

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
        variables, user_code = suite_variables(job.case), _user_code(job)
        if (variables, user_code) != (self._variables, self._user_code):
            # Libraries read their variables when they load, and a user's code may change any global state.
            self.stop()
            self._variables, self._user_code = variables, user_code
        versions = self.open(job.backend, job.device)
        library = self.library(workload_of(job.case), job.backend, job.device)
        return {**versions, **(library.versions if library else {})}

    def software(self, job: Job) -> Software:
        """Returns the library that a job measures, or else the file that implements it."""
        self.prepare(job)
        if self._user_code:
            return self._user_code
        workload = workload_of(job.case)
        if library := self.library(workload, job.backend, job.device):
            return software_at(library.path, next(iter(library.versions.values())))
        module = find_spec(workload.implementation.partition(":")[0])
        return software_at(str(module and module.origin), __version__)

    def run(self, job: Job, folder: Path | None = None, secrets: Sequence[str] = ()) -> Findings:
        """Runs a case. What a user's code prints goes to a log in `folder`, with `secrets` masked."""
        software, user_code = None, workload_of(job.case).user_code
        timeout = job.case.settings.timeout_seconds
        try:
            software = self.software(job)  # outside the case's time-out
            self._take_output()
            if user_code:
                self.call(user_code.load, job.case, timeout=max(timeout, _IMPORT_SECONDS))
            findings: Findings = self.call("runner.execute.worker:run_job", job, timeout=timeout)
            output = self._take_output() if user_code else ""
        except WorkerLost as lost:
            findings, output = lost.findings, lost.output
        except UsageError as error:  # the device was there when the run began
            self.stop()
            findings, output = Findings("failed", str(error)), ""
        output = Redactor(secrets)(output)
        if output and findings.is_failure:
            findings = replace(findings, log_tail=output[-_TAIL_CHARACTERS:])
        if output and user_code and folder:
            log = new_log(folder, job.case, job.device, job.case.id)
            log.write_text(output, "utf-8")
            findings = replace(findings, log=str(log.relative_to(folder)))
        return replace(findings, software=findings.software or software)


def _user_code(job: Job) -> Software | None:
    user_code = workload_of(job.case).user_code
    software: Software | None = resolve_name(user_code.identify)(job.case) if user_code else None
    return software


def allow_for_cancellation(status: int | None) -> None:
    """Waits a moment after a process died of SIGTERM, in case the run is about to get that signal too.

    Slurm and systemd signal each process of a job in turn. A case that they cut short has not failed.
    """
    if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
        time.sleep(_CANCELLATION_SECONDS)


def describe_exit(code: int | None) -> str:
    if code is not None and code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
