"""A BLAS benchmark's case in the terms of rocblas-bench."""

from dataclasses import replace
from typing import Any

from runner.errors import CaseSkipped
from runner.model import Case
from runner.spec.precisions import Precision
from runner.workloads.blas.spec import Call, Shape, call_of

_RENAMED = {"transA": "transposeA", "transB": "transposeB"}
_PASSED_ON = ("iterations", "cold_iterations", "initialization", "flags")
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
    """What the _ex functions take besides. They write to D, which is shaped as C is."""
    c = call.operands["C"]
    params = {"ldd": case.params.get("ldd", c.ld), "compute_type": _spelt(call.compute)}
    if call.result.rocblas != call.precision.rocblas:
        params |= dict.fromkeys(("c_type", "d_type"), _spelt(call.result))
    if "stride_c" in call.arguments:
        params["stride_d"] = c.stride if params["ldd"] == c.ld else params["ldd"] * c.columns
    return params


def as_rocblas_bench(case: Case) -> Case:
    """Raises CaseSkipped for what rocblas-bench cannot measure."""
    call = call_of(case)
    if case.params.get("impl", "vendor") != "vendor":
        raise CaseSkipped(f"impl: {case.params['impl']} needs the cupy or opencl back end")
    if call.precision.name == "f8":
        raise CaseSkipped("rocBLAS has no f8 GEMM; use the hipblaslt-bench tool")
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
    if case.option("cache") == "cold":
        if function not in _CAN_FLUSH:
            raise CaseSkipped(f"rocblas-bench keeps the cache cold only for {', '.join(_CAN_FLUSH)}")
        params["flush_memory_size"] = _FLUSH_BYTES
    params |= {key: case.params[key] for key in _PASSED_ON if key in case.params}
    return replace(case, workload="rocblas-bench", params=params)
