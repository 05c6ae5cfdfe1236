"""Runs one case of a `python:` suite in a worker."""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from runner.devices.backends.base import Backend
from runner.execute.worker import DeviceLost
from runner.harness.bench import Bench
from runner.model import Case, Findings
from runner.workloads.python.failures import outcome_of
from runner.workloads.python.libraries import Streams, opencl_queue, release_memory
from runner.workloads.python.loading import function_of
from runner.workloads.python.measure import measure
from runner.workloads.python.settings import cache_of
from runner.workloads.python.target import CACHE, DEVICE

_TORCH_DEVICES = {"nvidia": "cuda", "amd": "cuda", "intel": "xpu"}


@dataclass(frozen=True)
class CaseDevice:
    """What a user's function gets as `device`."""

    name: str
    vendor: str
    families: tuple[str, ...]
    backend: str
    torch: str  # PyTorch's name for it, such as "cuda:0"
    queue: Any  # a `pyopencl.CommandQueue` under the opencl back end, and otherwise None


def run(case: Case, bench: Bench) -> Findings:
    try:
        function = function_of(case)
        _select_gpu(bench.backend)
        findings = measure(case, bench, partial(function, **_arguments(function, case, bench.backend)))
    except (Exception, SystemExit) as error:
        findings = outcome_of(error)
    if findings.log_tail:
        print(findings.log_tail, end="", file=sys.stderr)
    try:
        Streams(bench.backend).synchronize()
        release_memory()
    except Exception as error:  # an error of the device sticks to its process
        causes = [findings.reason if findings.is_failure else None, outcome_of(error).reason]
        raise DeviceLost(
            f"the GPU's context was lost: {'; '.join(dict.fromkeys(filter(None, causes)))}"
        ) from None
    return replace(findings, log_tail=None)  # the supervisor takes it from the log


def _select_gpu(backend: Backend) -> None:
    """Makes "cuda" mean the case's GPU under OpenCL too. The cupy back end has already done so."""
    if backend.name == "opencl" and backend.device.vendor in ("nvidia", "amd"):
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        if (gpus := sys.modules.get("torch.cuda")) and gpus.is_available():
            gpus.set_device(backend.device.index)


def _arguments(function: Callable[..., Any], case: Case, backend: Backend) -> dict[str, Any]:
    device = backend.device
    kind = _TORCH_DEVICES.get(device.vendor)
    queue = opencl_queue(backend)
    torch = f"{kind}:{device.index}" if kind else "cpu"
    on_request = {
        DEVICE: CaseDevice(device.name, device.vendor, device.families, backend.name, torch, queue),
        CACHE: cache_of(case),
    }
    named = inspect.signature(function).parameters
    given = {name: value for name, value in case.params.items() if name != CACHE}
    return {name: value for name, value in on_request.items() if name in named} | given
