"""Kills commands as they change files, and counts the harm: `python bench/kill_points.py`.

A kill at a random moment would nearly always fall in these commands' start-up. So each command counts the
times that it opens a file to write, renames, removes or starts something, and kills itself at a random
count. Its files must then be as before or as after, and the same command must finish the job.
"""

import argparse
import json
import multiprocessing
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path

import psutil
from common import Targets
from inputs import CALL_LOGS, THEROCK_CONFIGS

from runner import cli
from runner.execute.environment import SECRETS
from runner.store.decisions import renamed, standing_marks
from runner.store.folders import run_folders
from runner.store.journal import read_journal

TOMORROW = f"{datetime.now(UTC) + timedelta(days=1):%F}"
COMMANDS = {
    "rename": "history rename old new",
    "prune": "history prune --keep 1",
    "known": f"baseline known --filter '*' --reason r --until {TOMORROW}",
    "accept": "baseline accept",
    "clear": "baseline clear",
    "convert": "convert rocblas.json --output out.yaml",
    "replay": "replay calls.log --output out.yaml",
    "export": "show latest --format csv=out.csv",
    "nightly": "nightly c.json --no-upload",
    "install": "nightly install c.json --cron --no-upload",
    "ab": "ab c.json --a env.SIDE=a --b env.SIDE=b",
    "ab-workers": "ab dot.json --a env.SIDE=a --b env.SIDE=b --family cpu --tolerance 90",
    "ab-revisions": "ab c.json --a rev=main~4 --b rev=main --build true",
    "bisect": "bisect c.json --good main~4 --bad main",
}
# These stand in for the schedulers, so that the user's own are never touched.
STAND_INS = {
    "crontab": '[ "$1" = - ] || exec cat cron.table; cat > .table && mv .table cron.table',
    "systemctl": "",
    "loginctl": "",
}
HARMS = ("files damaged", "jobs left undone", "leftovers", "processes left running")
EVENTS = ("os.rename", "os.remove", "os.mkdir", "fcntl.flock", "subprocess.Popen", "os.killpg")
_IMPORTED_ONCE = (  # and not in each fork
    *("cli.commands.run", "cli.commands.history", "cli.commands.baseline", "workflow.programs"),
    *("workflow.decisions", "workflow.retention", "exports.formats.table", "workloads.command.spec"),
)
_FORK = multiprocessing.get_context("fork")


def start(line: str, kill_at: int = 0) -> tuple[int | None, int]:
    """Runs a command in a fork. Returns its exit status, and how many steps it took."""
    steps = _FORK.RawValue("i")

    def count(event: str, arguments: tuple) -> None:
        if event in EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            steps.value += 1
            if steps.value == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    def run() -> None:
        with Path("../output").open("w") as output:
            for descriptor in (1, 2):
                os.dup2(output.fileno(), descriptor)
        sys.addaudithook(count)
        sys.exit(cli.main(shlex.split(line)))

    process = _FORK.Process(target=run)
    process.start()
    process.join()
    return process.exitcode, steps.value


def git(*words: str) -> str:
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *words], capture_output=True, text=True, check=True).stdout


def prepare(with_repository: bool) -> None:
    """Fills the working folder with a user's files, and a history in which a suite was renamed."""
    metrics = {"rate": {"unit": "GB/s", "better": "higher"}}
    suite = {"command": ["cat", "figure"], "metrics": metrics, "matrix": {"n": [1, 2]}}
    Path("figure").write_text("rate\n100\n")
    for name in ("old", "old", "old", "new", "new"):
        Path("c.json").write_text(json.dumps({"suites": {name: suite}}))
        assert start("run c.json")[0] == 0
    assert start("baseline pin latest~3")[0] == start("baseline pin latest~2")[0] == 0
    dot = {"benchmark": "dot", "max_time": 0.03, "matrix": {"n": 99}}
    Path("dot.json").write_text(json.dumps({"suites": {"dot": dot}}))
    Path("rocblas.json").write_text(json.dumps(THEROCK_CONFIGS["rocblas.json"](12)))
    Path("calls.log").write_text(CALL_LOGS["rocBLAS"](9))
    Path("out.csv").write_text("an earlier export\n")
    Path("cron.table").write_text("0 1 * * * backup\n")
    if with_repository:
        git("init", "-q", "-b", "main")
        git("add", "c.json")
        for number, rate in enumerate((100, 100, 50, 50, 50)):
            Path("figure").write_text(f"rate\n{rate}\n")
            git("add", "figure")
            git("commit", "-q", "--allow-empty", "-m", f"Commit {number}")


