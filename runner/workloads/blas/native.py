"""Runs the built-in BLAS benchmarks through rocblas-bench."""

from typing import Any

from runner.families import Chain
from runner.model import Case, Params
from runner.spec.precisions import Precision
from runner.workloads.blas.calls import Call, Shape, call_of
from runner.workloads.blas.params import BlasParams
from runner.workloads.blas.rocblas_bench import RocblasBench, protocol_of

_RENAMED = {"transA": "transposeA", "transB": "transposeB"}
# Its other functions ignore --flush_memory_size.
_CAN_FLUSH = ("axpy", "scal", "gemm_ex", "gemm_strided_batched_ex")
_FLUSH_BYTES = 3 * 256 * 2**20  # three times an MI300's last cache


def _spelt(precision: Precision) -> str:
    return "s" if precision.name == "tf32" else precision.letter or precision.rocblas


def _function(call: Call) -> str:
    if call.is_gemm and not call.is_uniform and call.precision.name != "tf32":
        return call.function.removesuffix("_ex") + "_ex"
    return "geru" if call.function == "ger" and call.precision.is_complex else call.function


def _mixed_types(call: Call, case: Case) -> dict[str, Any]:
    """Returns the further flags of the _ex functions. They write to D, which is shaped as C is."""
    c = call.operands["C"]
    params = {"ldd": case.params.get("ldd", c.ld), "compute_type": _spelt(call.compute)}
    if call.result.rocblas != call.precision.rocblas:
        params |= dict.fromkeys(("c_type", "d_type"), _spelt(call.result))
    if "stride_c" in call.arguments:
        params["stride_d"] = c.stride if params["ldd"] == c.ld else params["ldd"] * c.columns
    return params


def _is_cold(case: Case) -> bool:
    return case.params_as(BlasParams).cache == "cold"


class ThroughRocblasBench(RocblasBench):
    def refusal(self, case: Case, families: Chain) -> str | None:
        call = call_of(case)
        if case.params.get("impl") == "tuned":
            return "impl: tuned needs the cupy or opencl back end"
        if call.precision.name == "f8":
            return "rocBLAS has no f8 GEMM; use the hipblaslt-bench tool"
        if _is_cold(case) and _function(call) not in _CAN_FLUSH:
            return f"rocblas-bench keeps the cache cold only for {', '.join(_CAN_FLUSH)}"
        return super().refusal(case, families)

    def values(self, case: Case) -> Params:
        flags = {"flags": case.params["flags"]} if "flags" in case.params else {}
        return {**_problem(case), **protocol_of(case), **flags}


def _problem(case: Case) -> Params:
    """Returns the flags that describe the case's call."""
    call = call_of(case)
    function = _function(call)
    params: dict[str, Any] = {"function": function, "precision": _spelt(call.precision)}
    params |= {
        _RENAMED.get(k, k): value for k, value in call.arguments.items() if not isinstance(value, Shape)
    }
    if function.endswith("_ex"):
        params |= _mixed_types(call, case)
    if call.precision.name == "tf32":
        params["math_mode"] = 1
    if any(shape.batches > 1 and shape.stride < shape.ld * shape.columns for shape in call.operands.values()):
        params["any_stride"] = True  # or it would widen the strides
    if _is_cold(case):
        params["flush_memory_size"] = _FLUSH_BYTES
    return params
