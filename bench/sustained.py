"""Default figures beside 4 s holds, on shapes drawn at random: `python bench/sustained.py [--seed N]`.

Three in five cases are tensor-core GEMMs on fractions, which reach the power limit. Other flags go to
`runner run`.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from statistics import fmean, median

from common import Targets, run_json

HOLD_SECONDS = 4
AT_LIMIT = 0.97  # of the power limit
HEAVY = [{"precision": name} for name in ("bf16", "f8", "i8", "tf32")] + [
    {"precision": "f16", "compute_type": "f32"}
]
OTHERS = [
    ("gemm_ex", {"precision": "bf16"}),
    ("gemm", {"precision": "f64"}),
    ("gemm", {"precision": "f16"}),
    ("gemm", {"precision": "f32"}),
    ("gemv", {"precision": "f32"}),
    ("gemm_ex", {"precision": "f16", "compute_type": "f32"}),
    ("gemm", {"precision": "f32_c"}),
    ("ger", {"precision": "f64"}),
]


def suites(seed: int, count: int, unit: int) -> dict[str, dict]:
    """One suite for each case. Sizes are from 8 to 72 units."""
    chance, heavy, found = random.Random(seed), round(0.6 * count), {}
    for index in range(count):
        shape = {name: unit * chance.randint(8, 72) for name in "mnk"}
        if index < heavy:
            matrix = HEAVY[index % len(HEAVY)] | shape | {"transpose": "TN"}
            suite = {"benchmark": "gemm_ex", "initialization": "hpl", "matrix": matrix}
        else:
            benchmark, types = OTHERS[(index - heavy) % len(OTHERS)]
            if not benchmark.startswith("gemm"):
                shape = {"m": 2 * shape["m"], "n": 2 * shape["n"]}
            suite = {"benchmark": benchmark, "matrix": types | shape}
        found[f"case{index}"] = suite
    # What ran before a case sets the clock that it starts from.
    return dict(chance.sample(list(found.items()), count))


def watts(result: dict) -> float | None:
    return result["details"].get("telemetry", {}).get("power_w")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--unit", type=int, default=128, help="sizes are multiples of this")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "sustained.json")
        config.write_text(json.dumps({"suites": suites(arguments.seed, arguments.cases, arguments.unit)}))
        default = run_json(config, *flags)[1]
        held = run_json(config, f"--set=defaults.min_time={HOLD_SECONDS}", *flags)[1]
    (device,) = default["run"]["environment"]["devices"].values()
    limit = device["state"].get("power_limit_w", float("inf"))
    print(f"{device['name']}, seed {arguments.seed}")

    errors, covered, widths, power_errors, reported = [], [], [], [], []
    for ours, hold in zip(default["results"], held["results"], strict=True):
        if ours["status"] != "passed":
            print(f"{ours['status']}: {ours['id']}: {ours['reason']}")
            continue
        figure, truth = ours["metrics"][0], hold["metrics"][0]["value"]
        low, high = figure["interval"]
        error = 100 * (figure["value"] / truth - 1)
        errors.append(abs(error))
        covered.append(low <= truth <= high)
        widths.append(50 * (high - low) / figure["value"])
        if watts(ours) and watts(hold):
            power_errors.append(100 * abs(watts(ours) / watts(hold) - 1))
        if (watts(hold) or 0) >= AT_LIMIT * limit:
            reported.append(watts(ours) is not None)
        spent = f"{ours['seconds']:.2f} s, {watts(ours)} W against {watts(hold)}"
        print(f"{error:+.2f}% ±{widths[-1]:.2f}  {spent}  {ours['id'].rpartition('/')[2]}")

    targets = Targets()
    print(f"within 1%: {sum(error <= 1 for error in errors)} of {len(errors)} (the aim is 95%)")
    targets.at_least("cases at the power limit", 100 * len(reported) / len(errors), 50, "%")
    targets.at_least("within 1.5% of the hold", 100 * fmean(error <= 1.5 for error in errors), 90, "%")
    targets.at_most("the largest error", max(errors), 3, "%")
    targets.at_least("intervals that cover the hold", 100 * fmean(covered), 85, "%")
    targets.at_most("median half-width", median(widths), 1.2, "%")
    targets.at_most("the largest error in power", max(power_errors, default=0), 15, "%")
    targets.at_least("cases at the limit that report power", 100 * fmean(reported or [0]), 90, "%")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
