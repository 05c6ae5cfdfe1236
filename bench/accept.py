"""Node acceptance on an H100 or H200: the burn's load, memtest's speed, and `runner run accept`.

python bench/accept.py burn [--seconds S]
python bench/accept.py gpu-burn PROGRAM [--seconds S]    # beside its compare.fatbin
python bench/accept.py memtest
python bench/accept.py cuda-memtest PROGRAM [--gib N]
python bench/accept.py holds [--seconds S]
python bench/accept.py accept [--times N]
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from common import Targets, run_json, timed

SIZE = 8192  # gpu-burn's


def measure(**suites: dict[str, Any]) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Runs suites of one case each. Returns their results by name, and the device's state."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump({"suites": suites}, config)
        config.flush()
        _, run = run_json(config.name)
    if failed := [f"{each['id']}: {each['reason']}" for each in run["results"] if each["status"] != "passed"]:
        sys.exit("\n".join(failed))
    (device,) = run["run"]["environment"]["devices"].values()
    print(device["name"])
    return {result["suite"]: result for result in run["results"]}, device["state"]


def rate(result: dict[str, Any]) -> float:
    return float(result["metrics"][0]["value"])


def held(benchmark: str, precision: str, seconds: float) -> dict[str, Any]:
    """A burn, or the same product on the same kind of data as a plain GEMM."""
    matrix = {"precision": precision, "size": SIZE, "transpose": "TN"}
    plain = {"initialization": "hpl"} if benchmark == "gemm" else {}
    return {"benchmark": benchmark, "min_time": seconds, "matrix": matrix, **plain}


def burn(options: argparse.Namespace, targets: Targets) -> None:
    found, state = measure(
        gemm=held("gemm", "bf16", options.seconds), burn=held("burn", "bf16", options.seconds)
    )
    print({name: round(rate(result) / 1000) for name, result in found.items()}, "TFLOP/s")
    targets.at_least(
        "bf16 burn over the plain GEMM", 100 * rate(found["burn"]) / rate(found["gemm"]), 88, "%"
    )
    watts = found["burn"]["details"]["telemetry"]["power_w"]
    targets.at_least(f"its power, {watts} W, over the limit", 100 * watts / state["power_limit_w"], 97, "%")


def gpu_burn(options: argparse.Namespace, targets: Targets) -> None:
    kernels = options.program.with_name("compare.fatbin")
    log = timed(
        options.program, "-tc", "-c", kernels, "-m", "20%", "-stts", 1, round(options.seconds) + 2
    ).stdout
    rates = [float(text) for text in dict.fromkeys(re.findall(r"\((\d+) Gflop/s\)", log))]
    theirs = median(rates[len(rates) // 2 :])  # ours is the later half of its hold too
    found, _ = measure(burn=held("burn", "tf32", options.seconds))
    targets.at_least("tf32 burn beside gpu-burn -tc", rate(found["burn"]) / 1000, theirs / 1000, "TFLOP/s")


def memtest(_: argparse.Namespace, targets: Targets) -> None:
    result = measure(all={"benchmark": "memtest"})[0]["all"]
    print(*result["notes"], f"in {result['seconds']:.1f} s", result["details"]["patterns"])
    targets.at_least(
        f"memtest, {rate(result):.0f} GB/s, over the peak", result["details"]["peak"]["percent"], 85, "%"
    )


def cuda_memtest(options: argparse.Namespace, targets: Targets) -> None:
    patterns = ("walking_bits", "own_address", "moving_inversions")  # its tests 0 to 2
    enabled = [word for test in range(len(patterns)) for word in ("--enable_test", test)]
    size = ["--max_num_blocks", options.gib * 1024]
    log = timed(options.program, "--device", 0, "--disable_all", *enabled, "--num_passes", 1, *size).stdout
    theirs = [float(text) for text in re.findall(r"Test\d+ finished in ([\d.]+) seconds", log)]
    matrix = {"size_bytes": options.gib * 2**30}
    found, _ = measure(
        **{name: {"benchmark": "memtest", "matrix": {"pattern": name, **matrix}} for name in patterns}
    )
    ours = [found[name]["seconds"] for name in patterns]
    print(f"{options.gib} GiB, {', '.join(patterns)}: ours {ours} s, cuda_memtest's {theirs} s")
    targets.at_most("memtest, with its set-up", sum(ours), sum(theirs) / 10, "s")


def holds(options: argparse.Namespace, targets: Targets) -> None:
    """Holds a GEMM with the checks of a hold, and under fixed timing, whose timed launches have none."""
    checked = held("gemm", "bf16", options.seconds)
    unchecked = checked | {"timing": "fixed", "min_time": 0, "iterations": round(options.seconds * 400)}
    found, _ = measure(unchecked=unchecked, checked=checked)
    change = 100 * (rate(found["checked"]) / rate(found["unchecked"]) - 1)
    targets.at_most(f"the checks move a bf16 hold by {change:+.2f}%", abs(change), 1, "%")


def accept(options: argparse.Namespace, targets: Targets) -> None:
    for _ in range(options.times):
        seconds, run = run_json("accept")
        failed = [each for each in run["results"] if each["status"] not in ("passed", "skipped")]
        targets.at_most("failed cases", len(failed), 0)
        targets.at_most("runner run accept", seconds, 90, "s")


def main() -> int:
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (burn, gpu_burn, memtest, cuda_memtest, holds, accept)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("program", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--gib", type=int, default=72)
    parser.add_argument("--times", type=int, default=5)
    options, targets = parser.parse_args(), Targets()
    if "-" in options.part and not options.program:
        parser.error(f"{options.part} needs the path of that program")
    parts[options.part](options, targets)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