def contents(run_ids: Sequence[str]) -> dict[str, object]:
    """Returns the user's files, and what each of these runs holds. Any run that is damaged raises."""
    files = [*Path().glob("[!.]*.*"), *Path().glob(".config/**/*.env")]
    found: dict[str, object] = {file.name: file.read_bytes() for file in files}
    for folder in run_folders(Path("results")):
        run, marks, renames = read_journal(folder)
        if run.id in run_ids:
            run, marks = renamed(run, marks, renames)
            decisions = {mark.action for mark in standing_marks([marks])}
            found[run.id] = run.results, decisions, set(renames)
    if Path(".git").exists():
        found["checkout"] = git("status", "--porcelain=v2", "--branch", "--untracked-files=no")
    return found


def leftovers() -> list[str]:
    """Returns the half-deleted runs, builds and worktrees that take up room."""
    worktrees = git("worktree", "list").splitlines()[1:] if Path(".git").exists() else []
    return [*worktrees, *map(str, [*Path("results").glob(".pruned-*"), *Path().glob(".cache/*/builds/*")])]


def survivors(mark: str) -> list[psutil.Process]:
    """Returns the processes that have this mark in their environment, once they have had time to end."""
    for _ in range(100):
        everyone = psutil.process_iter(["environ"])
        if not (found := [each for each in everyone if mark in (each.info["environ"] or {}).values()]):
            break
        time.sleep(0.05)
    return found


def kill_commands(names: Sequence[str], kills: int, seed: int) -> Counter[str]:
    """Kills these commands in turn, `kills` times in all. Returns the counts of `HARMS`."""
    harm, chance, turns = Counter[str](), random.Random(seed), Counter(islice(cycle(names), kills))
    for name in SECRETS:  # the addresses of servers
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        template, work = Path(scratch, "template"), Path(scratch, "work")
        os.environ.update(RUNNER_LOCK_DIR=scratch, XDG_CACHE_HOME=str(work / ".cache"))
        os.environ.update(XDG_CONFIG_HOME=str(work / ".config"), PATH=f"{scratch}:{os.environ['PATH']}")
        for name, script in STAND_INS.items():
            Path(scratch, name).write_text(f"#!/bin/sh\n{script}\n")
            Path(scratch, name).chmod(0o755)
        template.mkdir()
        for module in _IMPORTED_ONCE:
            import_module(f"runner.{module}")
        with chdir(template):
            prepare(with_repository=not turns.keys().isdisjoint(("ab-revisions", "bisect")))
            run_ids = [folder.name for folder in run_folders(Path("results"))]
            before = contents(run_ids)

        def fresh_copy() -> chdir:
            shutil.rmtree(work, ignore_errors=True)
            return chdir(shutil.copytree(template, work))

        for name, count in turns.items():
            with fresh_copy():
                status, steps = start(COMMANDS[name])
                assert status in (0, 1, 3), Path("../output").read_text()
                after = contents(run_ids)
            for step in chance.sample(range(1, steps + 1), min(count, steps)):
                with fresh_copy():
                    harm["kills"] += start(COMMANDS[name], step)[0] == -signal.SIGKILL
                    left, now = survivors(scratch), contents(run_ids)
                    for process in left:
                        process.kill()
                    keys = {*before, *after, *now}
                    damaged = [key for key in keys if now.get(key) not in (before.get(key), after.get(key))]
                    # A command that had done its job may refuse to do it again.
                    statuses = (status, 2) if now == after != before else (status,)
                    undone = start(COMMANDS[name])[0] not in statuses or contents(run_ids) != after
                    for kind, found in zip(HARMS, (damaged, undone, leftovers(), left), strict=True):
                        if found:
                            harm[kind] += 1
                            said = Path("../output").read_text()[-300:] if found is True else found
                            print(f"{name}, killed at step {step} of {steps}: {kind}: {said}", flush=True)
    return harm


def report(harm: Counter[str], targets: Targets) -> None:
    print(f"{harm['kills']} kills at counted steps")
    for kind in HARMS:
        targets.at_most(kind, harm[kind], 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=COMMANDS, nargs="+", default=list(COMMANDS))
    parser.add_argument("--kills", type=int, default=130)
    parser.add_argument("--seed", type=int, default=1)
    arguments, targets = parser.parse_args(), Targets()
    report(kill_commands(arguments.only, arguments.kills, arguments.seed), targets)
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
