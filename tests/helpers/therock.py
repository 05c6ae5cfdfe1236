"""Synthetic files in TheRock's formats, with sizes of our own. They stand in for the captured files."""

import json
from pathlib import Path

from support import capture


def _entry(name, dimensions, **more):
    return {"name": name, "function": name, "log_file": f"{name}.log", "dimensions": dimensions} | more


def _matrices(**more):
    large = {"m": [900, 30001], "n": [800, 600], "lda": [900, 30008]}
    small = {"m": [90, 301], "n": [80, 60], "lda": [90, 304]}
    return small | {"precision": ["s", "d"], "gpu_overrides": {"gfx110X": large}} | more


CONFIGS = {
    "rocblas": {
        "benchmark_config": {
            "iterations": 1000,
            "cold_iterations": 7,
            "benchmarks": [
                _entry("gemm", "sizes", extra_args={"h": {"alpha": "3"}}),
                _entry("gemv", "separate"),
                _entry("ger", "separate"),
                _entry("dot", "simple"),
                _entry("mixed", "sizes", function="gemm_ex", has_compute_type=True),
            ],
        },
        "gemm": {"sizes": [96], "transpose": ["T", "N"], "precision": ["s", "d", "h"], "alpha": 1, "beta": 0},
        "gemv": _matrices(transpose=["T"]),
        "ger": _matrices(),
        "dot": {"n": [1000], "precision": ["s", "d"], "gpu_overrides": {"gfx94X-dcgpu": {"n": [70, 7000]}}},
        "mixed": {"sizes": [48], "transpose": ["T"], "precision": "h", "compute_type": "s"},
    },
    "hipblaslt": {"input_shapes": ["96 24 56 4"], "ntinput_shapes": ["64 48 8 2", "64 8 48 2"]},
    "rocfft": {
        "generic": ["512", "20 30 40 -t 3 -o", "90 -b 256"],
        "gfx94X-dcgpu": ["48 12 --double -o"],
        "gfx1151": [],
    },
    "rccl": {
        "benchmarks": ["reduce_perf", "gather_perf"],
        "data_types": ["half"],
        "operations": ["max"],
        "min_size": "2M",
        "max_size": "8M",
        "step_factor": "4",
        "warmup_iters": "3",
        "test_iters": "30",
    },
}


def config(name, source="synthetic"):
    """Returns the path of a config: ours, which is written now, or the `captured` one."""
    if source == "captured":
        return capture(f"therock/{name}.json")
    path = Path("therock", f"{name}.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(CONFIGS[name], indent=2))
    return path


def _record(optional=None, **required):
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def _list_of(item):
    return {"type": "array", "items": item}


_TEXT, _NUMBER, _MAPPING = ({"type": name} for name in ("string", "number", "object"))
_FILLED = _TEXT | {"minLength": 1}
_SCORE = _record(
    {"metric_name": _TEXT, "primary": {"type": "boolean"}}, score=_NUMBER, unit=_TEXT, flag=_TEXT
)
_RESULT = _record(
    test_result=_TEXT | {"enum": ["PASS", "FAIL"]},
    test_start_time=_TEXT,
    test_execution_time=_NUMBER,
    test_log=_TEXT,
    test_metrics=_list_of(_SCORE),
    test_config=_record(
        test_name=_TEXT, sub_test_name=_TEXT, python_version=_TEXT, environment_dependencies=_list_of(_TEXT)
    ),
)
# What the results API requires of an upload. A test compares it with the captured schema.
PAYLOAD_SCHEMA = _record(
    {"build_info": _MAPPING, "deployment_info": _MAPPING},
    test_environment=_TEXT,
    bm_config=_record(os_name=_FILLED, cpu_model_name=_FILLED, cpu_cores={"type": "integer", "minimum": 1}),
    results=_list_of(_RESULT),
)
