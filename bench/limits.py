"""Configs past each limit, refused under a memory cap of 1 GB: `python bench/limits.py`.

Each fault stands as late in as large a file as the other limits allow.
"""

import json
import tempfile
from pathlib import Path

from common import CAPPED, Targets, timed

from runner.config.document import MAX_BYTES, MAX_VALUES

SUITE = "suites: {g: {benchmark: gemm, matrix: {%s}}}\n"
BOMB = "x-0: &a0 [1, 1]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def numbers(count: int) -> str:
    return json.dumps(list(range(1, count + 1)))


def main() -> int:
    filler = f"x-filler: {numbers(MAX_VALUES - 200)}\n"
    files = {
        "size.yaml": "#" * (8 * MAX_BYTES),
        "nesting.yaml": "[" * (MAX_BYTES - 1),
        "nesting.json": "[" * (MAX_BYTES - 1),
        "late-nesting.yaml": filler + "x: " + "[" * 40 + "]" * 40,
        "late-nesting.json": f'{{"x-filler": {numbers(MAX_VALUES - 200)}, "x": {"[" * 40}{"]" * 40}}}',
        "aliases.yaml": BOMB,
        "late-aliases.yaml": filler + BOMB,
        "values.yaml": f"x: [{'1,' * (MAX_BYTES // 2 - 9)}]",
        "values.json": f"[{'1,' * (MAX_BYTES // 2 - 9)}1]",
        "cases-by-range.yaml": SUITE % "size: {from: 1, to: 1e9}, alpha: {from: 1, to: 1e15}",
        "cases-by-list.yaml": SUITE % f"size: {numbers(100_000)}, alpha: {numbers(11)}",
        "cases-by-longest-list.yaml": SUITE % f"size: {numbers(MAX_VALUES - 200)}, alpha: [1, 2, 3]",
    }
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files.items():
            (path := Path(scratch, name)).write_text(text)
            done = timed(*CAPPED, "plan", path, expected=2)
            targets.missed |= done.status != 2
            targets.at_most(f"{name}, exit {done.status}", done.seconds, 2, "s")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
