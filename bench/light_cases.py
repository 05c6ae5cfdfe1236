"""Times 100 verified cases of a light PyTorch operation: `python bench/light_cases.py [flags of run]`."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import Targets, run_json

CASES = 100


def main() -> int:
    function = f"{Path(__file__).absolute().with_name('operations.py')}:light"
    suite = {"python": function, "matrix": {"size": {"from": 8, "to": 8 * CASES, "step": 8}}}
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "light.json")).write_text(json.dumps({"suites": {"softmax": suite}}))
        seconds, run = run_json(config, *sys.argv[1:])
    first, *others = (result["seconds"] for result in run["results"])
    print(f"first case, with the imports: {first:.2f} s; the others: median {median(others):.3f} s, ", end="")
    print(f"longest {max(others):.3f} s, {sum(others):.1f} s in all")
    targets = Targets()
    targets.at_least("cases passed", sum(each["status"] == "passed" for each in run["results"]), CASES)
    targets.at_most("wall time, start-up included", seconds, 20, "s")
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
