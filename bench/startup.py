"""Where the main job's time goes, and how long `runner devices` takes: `python bench/startup.py`.

The job runs with empty kernel caches, as on a new machine. Other flags go to `runner run`.
"""

import os
import sys
import tempfile

from common import RUNNER, Targets, run_json, timed

CACHES = ("CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")
# The least that a load at the power limit is held for.
PERIOD_SECONDS = 1.2


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update({name: f"{scratch}/{name}" for name in CACHES})
        wall, document = run_json("rocblas", *sys.argv[1:])
        listing = timed(*RUNNER, "devices").seconds
    (device,) = document["run"]["environment"]["devices"].values()
    passed = [result for result in document["results"] if result["status"] == "passed"]
    measurements = [result["details"]["measurement"] for result in passed]
    sampled = [each["warmup_seconds"] + each["timed_seconds"] for each in measurements]
    in_cases = sum(result["seconds"] for result in document["results"])
    held = [seconds for seconds in sampled if seconds >= PERIOD_SECONDS]
    print(f"{device['name']}: {len(passed)} of {len(document['results'])} cases passed")
    print(
        f"sampling: {sum(sampled):.1f} s, of which {sum(held):.1f} s in {len(held)} cases at the power limit"
    )
    print(f"set-up and verification: {in_cases - sum(sampled):.1f} s")
    print(f"start-up and exit: {wall - in_cases:.1f} s")
    print(f"runner devices: {listing:.2f} s")
    targets = Targets()
    targets.at_most("the main job from a cold start", wall, 30 if device["vendor"] == "cpu" else 45, "s")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
