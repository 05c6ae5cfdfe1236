"""Start-up, planning and the main job on the CPU: `python bench/planning.py`."""

import json
import tempfile
from pathlib import Path

from common import RUNNER, Targets, run_json, timed


def best_plan(matrix: dict, form: str):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "sweep.json")
        path.write_text(json.dumps({"suites": {"gemm": {"benchmark": "gemm", "matrix": matrix}}}))
        runs = [timed(*RUNNER, "plan", path, "--format", form) for _ in range(3)]
    assert not runs[0].status
    return min(runs, key=lambda run: run.seconds)


def main() -> int:
    targets = Targets()
    targets.at_most("--version", min(timed(*RUNNER, "--version").seconds for _ in range(5)), 0.15, "s")
    shipped = min((timed(*RUNNER, "plan", "transfer") for _ in range(5)), key=lambda run: run.seconds)
    targets.at_most(
        f"plan of a shipped config ({shipped.cpu_seconds:.2f} s of CPU)", shipped.seconds, 0.2, "s"
    )
    for count, seconds in ((10_000, 0.4), (100_000, 4)):
        shapes = {
            "a product": {"m": {"from": 1, "to": count // 100}, "n": {"from": 1, "to": 100}, "k": 64},
            "one long list": {"size": list(range(1, count + 1))},
            "listed groups": {
                "shape": [{"m": 1 + i % 100, "n": 1 + i // 100, "k": 64} for i in range(count)]
            },
        }
        for name, matrix in shapes.items():
            for form in ("table", "json"):
                run = best_plan(matrix, form)
                targets.at_most(
                    f"plan, {count:,} cases, {name}, {form} ({run.cpu_seconds:.2f} s of CPU)",
                    run.seconds,
                    seconds,
                    "s",
                )
            targets.at_most("  its memory", run.peak_mb, 400, "MB")
    targets.at_most("rocblas on the CPU", run_json("rocblas", "--backend=cpu")[0], 30, "s")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
