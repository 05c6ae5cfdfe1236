"""The `fft` benchmark beside long holds of the same cuFFT plans: `python bench/fft.py [--hold SECONDS]`.

A hold shares no code with the benchmark. It takes its plan from CuPy's public interface, launches it from a
plain loop, and leaves the first quarter untimed. Every case takes far longer than a launch from Python.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import cupy
from common import Targets, run_json
from cupyx.scipy.fft import get_fft_plan

CASES = [
    {"length": "1024", "batch": 32768, "out_of_place": True},
    {"length": "1009", "batch": 32768, "out_of_place": True},
    {"length": "16777216"},
    {"length": "3125x3125"},
    {"length": "336x336x56", "precision": "f64", "out_of_place": True},
    {"length": "200x200x200", "transform": "real_forward", "out_of_place": True},
    {"length": "192x192x192", "transform": "real_inverse", "out_of_place": True},
    {"length": "100x100x100", "transform": "real_forward", "out_of_place": True},
]


def hold(seconds, length, batch=10, precision="f32", transform="complex_forward", out_of_place=False):
    """Returns the microseconds of one launch."""
    shape = tuple(map(int, length.split("x")))
    axes, real = tuple(range(1, len(shape) + 1)), {"f32": "f", "f64": "d"}[precision]
    source = cupy.random.random((batch, *shape), real) - 0.5
    kind = {"real_forward": "R2C", "real_inverse": "C2R"}.get(transform, "C2C")
    if kind == "C2C":
        source = source + 1j * source[::-1]
    elif kind == "C2R":
        source = cupy.ascontiguousarray(cupy.fft.rfftn(source, axes=axes))
    plan = get_fft_plan(source, shape, axes, kind)
    target = plan.get_output_array(source) if out_of_place else source
    direction = cupy.cuda.cufft.CUFFT_INVERSE if kind == "C2R" else cupy.cuda.cufft.CUFFT_FORWARD

    def burst(count):
        start = time.perf_counter()
        for _ in range(count):
            plan.fft(source, target, direction)
        cupy.cuda.Device().synchronize()
        return (time.perf_counter() - start) / count

    burst(1)
    quarter = round(seconds / 4 / burst(10)) + 1
    burst(quarter)
    return burst(3 * quarter) * 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hold", type=float, default=4, help="seconds for each case")
    seconds = parser.parse_args().hold
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "fft.json")
        config.write_text(json.dumps({"suites": {"fft": {"benchmark": "fft", "matrix": {"problem": CASES}}}}))
        wall, ours = run_json(config, "--backend", "cupy")
    (device,) = ours["run"]["environment"]["devices"].values()
    print(f"{device['name']}, {device['libraries']}: {len(CASES)} cases in {wall:.1f} s")
    errors = []
    for case, result in zip(CASES, ours["results"], strict=True):
        if result["status"] != "passed":
            print(f"{result['status']}: {result['id']}: {result['reason']}")
            return 1
        measured, held = result["metrics"][-1]["value"], hold(seconds, **case)
        errors.append(100 * (measured / held - 1))
        watts = result["details"].get("telemetry", {}).get("power_w")
        print(
            f"{errors[-1]:+.2f}%  {measured:.1f} us against {held:.1f}, {watts} W  {result['id']}", flush=True
        )
    targets = Targets()
    targets.at_most("the largest error", max(map(abs, errors)), 3, "%")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
