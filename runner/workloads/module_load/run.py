"""Times loading a module, finding its kernels and launching one. Each load has a new process."""

import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from statistics import median
from typing import Any

from runner.devices.backends.base import KernelBackend
from runner.errors import CaseFailed, CaseSkipped
from runner.harness.bench import Bench
from runner.model import Case, Findings, Metric
from runner.model.facts import DetailFacts, MethodFacts
from runner.workloads.module_load.spec import ModuleLoadParams, file_of, kernel_names

# The caches of compiled code: NVIDIA's, PoCL's, PyOpenCL's, Intel's and AMD's.
_NO_CACHES = {
    "CUDA_CACHE_DISABLE": "1",
    "POCL_KERNEL_CACHE": "0",
    "PYOPENCL_NO_CACHE": "1",
    "NEO_CACHE_PERSISTENT": "0",
    "AMD_COMGR_CACHE": "0",
}


class _Method(MethodFacts):
    loading: str


class _Details(DetailFacts):
    kernels: int
    module_bytes: int
    samples_us: dict[str, list[float]]


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(ModuleLoadParams)
    backend, loading = bench.kernels, params.loading
    if loading == "eager" and backend.loader().mode() is None:
        raise CaseSkipped("only CUDA has a choice of lazy or eager loading")
    generated = not params.code_object
    with tempfile.TemporaryDirectory() as scratch:
        if generated:
            names = [f"kernel_{index}" for index in range(params.kernels)]
            path = Path(scratch, "module")
            path.write_bytes(_generate(backend, len(names)))
        else:
            names, path = kernel_names(case), file_of(case, "code_object")
        place = {"backend": backend.name, "device": asdict(backend.device)}
        request = {**place, "path": str(path), "names": names, "generated": generated}
        loads = [_load_once(request, loading) for _ in range(params.loads)]
        size_bytes = path.stat().st_size

    mode = loads[0]["mode"]
    if mode not in (None, loading):
        raise CaseSkipped(f"the driver would not use {loading} loading")
    samples = {name: sorted(load["us"][name] for load in loads) for name in loads[0]["us"]}
    return Findings(
        metrics=tuple(Metric(k, median(v), "us", "lower", interval=_interval(v)) for k, v in samples.items()),
        method=_Method(loading=mode or "the driver's own"),
        details=_Details(kernels=len(names), module_bytes=size_bytes, samples_us=samples),
    )


@lru_cache(maxsize=1)
def _generate(backend: KernelBackend, kernels: int) -> bytes:
    return backend.loader().build(backend.render("module.j2", kernels=kernels))


def _load_once(request: dict[str, Any], loading: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        own = {
            "CUDA_MODULE_LOADING": loading.upper(),
            "POCL_CACHE_DIR": cache,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.once"],
            input=json.dumps(request),
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, **_NO_CACHES, **own},
        )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        if "DevicesUnavailable" in last_line:
            raise CaseSkipped("loads need a second process, which the GPU's exclusive mode forbids")
        raise CaseFailed(last_line or f"the loading process ended with status {done.returncode}")
    answer: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return answer


def _interval(ordered: list[float]) -> tuple[float, float] | None:
    """Returns the narrowest pair of samples that bounds the median with 95% confidence. It takes six."""
    count, outside, interval = len(ordered), 0.0, None
    for rank in range(count // 2):
        outside += 2 * math.comb(count, rank) / 2**count
        if outside > 0.05:
            break
        interval = ordered[rank], ordered[-1 - rank]
    return interval
