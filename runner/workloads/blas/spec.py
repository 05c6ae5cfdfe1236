"""Declares a built-in benchmark for each BLAS routine, and the vendors' bench programs."""

from runner.spec.workload import NATIVE, Workload
from runner.workloads.blas import hipblaslt_bench, rocblas_bench
from runner.workloads.blas.calls import FUNCTIONS, call_of
from runner.workloads.blas.native import ThroughRocblasBench
from runner.workloads.blas.params import BlasSettings

_EVERYWHERE = "size precision impl calls flags iterations cold_iterations initialization cache"

WORKLOADS = [
    Workload(
        name,
        "benchmark",
        function.params_type,
        BlasSettings,
        backends=(NATIVE, "cupy", "cpu", "opencl"),
        param_names=tuple(f"{_EVERYWHERE} {function.param_names}".split()),
        check=call_of,
        tool=ThroughRocblasBench(),
        implementation="runner.workloads.blas.run:run",
        library="runner.workloads.blas.libraries:loaded_library",
        analysis="runner.workloads.blas.headroom:Headroom",
    )
    for name, function in FUNCTIONS.items()
] + [rocblas_bench.WORKLOAD, hipblaslt_bench.WORKLOAD]
