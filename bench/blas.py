"""Tuned beside vendor, and vendor beside PyTorch, on one H100 or H200: `python bench/blas.py`.

PyTorch must be installed for the `torch` part. Its operands are the very bytes that runner times.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from common import Targets, run_json

from runner.workloads.blas.tuned.race import LIBRARY

BOTH = ["vendor", "tuned"]
# Sizes that no constant in the tuned code was chosen on.
UNSEEN = {
    "ger": {"benchmark": "ger", "matrix": {"precision": ["s", "d"], "size": [12347, 23456, 30001]}},
    "gemm": {"benchmark": "gemm", "matrix": {"precision": "h", "size": [4481, 7001], "transpose": "TN"}},
}
TORCH_TYPES = {"bf16": "bfloat16", "f16": "float16", "f8": "float8_e4m3fn"}
TORCH_SHAPES = {"bf16": (6144, 4096, 4096), "f16": (8192, 8192, 8192), "f8": (10240, 4096, 8192)}
HOLD_SECONDS = 2  # as in configs/gemm-ml.yaml; both sides time the later half


def run_suites(suites: dict, *flags: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "blas.json")).write_text(json.dumps({"suites": suites}))
        return run_json(path, *flags)[1]["results"]


def rate(result: dict, name: str = "gflops") -> float:
    return next(metric["value"] for metric in result["metrics"] if metric["name"] == name)


def copy_rate() -> float:
    """GB/s read plus written by the driver's copy of 2 GiB."""
    import cupy
    from cupyx.profiler import benchmark

    source, target = cupy.ones((2, 2**29), "f4")
    seconds = benchmark(lambda: target.data.copy_from_device_async(source.data, 2**31), n_repeat=30).gpu_times
    return 2 * 2**31 / float(sorted(seconds.ravel())[15]) / 1e9


def tuned(targets: Targets, flags: list[str]) -> None:
    both = [f"--set=suites.*.matrix.impl={BOTH}", *flags]
    wall, document = run_json("rocblas", *both)
    results = document["results"] + run_suites(UNSEEN, *both)
    print(*(device["name"] for device in document["run"]["environment"]["devices"].values()), f"{wall:.0f} s")
    targets.at_most("cases that did not pass", sum(result["status"] != "passed" for result in results), 0)
    pairs = [
        pair for pair in zip(results[::2], results[1::2], strict=True) if all(r["metrics"] for r in pair)
    ]
    copy, odd, behind, noise = copy_rate(), {}, [], []
    for vendor, ours in pairs:
        params, gain = vendor["params"], rate(ours) / rate(vendor)
        size = params.get("size") or params["n"]
        if ours["details"]["tuning"]["choice"] == LIBRARY:  # the same launches twice, which shows the noise
            noise.append(100 * abs(1 - gain))
        else:
            behind.append((100 * (1 - gain), vendor["id"]))
        if vendor["workload"] == "ger" and size > 10000:
            goal = min(2 if params["precision"] == "f32" else 1.5, 0.97 * copy / rate(vendor, "bandwidth"))
            what = f"{vendor['id']}, {rate(ours, 'bandwidth'):.0f} GB/s (copy {copy:.0f})"
            targets.at_least(what, gain, goal, "x")
        elif params["precision"] == "f16" and size % 2:
            odd.setdefault(size, []).append(gain)
    for size, gains in sorted(odd.items()):
        targets.at_least(
            f"f16 GEMM {size}, least of {len(gains)}", min(gains), 3 if size > 4000 else 1.6, "x"
        )
    targets.at_most(f"tuned behind vendor, worst: {max(behind)[1]}", max(behind)[0], max(noise), "%")


def sustained_seconds(step) -> float:
    """Of one step of PyTorch's, from a plain loop, once the power cap has settled."""
    import torch

    step()
    torch.cuda.synchronize()
    for _half in range(2):
        marks, deadline = [], time.perf_counter() + HOLD_SECONDS / 2
        while time.perf_counter() < deadline:
            for _ in range(10):
                step()
            marks.append(torch.cuda.Event(enable_timing=True))
            marks[-1].record()
            marks[max(0, len(marks) - 3)].synchronize()  # the queue stays short, and never empty
    marks[-1].synchronize()
    return marks[0].elapsed_time(marks[-1]) / 1000 / (10 * (len(marks) - 1))


def torch_rate(backend, params: dict) -> float:
    import numpy as np
    import torch

    from runner.workloads.blas.calls import build_call
    from runner.workloads.blas.operands import Operands

    call = build_call("gemm_ex", params)
    buffers = Operands(backend, call, params["initialization"], seed=0, copies=1).buffers(0)
    kind = getattr(torch, TORCH_TYPES[params["precision"]])
    # Column-major TN is row-major x @ w.T.
    w, x = (
        torch.from_numpy(backend.download(buffers[name], np.uint8)).cuda().view(kind).view(-1, params["k"])
        for name in "AB"
    )
    one, out = (
        torch.ones((), device="cuda"),
        x.new_empty(len(x), len(w), dtype=getattr(torch, TORCH_TYPES[call.result.name])),
    )
    if params["precision"] == "f8":
        seconds = sustained_seconds(lambda: torch._scaled_mm(x, w.T, one, one, out_dtype=out.dtype, out=out))
    else:
        seconds = sustained_seconds(lambda: torch.mm(x, w.T, out=out))
    return call.flops / seconds / 1e9


def against_torch(targets: Targets, flags: list[str]) -> None:
    from runner.devices.backends import open_backend
    from runner.workflow.machine import Machine

    matrix = {
        "shape": [{"precision": name, "m": m, "n": n, "k": k} for name, (m, n, k) in TORCH_SHAPES.items()],
        **{"compute_type": "f32", "transpose": "TN", "initialization": "hpl"},
    }
    results = run_suites({"ml": {"benchmark": "gemm_ex", "min_time": HOLD_SECONDS, "matrix": matrix}}, *flags)
    backend = open_backend("cupy", Machine().survey.gpus[0])
    for result in results:
        params, ours, theirs = result["params"], rate(result), torch_rate(backend, result["params"])
        what = "{precision} {m}x{n}x{k}".format(**params) + f": {ours:,.0f} GFLOP/s, PyTorch {theirs:,.0f}"
        targets.at_most(what, abs(100 * (ours / theirs - 1)), 3, "%")


def main() -> int:
    parts = {"tuned": tuned, "torch": against_torch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--results", help="keep the runs in this folder")
    arguments, targets = parser.parse_args(), Targets()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](targets, ["--results", arguments.results] if arguments.results else [])
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
