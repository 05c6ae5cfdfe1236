"""Copies to and from memory that host and device share: CUDA's managed memory, or OpenCL's SVM."""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from runner.devices.backends.base import KernelBackend
from runner.devices.numa import near
from runner.errors import CaseSkipped
from runner.harness.bandwidth import findings, over_link
from runner.harness.bench import Bench
from runner.harness.pattern import Patterns
from runner.harness.queues import HostClock
from runner.harness.timing import Timing
from runner.model import Case, Findings, Metric
from runner.model.facts import extended
from runner.workloads.transfer.spec import SharedMemoryParams

# Advice can keep pages where they are; without any, every copy pays for moving them.
_METHOD = {"advice": "none", "pages_start_on": "device"}


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(SharedMemoryParams)
    size = params.size_bytes
    with near(bench.backend.device):
        if not params.sub_devices:
            timing = _time(case, bench, bench.kernels, size)
            # A device that writes through to the host leaves the host's own copy no link to cross.
            by_gpu = params.test.startswith("gpu")
            found = (
                over_link(bench, timing, size)
                if by_gpu
                else findings(timing, timing.rate("bandwidth", size, "GB/s"), timing.duration())
            )
        elif parts := bench.kernels.partitions():
            timings = [_time(case, bench, part, size) for part in parts]
            each = [t.rate("bandwidth", size, "GB/s", sub_device=str(i)) for i, t in enumerate(timings)]
            mean = Metric("bandwidth", fmean(metric.value for metric in each), "GB/s", "higher")
            found = findings(timings[0], mean, *each)
        else:
            raise CaseSkipped("this device has no sub-devices")
    return replace(found, method=extended(found.method, _METHOD))


def _time(case: Case, bench: Bench, backend: KernelBackend, size: int) -> Timing:
    test = case.params_as(SharedMemoryParams).test
    by_gpu, inward = test.startswith("gpu"), "_to_" in test
    patterns = Patterns(backend)
    shared, host = (
        backend.allocate_host(size, "shared"),
        backend.allocate_host(size, "pinned" if by_gpu else "pageable"),
    )
    target, source = (shared, host) if inward else (host, shared)
    patterns.fill(host, 1 if inward else 0)

    def touch_on_device() -> None:
        patterns.fill(shared, 0 if inward else 1)

    def system_copy() -> None:
        with backend.mapped(target) as to, backend.mapped(source) as of:
            np.copyto(to, of)

    touch_on_device()
    launch = backend.copy(target, source) if by_gpu else system_copy
    check = partial(patterns.check, target, 1, "the copy")
    timing = bench.time(case, [launch], HostClock(backend, prepare=touch_on_device), "memory", check=check)
    check()
    return timing
