"""The history at size: `python bench/history.py`.

It runs a config of 1,000 tiny BLAS cases once, and stores checked copies of that run with 0.5% noise.
What --check adds is timed by resuming a copy that has all its results but no end, with and without it.
For how each command grows, compare `--runs 100` with the default and with `--runs 100 --cases 10000`.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import RUNNER, Targets, timed
from sink import Sink

from runner.model import Check, Run, Verdict
from runner.store.folders import run_folders
from runner.store.index import INDEX
from runner.store.journal import JOURNAL, Journal, read_run

# Journals are stamped out from this many, which is far quicker than writing each.
PATTERNS = 13
BACKLOG = 30
COMMANDS = (
    "history",
    "history series n=7",
    "history prune --keep 5 --dry-run",
    "baseline",
    "compare latest~1 latest --tolerance 99",
    "show latest",
    "baseline accept",
)


def pattern(run: Run, folder: Path, checked: bool) -> str:
    results = []
    for result in run.results:
        factor = random.gauss(1, 0.005)
        values = [m.value * factor if m.better == "higher" else m.value / factor for m in result.metrics]
        results.append(
            replace(
                result,
                metrics=tuple(replace(m, value=v) for m, v in zip(result.metrics, values, strict=True)),
            )
        )
    verdict = Verdict("same", 12.3456789012, -0.123456, None, 2.0, 30)
    judged = [replace(r, metrics=tuple(replace(m, verdict=verdict) for m in r.metrics)) for r in results]
    folder.mkdir()
    with Journal(folder) as journal:
        journal.begin(replace(run, id="@ID@", started="@STARTED@", finished=None))
        for result in results:
            journal.add(result)
        if checked:
            journal.add_check(replace(run, results=tuple(judged), check=Check("the history")), ())
        journal.append("end", time=run.finished, state={})
    return (folder / JOURNAL).read_text()


def fill(scratch: Path, runs: int, cases: int, checked: bool) -> Path:
    suite = {"benchmark": "dot", "timing": "fixed", "iterations": 20, "cold_iterations": 1}
    config = scratch / "many.json"
    config.write_text(json.dumps({"suites": {"dot": suite | {"matrix": {"n": list(range(1, cases + 1))}}}}))
    timed(*RUNNER, "run", config, "--family=cpu", "--results", scratch / "results")
    (real,) = run_folders(scratch / "results")
    random.seed(1)
    patterns = [pattern(read_run(real), scratch / str(number), checked) for number in range(PATTERNS)]
    for age in range(1, runs + 1):
        when = datetime.now(UTC) - timedelta(days=age)
        folder = real.with_name(f"{when:%Y%m%d-%H%M%S}-000000000")
        folder.mkdir()
        text = patterns[age % PATTERNS].replace("@ID@", folder.name, 1)
        (folder / JOURNAL).write_text(text.replace("@STARTED@", when.isoformat(), 1))
    return real


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--unchecked", action="store_true", help="store the runs without verdicts")
    parser.add_argument("--keep", metavar="DIR", help="move the results here afterwards")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        real = fill(Path(scratch), arguments.runs, arguments.cases, not arguments.unchecked)
        results, journal = real.parent, real / JOURNAL
        where = ("--results", results)
        rebuild = timed(*RUNNER, "history", *where)
        targets.at_most("rebuilding the index", rebuild.seconds, 60, "s")
        targets.at_most("memory for that", rebuild.peak_mb, 500, "MB")
        print(f"index: {(results / INDEX).stat().st_size / 1e6:.0f} MB")

        unended = "".join(journal.read_text().splitlines(keepends=True)[:-1])

        def resume(*flags: str) -> float:
            journal.write_text(unended)
            return timed(*RUNNER, "run", "--resume", real, *where, *flags).seconds

        pairs = [(resume(), resume("--check")) for _ in range(3)]
        targets.at_most(
            "--check adds", statistics.median(checked - plain for plain, checked in pairs), 1, "s"
        )
        print(f"run --resume: {statistics.median(plain for plain, _ in pairs):.2f} s")

        def show(*command: object, name: str = "") -> None:
            done = timed(*RUNNER, *command, *where)
            print(f"{name or ' '.join(map(str, command))}: {done.seconds:.2f} s, {done.peak_mb:.0f} MB")

        for command in COMMANDS:
            show(*command.split())
        backlog, server = run_folders(results)[-BACKLOG:], Sink()
        show("upload", "latest")
        server.is_up = False
        show("upload", *backlog, name=f"queueing {len(backlog)} uploads")
        server.is_up = True
        show("upload", name="delivering them")
        if arguments.keep:
            shutil.move(results, arguments.keep)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
