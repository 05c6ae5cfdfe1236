"""The process that touches the GPU. It calls functions for its supervisor, one at a time."""

import ctypes
import faulthandler
import os
import signal
import traceback
from functools import cache
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from runner.devices import backends
from runner.devices.sensors import sensors_of
from runner.errors import CaseFailed, CaseSkipped, UsageError
from runner.harness.software import LoadedLibrary
from runner.model import Device, Findings, Job
from runner.spec import registry

if TYPE_CHECKING:
    from runner.harness.bench import Bench

_PR_SET_PDEATHSIG = 1


class DeviceLost(Exception):
    """A case left the device unusable in this process. The message is the case's reason."""


def serve(descriptor: int, parent: int) -> None:
    """Answers the supervisor's calls until it closes the connection."""
    # A supervisor that is killed outright releases the device's lock, so its worker must not go on.
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = ctypes.c_int, ctypes.c_ulong
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(("returned", resolve_name(function)(*arguments)))
        except UsageError as error:
            connection.send(("refused", error.problems))
        except DeviceLost as error:
            connection.send(("raised", str(error)))
        except Exception as error:
            traceback.print_exc()
            connection.send(("raised", f"{type(error).__name__}: {error}"))


@cache
def _bench(backend: str, device: Device) -> "Bench":
    from runner.harness.bench import Bench

    return Bench(backends.open_backend(backend, device), sensors_of(device))


def open_backend(backend: str, device: Device) -> dict[str, str]:
    return _bench(backend, device).backend.versions()


def load_library(function: str, backend: str, device: Device) -> LoadedLibrary | None:
    """Calls a workload's `library`."""
    library: LoadedLibrary | None = resolve_name(function)(_bench(backend, device).backend)
    return library


def run_job(job: Job) -> Findings:
    implementation = resolve_name(registry.workload_of(job.case).implementation)
    bench = _bench(job.backend, job.device)
    bench.node_devices = job.node_devices
    with bench.one_case():
        try:
            findings: Findings = implementation(job.case, bench)
        except CaseSkipped as reason:
            return Findings("skipped", str(reason))
        except CaseFailed as reason:
            return Findings("failed", str(reason))
    return findings
