"""Builds the payloads of TheRock's results API from runs."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from runner.model import Metric, Params, Result, Run
from runner.plan.ids import format_value
from runner.spec import registry
from runner.therock.variables import DEPLOYMENT
from runner.workloads.blas.calls import FUNCTIONS, Shape, build_call
from runner.workloads.blas.hipblaslt_bench import compute_type, layout
from runner.workloads.fft.params import TRANSFORM_NUMBERS

PATH = "/api/v1/rock-ci-results"
_UNKNOWN = "Unknown"
# rocblas-bench's order of columns, which TheRock's names follow.
_GEMM = "m n k alpha lda beta ldb ldc"
_COLUMNS = {
    "gemm": _GEMM,
    "gemm_ex": _GEMM,
    "gemv": "m n alpha lda incx beta incy",
    "ger": "m n alpha lda incx incy",
    "dot": "n incx incy",
}
_HIPBLASLT_COLUMNS = (
    "m n k alpha lda stride_a beta ldb stride_b ldc stride_c ldd stride_d "
    "precision compute_type activation_type batch_count"
)


class Score(NamedTuple):
    test: str
    name: str
    metric: Metric | None  # None for a case that gave no figure
    unit: str
    scale: float = 1.0  # from our unit to theirs
    batch: int = 0


def _joined(*parts: object) -> str:
    words = (f"{part:g}" if isinstance(part, float) else str(part) for part in parts)
    return "_".join(word for word in words if word)


def _metric(result: Result, name: str) -> Metric | None:
    return next(
        (metric for metric in result.metrics if metric.name == name and metric.better != "none"), None
    )


def _params(result: Result) -> Params:
    """Returns the case's parameters, with the tool's defaults and the suite's settings filled in."""
    return {**registry.named(result.workload).implied, **result.method, **result.params}


def _unusual(params: Params, **usual: object) -> list[str]:
    """Returns a name suffix for each parameter that differs from what TheRock's scripts hold fixed."""
    return [
        f"{key}={format_value(params[key])}" for key in usual if params.get(key) not in (None, usual[key])
    ]


def _rocblas(result: Result) -> Iterator[Score]:
    call = build_call(result.workload, result.params)
    given, function = call.arguments, call.function
    own = [
        key for key, value in given.items() if not isinstance(value, Shape) and not key.startswith("trans")
    ]
    sizes = [given[key] for key in (_COLUMNS[function].split() if function in _COLUMNS else own)]
    types = [call.precision.letter or call.precision.name]
    if function.endswith("_ex"):
        types.append(call.compute.letter or call.compute.name)
    usual: dict[str, Any] = {
        "initialization": "rand_int",
        "cache": "warm",
        "flags": None,
        "output_type": None,
    }
    if function == "gemm_strided_batched_ex":
        usual["ldd"] = given["m"]
    elif function == "gemm_ex":
        function, sizes = "gemm_hpa_hgemm", [*sizes, result.params.get("ldd", given["m"]), "bc1"]
    elif function == "dot":
        sizes.append(0)  # the algorithm
    transposes = given.get("transA", "") + given.get("transB", "")
    name = _joined(function, *types, transposes, *sizes, *_unusual(_params(result), **usual))
    yield Score("rocblas", name, _metric(result, "gflops"), "rocblas-Gflops")


def _hipblaslt(result: Result) -> Iterator[Score]:
    params = _params(result)
    given = {**params, **layout(params), "compute_type": compute_type(params)}
    columns = (given[key] for key in _HIPBLASLT_COLUMNS.split())
    name = _joined("gemm", *params["transpose"], *columns, *_unusual(params, initialization=None, flags=None))
    yield Score("hipblaslt", name, _metric(result, "gflops"), "Gflops", batch=params["batch_count"])


def _rocfft(result: Result) -> Iterator[Score]:
    params = _params(result)
    transform = TRANSFORM_NUMBERS.get(params["transform"])
    case = _joined(
        "rider_length=" + str(params["length"]).replace("x", "_"),
        f"t_{transform}" if transform else "",
        {"f64": "double", "f16": "half"}.get(params["precision"], ""),
        "o" if params.get("out_of_place") else "",
        *("b", params["batch"], "N", params["trials"]),
        *_unusual(params, flags=None),
    )
    yield Score("rocfft", f"{case}_gflops", _metric(result, "gflops"), "GFLOPS", batch=params["batch"])
    yield Score("rocfft", f"{case}_time", _metric(result, "time"), "ms", 1e-3, params["batch"])


def _rccl(result: Result) -> Iterator[Score]:
    params = _params(result)
    program = params["collective"].removesuffix("_perf") + "_perf"
    # TheRock's names leave the size out, as it has only this one.
    sizes = params["min_bytes"], params.get("max_bytes", params["min_bytes"])
    name = _joined(
        *(program, params["datatype"], params["op"], *(() if sizes == (2**30, 2**30) else sizes)),
        *_unusual(params, step_factor=2, gpus="all", threads=1, flags=None),
    )
    yield Score("rccl", name, _metric(result, "average_busbw"), "GB/s")


