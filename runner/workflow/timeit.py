"""Measures one `Work` in the calling process."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from runner.devices import backends
from runner.devices.sensors import sensors_of
from runner.errors import UsageError
from runner.harness.bench import Bench
from runner.model import Case, Device, Job, Result, timestamp
from runner.workflow.machine import Machine
from runner.workflow.placement import choose_backend
from runner.workloads.python.failures import outcome_of
from runner.workloads.python.measure import measure
from runner.workloads.python.settings import PythonSettings

_MACHINE = Machine()  # it lists the devices once


def time_here(work: object, asked_backend: str, asked_device: str | None, min_time: float) -> Result:
    """Returns the result, which is a failure if the call raises or its output is wrong."""
    if not 0 <= min_time < math.inf:
        raise UsageError(f"min_time must be a number of seconds, and is {min_time}")
    if asked_backend != "cpu" and _MACHINE.survey.trouble:
        raise UsageError(f"{_MACHINE.survey.trouble}. To measure the CPU instead, pass backend='cpu'")
    device = _MACHINE.choose(asked_device, on_cpu=asked_backend == "cpu")[0]
    backend = choose_backend("python", asked_backend, device)
    case = Case("timeit", "timeit", "timeit", "python", {}, PythonSettings(min_time=min_time))
    started, clock = timestamp(), time.monotonic()
    with _keeping_cupy_state(backend):
        bench = _bench(backend, device)
        try:
            findings = measure(case, bench, lambda: work)
        except Exception as error:
            findings = outcome_of(error)
    return Job(case, backend, device).result(findings, started, time.monotonic() - clock)


@cache
def _bench(backend: str, device: Device) -> Bench:
    return Bench(backends.open_backend(backend, device), sensors_of(device))


@contextmanager
def _keeping_cupy_state(backend: str) -> Iterator[None]:
    """Gives the caller its current CuPy stream back, which the back end replaces."""
    if backend != "cupy" or not find_spec("cupy"):  # opening the back end says what to install
        yield
        return
    from cupy import cuda

    stream = cuda.get_current_stream()
    try:
        yield
    finally:
        stream.use()
