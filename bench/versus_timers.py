"""`python:` suites beside three other timers and 4 s holds: `python bench/versus_timers.py [--seed N]`.

It needs an NVIDIA GPU, PyTorch and Triton. Half of the sizes are drawn at random. The hold shares no code
with runner. `do_bench` empties the cache before each call, so it is held against the cold cases, and against
those whose data is too large for any cache.
"""

import argparse
import json
import math
import random
import sys
import tempfile
from pathlib import Path

from common import Targets, run_json

HOLD_SECONDS, WARMUP_SECONDS = 4, 1
GRAPH_SECONDS = 0.005
CACHES = 4  # data of this many cache sizes does not stay cached
FIXED = [
    *(("softmax", 64), ("linear", 1), ("layer_norm", 16384)),
    *(("attention", 4096), ("matmul", 4096), ("matmul", 18944)),
]
# Each name's least and greatest size, in its unit.
DRAWN = {
    "add": (1024, 1024, 2048),
    "row_sums": (8, 64, 256),
    "gelu": (8, 128, 512),
    "convolution": (8, 12, 32),
    "linear": (64, 16, 64),
    "matmul": (64, 100, 160),
}
COLD = 4  # the number of small cases that are also timed cold


def hold(calls) -> float:
    """Returns the microseconds of one call, from a graph that replays them in turn."""
    import torch

    outputs = [call() for call in calls]

    def graph_of(turns):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for index in list(range(len(calls))) * turns:
                outputs[index] = None
                outputs[index] = calls[index]()
        return graph

    def replay(graph, *counts):
        """Returns the seconds of one replay, over the last of the counts."""
        events = []
        for count in counts:
            events.append(torch.cuda.Event(enable_timing=True))
            events[-1].record()
            for _ in range(count):
                graph.replay()
        (end := torch.cuda.Event(enable_timing=True)).record()
        end.synchronize()
        return events[-1].elapsed_time(end) / 1000 / counts[-1]

    turns = math.ceil(GRAPH_SECONDS / replay(graph_of(1), 1, 3))
    graph = graph_of(turns)
    each = replay(graph, 1, 3)
    counts = (math.ceil(seconds / each) for seconds in (WARMUP_SECONDS, HOLD_SECONDS - WARMUP_SECONDS))
    return replay(graph, *counts) / turns / len(calls) * 1e6


def compare(result) -> dict[str, float]:
    """Returns each timer's error in percent, as its rate over the hold's."""
    import torch
    from operations import operation
    from torch.utils.benchmark import Timer
    from triton.testing import do_bench, do_bench_cudagraph

    params = result["params"]
    work, is_cold = operation(params["name"], params["size"]), params.get("cache") == "cold"
    copies = math.ceil(CACHES * torch.cuda.get_device_properties().L2_cache_size / work.bytes)
    times = {"runner": result["metrics"][-1]["value"]}
    work.call()
    if is_cold or copies == 1:
        times["do_bench"] = do_bench(work.call) * 1e3
    if not is_cold:
        times["do_bench_cudagraph"] = do_bench_cudagraph(work.call) * 1e3
        times["blocked_autorange"] = Timer("f()", globals={"f": work.call}).blocked_autorange().median * 1e6
    others = (operation(params["name"], params["size"]).call for _ in range(copies - 1 if is_cold else 0))
    truth = hold([work.call, *others])
    errors = {timer: 100 * (truth / each - 1) for timer, each in times.items()}
    shown = ", ".join(f"{timer} {error:+.2f}%" for timer, error in errors.items())
    print(f"{result['id']}: hold {truth:,.2f} us; runner took {result['seconds']:.2f} s; {shown}", flush=True)
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    chance = random.Random(seed := parser.parse_args().seed)
    print("seed", seed)
    drawn = [(name, unit * chance.randint(low, high)) for name, (unit, low, high) in DRAWN.items()]
    cases = [{"name": name, "size": size} for name, size in (*FIXED[:1], *drawn, *FIXED[1:])]
    cases += [case | {"cache": "cold"} for case in cases[:COLD]]
    function = f"{Path(__file__).absolute().with_name('operations.py')}:operation"
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "timers.json")
        config.write_text(json.dumps({"suites": {"op": {"python": function, "matrix": {"case": cases}}}}))
        results = run_json(config)[1]["results"]
    targets = Targets()
    errors = [compare(result) for result in results if result["status"] == "passed"]
    targets.at_least("cases passed", len(errors), len(cases))
    targets.at_most("worst error", max(abs(each["runner"]) for each in errors), 2.5, "%")
    for peer in ("do_bench", "do_bench_cudagraph", "blocked_autorange"):
        ours, theirs = (max(abs(each[t]) for each in errors if peer in each) for t in ("runner", peer))
        targets.at_most(f"worst error beside {peer}, whose worst is {theirs:.2f}%", ours, theirs / 2, "%")
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