def _by_id(result: Result) -> Iterator[Score]:
    name = result.id.removeprefix(f"{result.config}/")
    scored = [metric for metric in result.metrics if metric.better != "none"]  # the API needs a direction
    for metric in scored:
        yield Score(result.config, f"{name} {metric.title}", metric, metric.unit)
    if not scored:
        yield Score(result.config, name, None, "")


_NAMERS: dict[str, Callable[[Result], Iterator[Score]]] = {
    **dict.fromkeys(FUNCTIONS, _rocblas),
    "hipblaslt-bench": _hipblaslt,
    **dict.fromkeys(("fft", "rocfft-bench"), _rocfft),
    "rccl-tests": _rccl,
}


def scores_of(result: Result) -> list[Score]:
    """Returns a result's scores. Our tuned kernels have none, as their figures are not the library's."""
    if result.status == "skipped" or result.is_tuned:
        return []
    return list(_NAMERS.get(result.workload, _by_id)(result))


def rocm_version(run: Run) -> str:
    return run.labels.get("rocm_version") or run.environment.get("host", {}).get("rocm") or _UNKNOWN


def _entry(result: Result, score: Score, python: str) -> dict[str, Any]:
    figure = {}
    if metric := score.metric:
        figure = {"score": metric.value * score.scale, "unit": score.unit, "flag": metric.better[0].upper()}
    # The server draws its last-known-good scores from what passed.
    doubted = bool(
        metric and (v := metric.verdict) and (v.outcome == "regressed" or v.unconfirmed or v.too_noisy)
    )
    complete = metric or all(each.better == "none" for each in result.metrics)
    return {
        "test_result": "PASS" if complete and result.status == "passed" and not doubted else "FAIL",
        "test_start_time": result.started,
        "test_execution_time": result.seconds,
        "test_log": result.reason or ("regressed" if doubted else ""),
        "test_metrics": [figure] if figure else [],
        "test_config": {
            "test_name": score.test,
            "sub_test_name": score.name,
            "python_version": python,
            "environment_dependencies": [],
            **figure,
            "batch_size": score.batch,
            "ngpu": result.details.get("ranks") or 1,
        },
    }


def _gigabytes(size_bytes: int | None) -> str:
    return f"{round((size_bytes or 0) / 2**30)} GB"


def _machine(run: Run, device: Params) -> dict[str, Any]:
    host, state = run.environment.get("host", {}), device.get("state", {})
    gpus = [each for each in run.environment["devices"].values() if each.get("vendor") != "cpu"]
    return {
        "os_name": host.get("os") or _UNKNOWN,
        "os_kernel_name": host.get("kernel", _UNKNOWN),
        "hostname": run.machine_name,
        "system_ip": "0.0.0.0",
        "cpu_model_name": host.get("cpu") or _UNKNOWN,
        "cpu_manufacturer_model": host.get("cpu") or _UNKNOWN,
        "cpu_cores": host.get("cpu_cores", 1),
        "cpu_ram_size": _gigabytes(host.get("memory_bytes")),
        "ngpu": len(gpus),
        "no_of_nodes": 1,
        "gpu_name": device.get("name", _UNKNOWN),
        "gpu_marketing_name": device.get("name", _UNKNOWN),
        "gpu_vram_size": _gigabytes(device.get("memory_bytes")),
        "vbios": state.get("vbios", _UNKNOWN),
        "host_driver": device.get("driver") or _UNKNOWN,
        "gpu_firmwares": [],
        **dict.fromkeys(("os_version", "sbios", "xgmi_type", "gpu_partition_mode"), _UNKNOWN),
    }


def payloads(run: Run, environ: Params) -> Iterator[dict[str, Any]]:
    """Yields one payload for each device."""
    python = run.environment.get("host", {}).get("python", _UNKNOWN)
    unknown = ("build_type", "build_lib_type", "package_manager", "package_manager_version")
    build = {"rocm_version": rocm_version(run), "install_type": _UNKNOWN}
    deployment = {
        **{field: environ.get(name) or default for field, (name, default) in DEPLOYMENT.items()},
        "test_deployed_on": run.started,
        "testcase_command": shlex.join(["runner", "run", *run.environment.get("configs", ())]),
        "test_flag": "prod_test",
        "execution_type": "automated",
    }
    for key, device in run.environment["devices"].items():
        own = (result for result in run.results if result.device == key)
        if entries := [_entry(result, score, python) for result in own for score in scores_of(result)]:
            yield {
                "test_environment": "bm",
                "bm_config": _machine(run, device),
                "build_info": build | {f"rocm_{name}": _UNKNOWN for name in unknown},
                "deployment_info": deployment,
                "results": entries,
            }
