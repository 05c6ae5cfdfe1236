"""Kills runs, resumes and uploads at random points, and counts the harm: `python bench/kills.py`.

The config has built-in cases, and a program and a function that note each of their starts. In half the runs
one case is slow, so that kills also fall in the check. A server on loopback takes the uploads. Half as many
kills again go to the other commands that change files, through kill_points.py.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import kill_points
from common import RUNNER, Targets
from sink import Sink

from runner.exports.formats import render
from runner.store.folders import run_folders
from runner.store.journal import read_run, records
from runner.store.outbox import Outbox

PROGRAM = 'echo "c/mine/n=$0" >> starts; sleep 0.02; echo rate; cat "figure-$0" 2>/dev/null || echo 100'
SUSPECT = "c/mine/n=1"
SUITES = {
    "mine": {
        "command": ["sh", "-c", PROGRAM, "{{ n }}"],
        "matrix": {"n": {"from": 1, "to": 8}},
        "parse": "csv",
        "metrics": {"rate": {"unit": "GB/s", "better": "higher"}},
    },
    "dot": {"benchmark": "dot", "max_time": 0.03, "tolerance_percent": 99, "matrix": {"n": [1, 2, 3]}},
}
# Its worker takes long to start, so a trial of few kills leaves this suite out.
FUNCTION_SUITE = {
    "python": "own.py:work",
    "max_time": 0.03,
    "tolerance_percent": 99,
    "relative_to": {"n": 1},
    "matrix": {"n": [1, 2]},
}
FEW_KILLS = 20
FUNCTION = """
import time

def work(n):
    with open("starts", "a") as starts:
        print(f"c/own/n={n}", file=starts)
    return lambda: time.sleep(0.005)
"""
RUN = ("run", "c.json", "--family=cpu", "--check", "--upload")
HARMS = ("cases lost", "cases repeated", "wrong verdicts", "uploads lost or changed", "errors and tracebacks")


class Trial:
    def __init__(self, seed: int, cases: int) -> None:
        self.random, self.cases = random.Random(seed), cases
        self.kills: Counter[str] = Counter()
        self.harm: Counter[str] = Counter()

    def start(self, kind: str, *arguments: object, lines: int | None = None) -> None:
        """A kill comes a moment after any of the first `lines` of output, so few fall in the start-up."""
        Path("starts").write_text("")
        before = {folder: stored(folder) for folder in run_folders(Path("results"))[-2:]}
        command = [*RUNNER, *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            said = ""
            if lines is not None:
                said = "".join(islice(process.stdout, self.random.randint(0, lines)))
                time.sleep(self.random.random() * self.random.choice([0.03, 0.5]))
                process.send_signal(self.random.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
            said += process.stdout.read()
        self.kills[kind] += process.returncode not in (0, 1, 2, 3)
        if "Traceback" in said or "error:" in said:
            self.harm["errors and tracebacks"] += 1
            print(said)
        for folder in {*before, *run_folders(Path("results"))[-1:]}:
            old, new = before.get(folder, []), stored(folder)
            self.harm["cases lost"] += sum(result not in new for result in old)
            if f"Run {folder.name}:" in said:
                ids = [result["id"] for result in new]
                self.harm["cases lost"] += len(set(re.findall(r"\] passed (\S+):", said)) - set(ids))
                again = set(Path("starts").read_text().split()) & {result["id"] for result in old}
                if "suspect case(s) again" in said:  # a real timing may be one, on a busy machine
                    again = {case for case in again if not case.startswith("c/own/")}
                self.harm["cases repeated"] += len(again - {SUSPECT}) + len(ids) - len(set(ids))

    def night(self, slow: bool, whole: bool = False) -> None:
        Path("figure-1").write_text("50\n" if slow else "100\n")
        known = set(run_folders(Path("results")))
        self.start("run", *RUN, lines=None if whole else self.cases + 4)
        for folder in set(run_folders(Path("results"))) - known:
            for kill in (True, True, False):
                if not (so_far := read_run(folder)).finished:
                    lines = self.cases - len(so_far.results) + 4 if kill else None
                    self.start("resume", "run", "--resume", folder, lines=lines)
            self.harm["wrong verdicts"] += read_run(folder).exit_status != (3 if slow else 0)


def stored(folder: Path) -> list[dict]:
    return [record["result"] for _, record in records(folder) if record["type"] == "result"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments, targets = parser.parse_args(), Targets()
    # These fork, which must come before the server's thread. A short trial has time for the first few.
    at_steps = kill_points.kill_commands(list(kill_points.COMMANDS), arguments.kills // 2, arguments.seed)
    kill_points.report(at_steps, targets)
    suites = SUITES | ({"own": FUNCTION_SUITE} if arguments.kills > FEW_KILLS else {})
    trial = Trial(arguments.seed, cases=13 if "own" in suites else 11)
    server = Sink(seconds=0.05)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["RUNNER_LOCK_DIR"] = scratch
        Path("c.json").write_text(json.dumps({"suites": suites}))
        Path("own.py").write_text(FUNCTION)
        trial.night(slow=False, whole=True)
        while trial.kills.total() < arguments.kills:
            server.is_up = trial.random.random() < 0.2  # or nothing would be left for `upload`
            trial.night(slow=trial.random.random() < 0.5)
            server.is_up = True
            if waiting := len(Outbox(Path("results")).keys("pending")):
                trial.start("upload", "upload", lines=waiting - 1)
        trial.start("upload", "upload")
        folders = run_folders(Path("results"))
        for folder in folders:
            bodies = server.received[f"{folder.name}.http"]
            sent = [json.loads(body)["results"] for body in set(bodies)]
            shown = json.loads(render("json", read_run(folder)))["results"]
            trial.harm["uploads lost or changed"] += sent != [shown]
    repeats = sum(len(bodies) - 1 for bodies in server.received.values())
    print(f"{trial.kills.total()} kills {dict(trial.kills)} in {len(folders)} runs")
    print(f"{repeats} uploads came twice, with the same key and body")
    for harm in HARMS:
        targets.at_most(harm, trial.harm[harm], 0)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
