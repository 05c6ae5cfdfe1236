"""Synthetic logs and TheRock configs of any length, for growth.py and limits.py."""

import json
from collections.abc import Callable


def _lines(template: str, count: int) -> str:
    return "".join(template.format(n=n) + "\n" for n in range(1, count + 1))


def _google_json(count: int) -> str:
    entry = {"iterations": 9, "real_time": 2.5, "cpu_time": 2.4, "time_unit": "us"}
    return json.dumps({"benchmarks": [{"name": f"BM/{n}", **entry} for n in range(count)]}, indent=2) + "\n"


def _nvbench_json(count: int) -> str:
    time = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "type": "float64", "value": "2e-5"}]}
    states = [
        {"name": "s", "is_skipped": False, "axis_values": [{"name": "n", "value": n}], "summaries": [time]}
        for n in range(count)
    ]
    return json.dumps({"benchmarks": [{"name": "copy", "states": states}]}) + "\n"


def _dcgmi_json(count: int) -> str:
    tests = [{"name": f"t{n}", "results": [{"entity_id": 0, "status": "Pass"}]} for n in range(count)]
    return (
        json.dumps({"DCGM Diagnostic": {"test_categories": [{"category": "Stress", "tests": tests}]}}) + "\n"
    )


def _gpu_burn(count: int) -> str:
    report = "50.0%  proc'd: {n} (51000 Gflop/s)   errors: 0   temps: 61 C"
    return _lines(report, count) + "Tested 1 GPUs:\n\tGPU 0: OK\n"


_CUTLASS = "Problem,Provider,OperationKind,Operation,Disposition,Status,m,Runtime,GFLOPs\n"
_PERFTEST = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
_NVBENCH = "# Benchmark Results\n## copy\n### [0] GPU\n| n | Samples | GPU Time |\n"
_NCCL = (
    "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
    "#  (B)  (elements)  (us)  (GB/s)  (GB/s)  (us)  (GB/s)  (GB/s)\n"
)
# By tool and layout: a log with this many rows.
LOGS: dict[tuple[str, str], Callable[[int], str]] = {
    ("google-benchmark", "console"): lambda count: _lines("BM/{n}   2.5 us   2.4 us   900", count),
    ("google-benchmark", "JSON"): _google_json,
    ("nvbench", "Markdown"): lambda count: _NVBENCH + _lines("| {n} | 90x | 2.5 us |", count),
    ("nvbench", "JSON"): _nvbench_json,
    ("cutlass_profiler", "problems"): lambda count: (
        _CUTLASS + _lines("{n},CUTLASS,gemm,k,passed,success,{n},0.5,900", count)
    ),
    ("cutlass_profiler", "kernels"): lambda count: (
        _CUTLASS + _lines("1,CUTLASS,gemm,k{n},passed,success,64,0.5,900", count)
    ),
    ("dcgmi-diag", "JSON"): _dcgmi_json,
    ("gpu-burn", "reports"): _gpu_burn,
    ("rvs", "actions"): lambda count: _lines(
        "[RESULT] [ 1.5] [a{n}] [GPU:: 7] GFLOPS 900 Target GFLOPS: 800 met: TRUE", count
    ),
    ("ib_write_bw", "sizes"): lambda count: _PERFTEST + _lines(" {n}  5000  92.5  92.4  0.17", count),
    ("rocblas-bench", "runs"): lambda count: _lines("M,N,rocblas-Gflops,us\n{n},8, 12.5, 3", count),
    ("nccl-tests", "sizes"): lambda count: (
        _NCCL
        + _lines("  {n}  2  float  sum  -1  9.5  1.25  2.5  0  9.5  1.25  2.5  0", count)
        + "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 2.5\n"
    ),
}
# By format: a log with this many different calls.
CALL_LOGS: dict[str, Callable[[int], str]] = {
    "rocBLAS": lambda count: _lines("./rocblas-bench -f gemm -r f32_r -m {n} -n 96 -k 64", count),
    "hipBLASLt": lambda count: _lines(
        "hipblaslt-bench --api_method c -m {n} -n 96 -k 64 --a_type f16_r --b_type f16_r "
        "--c_type f16_r --d_type f16_r --compute_type f32_r",
        count,
    ),
    "problem file": lambda count: _lines(
        "- {{function: gemm, precision: *single_precision, M: {n}, N: 96, K: 64}}", count
    ),
}


def _rocblas(count: int) -> dict:
    extra = {precision: {"transposeA": "T", "alpha": "2"} for precision in "sdh"}
    sizes = list(range(1, count // 6 + 2))
    section = {"sizes": sizes, "precision": list("sdh"), "transpose": ["N", "T"]}
    return {
        "benchmark_config": {"benchmarks": [{"name": "gemm", "function": "gemm", "extra_args": extra}]},
        "gemm": section | {"gpu_overrides": {"gfx942": {"sizes": sizes[::2]}}},
    }


# By file name: a config with about this many cases.
THEROCK_CONFIGS: dict[str, Callable[[int], dict]] = {
    "rocblas.json": _rocblas,
    "hipblaslt.json": lambda count: {"input_shapes": [f"{n + 1} 96 64 1" for n in range(count)]},
    "rocfft.json": lambda count: {"generic": [f"{n + 2} 16 -o -b 3" for n in range(count)]},
}
