"""Each command and API call on a small, a large and a ten times larger config: `python bench/growth.py`.

Other scripts here time `parse`, `replay`, `upload`, and long histories and large fleets.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import RUNNER, Targets, timed

import runner

SIZES = (20, 2000, 20_000)
MOST_GROWTH = 15  # for ten times the cases; quadratic work would show as 100
COMMANDS = (
    "validate c.json",
    "plan c.json",
    "plan c.json --format commands",
    "run c.json --machine a",
    "run c.json --machine a --check",
    "run --resume latest",
    "show latest",
    "compare latest~1 latest",
    "history",
    "history series s0",
    "baseline",
    "baseline pin latest",
    "report",
    "fleet judge latest",
)
CALLS = {
    "load().plan()": lambda: runner.load("c.json").plan(),
    "load().run()": lambda: runner.load("c.json").run(machine="a"),
    "read()": runner.read,
    "runs()": runner.runs,
    "rows()": lambda: runner.rows(runner.read()),
    "compare()": lambda: runner.compare("latest~1", "latest"),
    "export()": lambda: runner.export(runner.read(), "csv"),
    "report()": runner.report,
}


def write_config(cases: int) -> None:
    """Suites grow in number and in size."""
    count = round((cases / 20) ** 0.25)
    suite = {
        "command": ["printf", "{{ kind }}\\nrate,ms\\n{{ n }}.5,2\\n"],
        "metrics": {"rate": {"unit": "GB/s", "better": "higher"}, "ms": {"unit": "ms", "better": "lower"}},
        "matrix": {"kind": ["a", "b"], "n": {"from": 1, "to": cases // count // 2}},
    }
    Path("c.json").write_text(json.dumps({"suites": {f"s{index}": suite for index in range(count)}}))


def seconds_at(cases: int) -> Iterator[float]:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_config(cases)
        for command in COMMANDS:
            done = timed(*RUNNER, *command.split())
            assert done.status == 0, command
            yield done.seconds
        for call in CALLS.values():
            start = time.perf_counter()
            call()
            yield time.perf_counter() - start


def main() -> int:
    targets = Targets()
    columns = [list(seconds_at(cases)) for cases in SIZES]
    for what, small, large, larger in zip([*COMMANDS, *CALLS], *columns, strict=True):
        targets.at_most(
            f"{what}: {small:.2f}, {large:.2f}, {larger:.2f} s; grew", larger / large, MOST_GROWTH, "x"
        )
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
