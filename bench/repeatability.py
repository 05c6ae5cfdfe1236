"""Identical runs under --check, which must raise no alarm: `python bench/repeatability.py`."""

import argparse
import json
import statistics
import tempfile
from collections import Counter, defaultdict

from common import RUNNER, Targets, timed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `runner run`.")
    parser.add_argument("--configs", nargs="+", default=["rocblas", "gemm-ml"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--results", help="keep the runs in this folder, which should hold no others")
    arguments, flags = parser.parse_known_args()
    values: dict[str, list[float]] = defaultdict(list)
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        command = [*RUNNER, "run", *arguments.configs, "--check", "--format=json", *flags]
        for number in range(1, arguments.runs + 1):
            done = timed(*command, "--results", arguments.results or scratch)
            document = json.loads(done.stdout)
            counts = Counter({"repeats": document["run"]["check"]["remeasurements"], "red": done.status != 0})
            for result in (result for result in document["results"] if result["status"] == "passed"):
                verdict = result["metrics"][0]["verdict"]
                values[result["id"]].append(result["metrics"][0]["value"])
                counts.update([verdict["outcome"], "verdicts"])
                if "figures" in verdict:
                    counts["suspects"] += 1
                    changes = " ".join(
                        f"{100 * (x / verdict['baseline'] - 1):+.1f}" for x in verdict["figures"]
                    )
                    limit = f"threshold {verdict['threshold_percent']:.1f}%"
                    print(f"  {verdict['outcome']:12} {result['id']}: {changes} ({limit})")
            print(f"run {number}: exit {done.status}, {done.seconds:.1f} s, {dict(+counts)}", flush=True)
            total.update(counts)
    spreads = {key: 100 * statistics.pstdev(each) / statistics.fmean(each) for key, each in values.items()}
    print(*(device["name"] for device in document["run"]["environment"]["devices"].values()))
    print(f"run-to-run deviation: median {statistics.median(spreads.values()):.2f}%; the widest:")
    for key in sorted(spreads, key=spreads.__getitem__, reverse=True)[:8]:
        print(f"  {spreads[key]:5.2f}%  {key}: {' '.join(f'{value:.5g}' for value in values[key])}")
    print(f"{total['verdicts']} verdicts; {total['suspects']} suspects took {total['repeats']} repeats")
    targets = Targets()
    targets.at_most("cases called regressed", total["regressed"], 0)
    targets.at_most("runs that did not exit 0", total["red"], 0)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
