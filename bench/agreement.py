"""Adaptive timing beside the fixed protocol, on one GPU in one go: `python bench/agreement.py`.

The fixed protocol runs every gemm_ex and level 1 and 2 case, and a sample of the gemm cases (all of them
with --all, which takes a quarter of an hour on an H100). Its total is then projected from the rest.
"""

import argparse
import statistics
import time

from common import Targets, run_json

# Every precision and transpose, odd and even sizes, small and large.
GEMM_SAMPLE = [
    "precision=f32,size=2047,transpose=NT",
    "precision=f32,size=2048,transpose=NN",
    "precision=f32,size=4096,transpose=NT",
    "precision=f64,size=2047,transpose=NN",
    "precision=f64,size=2048,transpose=NT",
    "precision=f64,size=4095,transpose=NT",
    "precision=f64,size=4096,transpose=NN",
    "precision=f16,size=2047,transpose=NT",
    "precision=f16,size=2048,transpose=NN",
    "precision=f16,size=4095,transpose=NN",
    "precision=f16,size=4096,transpose=NT",
    "precision=f16,size=5760,transpose=NN",
    "precision=f16,size=8192,transpose=NT",
]
# The case that bursts the most.
FROM_IDLE = "rocblas/gemm_ex/compute_type=f32,precision=f16,size=8192,transpose=NT"
IDLE_SECONDS = 5
# A shorter fixed warm-up would end inside the burst.
MIN_WARMUP_SECONDS = 0.4
LAUNCHES = 2000


def seconds_by_id(document: dict) -> dict[str, float]:
    passed = (result for result in document["results"] if result["status"] == "passed")
    return {r["id"]: next(m["value"] for m in r["metrics"] if m["name"] == "time") / 1e6 for r in passed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="run the fixed protocol on all 114 cases")
    parser.add_argument("--results", help="keep the runs in this folder")
    arguments = parser.parse_args()
    config = ["rocblas", *(["--results", arguments.results] if arguments.results else [])]

    wall, document = run_json(*config)
    adaptive = seconds_by_id(document)
    chosen = ["gemm_ex", "gemv", "ger", "dot", *(f"gemm/{case}" for case in GEMM_SAMPLE)]
    filters = [] if arguments.all else [f"--filter={name}" for name in chosen]
    warmup = f"--set=defaults.min_warmup={MIN_WARMUP_SECONDS}"
    fixed = seconds_by_id(run_json(*config, "--timing=fixed", warmup, *filters)[1])
    time.sleep(IDLE_SECONDS)
    idle = seconds_by_id(run_json(*config, f"--filter={FROM_IDLE}")[1])[FROM_IDLE]

    differences = {key: 100 * (fixed[key] / adaptive[key] - 1) for key in fixed}
    for key, difference in sorted(differences.items(), key=lambda item: -abs(item[1]))[:12]:
        print(f"{difference:+6.2f}%  {key}")
    sizes = [abs(difference) for difference in differences.values()]
    total = LAUNCHES * sum((adaptive | fixed).values())
    kind = "measured" if arguments.all else "projected"
    print(*(device["name"] for device in document["run"]["environment"]["devices"].values()))
    print(f"fixed protocol, {kind}, without process starts: {total:.0f} s; {len(fixed)} cases compared")

    targets = Targets()
    targets.at_least("cases passed", len(adaptive), 114)
    targets.at_most("wall time", wall, 45, "s")
    targets.at_least(f"speed-up, {kind}", total / wall, 20, "x")
    targets.at_most("median difference", statistics.median(sizes), 1, "%")
    targets.at_least("cases within 2%", 100 * sum(size <= 2 for size in sizes) / len(sizes), 95, "%")
    targets.at_most("difference from idle", abs(100 * (fixed[FROM_IDLE] / idle - 1)), 2, "%")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
