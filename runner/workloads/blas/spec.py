"""Declares a built-in benchmark for each BLAS routine, the burn, and the vendors' bench programs."""

from runner.spec.workload import NATIVE, Workload
from runner.workloads.blas import hipblaslt_bench, rocblas_bench
from runner.workloads.blas.burn.params import BurnParams, BurnSettings, check_burn
from runner.workloads.blas.calls import FUNCTIONS, call_of
from runner.workloads.blas.native import ThroughRocblasBench
from runner.workloads.blas.params import BlasSettings

_EVERYWHERE = "size precision impl calls flags iterations cold_iterations initialization cache"
_LIBRARY = "runner.workloads.blas.libraries:loaded_library"
_BURN = Workload(
    "burn",
    "benchmark",
    BurnParams,
    BurnSettings,
    backends=("cupy", "cpu", "opencl"),
    check=check_burn,
    implementation="runner.workloads.blas.burn.run:run",
    library=_LIBRARY,
)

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
        library=_LIBRARY,
        analysis="runner.workloads.blas.headroom:Headroom",
    )
    for name, function in FUNCTIONS.items()
] + [_BURN, rocblas_bench.WORKLOAD, hipblaslt_bench.WORKLOAD]
