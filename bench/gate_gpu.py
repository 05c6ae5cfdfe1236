"""`runner ab` on a GPU: identical sides, a planted 3% loss, and two kinds of input at the power limit."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from common import RUNNER, Targets, run_json, timed

GEMM = {"benchmark": "gemm", "matrix": {"precision": "bf16", "size": 8192, "transpose": "NT"}}
HOLD_SECONDS = 5
# B runs the same GEMM 33 times for each 32 of A, and counts the same work.
PLANTED = """
import os, cupy, runner
def gemms():
    a, b = (cupy.random.rand(4096, 4096, dtype="f").astype("e") for _ in "ab")
    c, calls = cupy.empty_like(a), int(os.environ["CALLS"])
    def call():
        for _ in range(calls):
            cupy.matmul(a, b, out=c)
        return c
    return runner.Work(call, flops=32 * 2 * 4096**3)
"""


def ab(folder, *arguments, expected=0):
    done = timed(*RUNNER, "ab", *arguments, "--results", folder, "--format", "json", expected=expected)
    return done, [each for each in json.loads(done.stdout)["results"] if each["metrics"]]


def verdict(result):
    return result["metrics"][0]["verdict"]


def identical(folder, targets, arguments):
    selection = ["rocblas", *(word for glob in arguments.filter for word in ("--filter", glob))]
    seconds, _ = run_json(*selection)
    for _ in range(arguments.times):
        done, results = ab(folder, *selection)
        print(
            f"run {seconds:.1f} s; ab {done.seconds:.1f} s:", Counter(verdict(r)["outcome"] for r in results)
        )
        for result in results:
            gains = next(iter(result["details"]["pairs"].values()))["gain"]
            print(f"  {result['id']} {result['seconds']:.2f} s:", *(f"{100 * each:+.2f}" for each in gains))
        targets.at_most("exit status with identical sides", done.status, 0)
        targets.at_most("time, in runs", done.seconds / seconds, 4)


def planted(folder, targets, arguments):
    Path(folder, "planted.py").write_text(PLANTED)
    (config := Path(folder, "planted.json")).write_text(
        json.dumps({"suites": {"gemms": {"python": "planted.py:gemms"}}})
    )
    sides = ("--a", "env.CALLS=32", "--b", "env.CALLS=33")
    done, (result,) = ab(folder, config, *sides, *arguments.budget, expected=3)
    print(f"{done.seconds:.1f} s:", verdict(result), result["details"]["pairs"]["gflops"])
    targets.at_least("a planted 3% loss is caught", done.status == 3, 1)


def inputs(folder, targets, arguments):
    (config := Path(folder, "gemm.json")).write_text(json.dumps({"suites": {"gemm": GEMM}}))
    sets = [f"defaults.initialization={name}" for name in ("rand_int", "hpl")]
    holds = (
        run_json(config, "--set", each, "--set", f"defaults.min_time={HOLD_SECONDS}")[1] for each in sets
    )
    a, b = (hold["results"][0]["metrics"][0]["value"] for hold in holds)
    done, (result,) = ab(
        folder, config, "--a", f"set={sets[0]}", "--b", f"set={sets[1]}", *arguments.budget, expected=3
    )
    print(
        f"holds {a:.0f} and {b:.0f} GFLOP/s: {100 * (b / a - 1):+.2f}%; ab in {done.seconds:.1f} s:",
        verdict(result),
    )
    print(result["details"]["pairs"]["gflops"])
    targets.at_most(
        "distance from the holds", abs(verdict(result)["change_percent"] - 100 * (b / a - 1)), 2, "points"
    )


def main():
    parts = {part.__name__: part for part in (identical, planted, inputs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--filter", action="append", default=[], help="for the identical sides")
    parser.add_argument("--times", type=int, default=3, help="comparisons of identical sides")
    parser.add_argument("--budget", type=lambda text: ["--budget", text], default=[], help="for the others")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or parts:
            parts[name](folder, targets, arguments)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
