"""Merging and judging a synthetic fleet: python bench/fleet.py [NODES]

1,000 nodes of 8 GPUs and 100 cases take 0.9 GB of scratch space.
"""

import json
import sys
import tempfile
from pathlib import Path

from common import RUNNER, Targets, timed

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from helpers import fleets as synthetic

STRAGGLERS = 20


def main() -> int:
    nodes, targets = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, Targets()
    for by_case, kind in ((False, "slow in every case"), (True, "slow in one case")):
        values, planted = synthetic.speeds(2027, nodes, 8, 100, STRAGGLERS, by_case)
        with tempfile.TemporaryDirectory() as scratch:
            synthetic.write_fleet(scratch, values)
            done = timed(*RUNNER, "fleet", "judge", scratch, "--format", "json")
        named = {(int(found["node"][1:]), found["gpu"]) for found in json.loads(done.stdout)["outliers"]}
        print(f"{nodes:,} nodes x 8 GPUs x 100 cases, {STRAGGLERS} stragglers {kind}")
        targets.at_most("time to merge and judge", done.seconds, 30 * max(1, nodes / 1000), "s")
        targets.at_most("peak memory", done.peak_mb, 1000, "MB")
        targets.at_least("stragglers found", len(named & planted), STRAGGLERS)
        targets.at_most("healthy GPUs accused", len(named - planted), 1)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
