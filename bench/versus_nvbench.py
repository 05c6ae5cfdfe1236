"""Our timing beside nvbench's on the same launches: `python bench/versus_nvbench.py` (needs `cuda-bench`).

Each side runs in fresh processes, in turn. nvbench keeps its defaults, and its figure is the batch time,
which like ours has a warm cache. Its seconds are those inside its `exec`; ours are each case's whole, with
set-up and verification.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from pkgutil import resolve_name

from common import Targets, run_json, timed

CASES = [
    "gemm/precision=f32,size=4096,transpose=NT",
    "gemm/precision=f64,size=4096,transpose=NT",
    "gemm_ex/compute_type=f32,precision=f16,size=4096,transpose=NT",
    "gemm_ex/compute_type=f32,precision=f16,size=4095,transpose=NT",
    "gemv/lda=10002,m=10001,n=10001,precision=f64,transpose=N",
    "ger/lda=10002,m=10001,n=10001,precision=f32",
]
ROUNDS = 6  # a deviation from three figures is itself uncertain by half


def nvbench_round(folder: Path) -> None:
    """Hands each case's launch to nvbench, and writes its time per launch and the seconds that it took."""
    import cuda.bench as nvbench

    from runner.devices import backends
    from runner.devices.sensors import Sensors
    from runner.harness.bench import Bench
    from runner.spec import registry
    from runner.workflow.machine import Machine
    from runner.workflow.placement import place
    from runner.workflow.selection import Selection

    jobs = {job.case.id: job for job in place(Selection(["rocblas"], filters=CASES), Machine())}
    backend = backends.open_backend("cupy", next(iter(jobs.values())).device)
    spent = {}

    def measure(state) -> None:
        case = jobs[state.get_string("case")].case

        class Handover(Bench):
            def time(self, case, launches, *options, **named):
                launches[0]()
                backend.stream.synchronize()
                state.set_stream(backend.stream)
                start = time.perf_counter()
                state.exec(lambda _: launches[0]())
                spent[case.id] = time.perf_counter() - start
                return super().time(case, launches, *options, **named)

        resolve_name(registry.workloads()[case.workload].implementation)(case, Handover(backend, Sensors()))

    nvbench.register(measure).add_string_axis("case", list(jobs))
    nvbench.run_all_benchmarks(["nvbench", "--json", str(folder / "nvbench.json")])
    found = {}
    states = json.loads((folder / "nvbench.json").read_text())["benchmarks"][0]["states"]
    for key, state in zip(jobs, states, strict=True):
        if state["is_skipped"]:  # as when the benchmark raised
            raise SystemExit(f"nvbench skipped {key}: {state['skip_reason']}")
        (batch,) = (entry for entry in state["summaries"] if entry["tag"] == "nv/batch/time/gpu/mean")
        found[key] = float(batch["data"][0]["value"]) * 1e6, spent[key]
    (folder / "found.json").write_text(json.dumps(found))


def summarise(name: str, rounds: list[dict]) -> tuple[float, float]:
    spreads = []
    for key in rounds[0]:
        times = [found[key][0] for found in rounds]
        spreads.append(100 * statistics.stdev(times) / statistics.fmean(times))
        print(f"{name:8} {statistics.fmean(times):9.1f} us, spread {spreads[-1]:.2f}%  {key}")
    seconds = statistics.median(sum(spent for _, spent in found.values()) for found in rounds)
    return seconds, statistics.fmean(spreads)


def main() -> int:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            if timed(sys.executable, __file__, scratch).status:
                return 2
            theirs.append(json.loads(Path(scratch, "found.json").read_text()))
        results = run_json("rocblas", *(f"--filter={case}" for case in CASES))[1]["results"]
        times = {r["id"]: next(m["value"] for m in r["metrics"] if m["name"] == "time") for r in results}
        ours.append({r["id"]: (times[r["id"]], r["seconds"]) for r in results})
    (seconds, spread), (their_seconds, their_spread) = summarise("runner", ours), summarise("nvbench", theirs)
    targets = Targets()
    targets.at_most(
        f"our {seconds:.2f} s over nvbench's {their_seconds:.2f} s", seconds / their_seconds, 1 / 3
    )
    targets.at_most("mean run-to-run spread", spread, their_spread, "%")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(nvbench_round(Path(sys.argv[1])) if sys.argv[1:] else main())
