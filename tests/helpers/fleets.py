"""Synthetic fleets: journals in the shape and size of a real GEMM run's, with made-up figures."""

import json
from pathlib import Path

import numpy as np

MODELS = {
    "h100": ("NVIDIA H100 80GB HBM3", ["nvidia", "hopper", "sm_90", "h100"]),
    "a100": ("NVIDIA A100-SXM4-80GB", ["nvidia", "ampere", "sm_80", "a100"]),
}
NOISE, CHIP_SPREAD = 0.005, 0.015


def gpu(node, index, model="h100", driver="580.65.06", **state):
    name, families = MODELS[model]
    return {
        "id": f"GPU-{node}-{index}",
        "index": index,
        "vendor": "nvidia",
        "name": name,
        "families": families,
        "bus_id": f"0000:{index + 1:02x}:00.0",
        "driver": driver,
        "libraries": {"cuBLAS": "13.1.0"},
        "state": {"pcie_width": 16, "power_limit_w": 700.0} | state,
    }


def result(device, case, gflops, margin=0.001, **changes):
    params = {"precision": "f32", "size": 1024 + case, "transpose": "NT"}
    metrics = [("gflops", gflops, "GFLOP/s", "higher"), ("time", 1e7 / gflops, "us", "lower")]
    return {
        "id": f"blas/gemm/precision=f32,size={1024 + case},transpose=NT",
        "config": "blas",
        "suite": "gemm",
        "workload": "gemm",
        "params": params,
        "backend": "cupy",
        "device": device["id"],
        "started": "2026-01-01T00:00:00.000+00:00",
        "seconds": 0.4583,
        "status": "passed",
        "reason": None,
        "metrics": [
            {"name": name, "value": value, "unit": unit, "better": better, "labels": {}}
            | {"interval": [value * (1 - margin), value * (1 + margin)]}
            for name, value, unit, better in metrics
        ],
        "method": {"timing": "adaptive", "initialization": "rand_int", "cache": "warm"},
        "details": {
            "measurement": {
                "stop": "converged",
                "samples": 32,
                "launches": 416,
                "warmup_seconds": 0.0043,
                "timed_seconds": 0.1371,
            },
            "telemetry": {
                "clock_mhz": 1980.0,
                "memory_clock_mhz": 2619.0,
                "power_w": 639.2,
                "temperature_c": 40.0,
                "throttle_reasons": ["power cap"],
            },
            "verification": {"method": "random projection", "share_of_tolerance": 0.0},
            "seed": 0,
            "fits_in_cache": False,
        },
    } | changes


def header(node, devices, planned, day=1, config="blas", configs=None, **request):
    return {
        "id": f"202601{day:02}-000000-{node}-{config}-{devices[0]['index']}",
        "started": f"2026-01-{day:02}T00:00:00.000+00:00",
        "host": node,
        "environment": {
            "configs": configs or [config],
            "devices": {device["id"]: device for device in devices},
        },
        "planned": planned,
        "request": request,
    }


def write_run(top, node, devices, results, finished=True, planned=None, **more):
    run = header(node, devices, planned or len(results), **more)
    records = [
        {"type": "run", "format_version": 1, "run": run},
        *({"type": "result", "result": each} for each in results),
        *([{"type": "end", "time": run["started"], "state": {}}] if finished else []),
    ]
    folder = Path(top, node, run["id"])
    folder.mkdir(parents=True)
    (folder / "journal.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def write_node(top, node, speeds, devices=None, **more):
    """`speeds` has a row for each GPU and a column for each case; 1 is a usual speed."""
    devices = devices or [gpu(node, index) for index in range(len(speeds))]
    results = [
        result(device, case, 50_000.0 * (1 + case / 100) * speed)
        for device, row in zip(devices, np.asarray(speeds, float).tolist(), strict=True)
        for case, speed in enumerate(row)
    ]
    return write_run(top, node, devices, results, **more)


def speeds(seed, nodes, gpus, cases, stragglers=0, by_case=False):
    """Gives speeds by node, GPU and case, and the (node, GPU) of each straggler, which is 12% slow.

    A chip is equally good in all cases, and a straggler slow in all. `by_case` is the harder fleet: a chip's
    luck is drawn anew for each case, and a straggler is slow in just one.
    """
    random = np.random.default_rng(seed)
    chips = random.normal(1, CHIP_SPREAD, (nodes, gpus, cases if by_case else 1))
    values = chips * random.normal(1, NOISE, (nodes, gpus, cases))
    planted = [divmod(int(place), gpus) for place in random.choice(nodes * gpus, stragglers, replace=False)]
    for node, index in planted:
        values[node, index, random.integers(cases) if by_case else slice(None)] *= 0.88
    return values, set(planted)


def write_fleet(top, values):
    for number, node in enumerate(values):
        write_node(top, f"n{number:04}", node)
