"""Configs and logs past each limit, refused under a memory cap of 1 GB: `python bench/limits.py`.

Each fault stands as late in as large a file as the other limits allow. A refusal must name its limit.
"""

import argparse
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

from common import CAPPED, Targets, run_json, timed
from inputs import CALL_LOGS, LOGS, THEROCK_CONFIGS

from runner.config.document import MAX_BYTES, MAX_VALUES
from runner.execute.environment import SECRETS
from runner.programs.log import MAX_LOG_BYTES
from runner.programs.section import MAX_METRICS
from runner.workloads.blas.replay.log import MAX_DISTINCT_CALLS

SUITE = "suites: {g: {benchmark: gemm, matrix: {%s}}}\n"
BOMB = "x-0: &a0 [1, 1]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


class Excess(NamedTuple):
    command: str  # its last word is the file, unless `file` names another
    text: Callable[[], str] | int  # the file's, or its size if that alone matters
    note: str = ""
    seconds: float = 2  # more for a limit that shows only once that much has been read
    file: str = ""


def numbers(count: int) -> str:
    return json.dumps(list(range(1, count + 1)))


def configs() -> Iterator[Excess]:
    filler = f"x-filler: {numbers(MAX_VALUES - 200)}\n"
    too_many = "size: {from: 1, to: 1e9}"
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
        "cases-by-range.yaml": SUITE % f"{too_many}, alpha: {{from: 1, to: 1e15}}",
        "cases-by-list.yaml": SUITE % f"size: {numbers(100_000)}, alpha: {numbers(11)}",
        "cases-by-longest-list.yaml": SUITE % f"size: {numbers(MAX_VALUES - 200)}, alpha: [1, 2, 3]",
        "variants.yaml": "defaults: {relative_to: {size: 1}}\n" + SUITE % too_many,
    }
    yield from (Excess(f"plan {name}", partial(str, text)) for name, text in files.items())
    commands = ("validate", "run", "nightly --no-upload", "nightly install --print", "fleet run")
    for command in (*commands, "ab --a env.SIDE=a", "bisect --good HEAD~ --bad HEAD"):
        yield Excess(f"{command} cases.yaml", lambda: SUITE % too_many)
    one_family = "defaults: {overrides: {hopper: {matrix: {alpha: [1, 2]}}}}\n"
    yield Excess("validate family.yaml", lambda: one_family + SUITE % "size: {from: 1, to: 1e6}")
    yield Excess("run health --env-file large.env", 2**26)
    yield Excess("plan health --override large.yaml", 2**26)


def fleets() -> Iterator[Excess]:
    yield Excess("fleet judge large.json", 2**28)
    yield Excess("fleet judge --nodes n[1-999999999] one.json", lambda: json.dumps(run_json("health")[1]))


def functions() -> Iterator[Excess]:
    Path("f.yaml").write_text("suites: {s: {python: 'large.py:f'}}")
    yield Excess("plan f.yaml", lambda: "x = [1, 2]\n" * 10**6, "a long Python file", file="large.py")


def therock() -> Iterator[Excess]:
    def config(name: str, cases: int) -> str:
        return json.dumps(THEROCK_CONFIGS[name](cases))

    yield Excess("convert rocblas.json", 2**26, "bytes")
    yield Excess("convert rocblas.json", partial(config, "rocblas.json", 1_100_000), "cases")
    yield Excess("convert hipblaslt.json", partial(config, "hipblaslt.json", 90_000), "its output", 5)


def logs() -> Iterator[Excess]:
    yield Excess("parse nvbench log", MAX_LOG_BYTES + 1, "bytes")
    for (tool, layout), log in LOGS.items():
        if tool != "gpu-burn":  # which keeps only its last reports, and so has no limit
            yield Excess(f"parse {tool} log", partial(log, 3 * MAX_METRICS), layout, 5)
    for name, log in CALL_LOGS.items():
        yield Excess("replay log", partial(log, 3 * MAX_DISTINCT_CALLS), name, 5)
    problems = "- {function: gemm, precision: *single_precision, %s}\n"
    yield Excess("replay log", lambda: problems % "M: 1..99999, N: 1..99999", "ranges")
    yield Excess("replay log", lambda: problems % "matrix_size: [{M: 1..99999, N: 1..99999}]", "inner ranges")
    yield Excess("replay log", lambda: problems % "M: 1..150000, N: 2, K: 2" * 900, "many ranges")
    yield Excess("replay log", lambda: "include: log\nTests: []\n", "includes")


GROUPS = {each.__name__: each for each in (configs, fleets, functions, therock, logs)}


def refuse(excess: Excess, targets: Targets) -> None:
    words = shlex.split(excess.command)
    (path := Path(excess.file or words[-1])).write_text("" if isinstance(excess.text, int) else excess.text())
    if isinstance(excess.text, int):
        os.truncate(path, excess.text)
    done = timed(*CAPPED, *words, expected=2)
    path.unlink()
    # `parse` fails the test whose JSON document is too long, and goes on.
    statuses = (1, 2) if words[0] == "parse" else (2,)
    is_refused = done.status in statuses and "limit of" in " ".join((done.stderr + done.stdout).split())
    what = " ".join(filter(None, (excess.command, excess.note and f"({excess.note})")))
    if not is_refused:
        targets.at_least(f"{what}, exit {done.status}: refusals that name a limit", 0, 1)
    targets.at_most(what, done.cpu_seconds, excess.seconds, "s of CPU")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=GROUPS, nargs="+", default=list(GROUPS))
    targets = Targets()
    for name in SECRETS:  # or a night that is refused would tell a real webhook
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in parser.parse_args().only:
            for excess in GROUPS[name]():
                refuse(excess, targets)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
