"""Error rates of `runner ab`, hyperfine and `asv continuous` on a noisy machine, with the same work and time.

Each tool compares two builds of a 20-case program, `--count` times with identical builds and as often with a
4% loss in one case. The tools take turns. The rates come from resampling what they measured.
Needs cc, git, hyperfine and asv.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import psutil
from common import RUNNER, Targets
from scipy.stats import ttest_ind

from runner.judge.paired.decision import Criteria, Pair, decide

CASES, SLOW_CASE, RESAMPLES = range(1, 21), 7, 1000
KINDS = ("identical", "slower")
SOURCE = """
#include <stdlib.h>
int main(int count, char **words) {
    long steps = atoi(words[1]) == %d ? 1000000 / 0.96 : 1000000;
    volatile double x = 1;
    while (steps--) x = x * 1.0000001 + 1e-9;
}
"""
ASV_SUITE = """
import subprocess, sys
def time_spin(case): subprocess.run([sys.prefix + "/bin/spin", str(case)], check=True)
time_spin.params, time_spin.number, time_spin.warmup_time = list(range(1, 21)), 1, 0
"""
ASV_CONFIG = {
    **{"version": 1, "project": "spin", "repo": ".", "branches": ["HEAD"], "environment_type": "virtualenv"},
    **{"build_command": [], "uninstall_command": []},
    "install_command": [f"{shutil.which('cc')} -O1 {{build_dir}}/spin.c -o {{env_dir}}/bin/spin"],
}


def call(*words, check=True):
    return subprocess.run(list(map(str, words)), check=check, capture_output=True, text=True)


def prepare():
    """Makes a repository whose tags are the builds, and a folder with the program of each."""
    call("git", "init")
    Path("benchmarks").mkdir()
    Path("benchmarks/__init__.py").write_text("")
    Path("benchmarks/spin.py").write_text(ASV_SUITE)
    Path("asv.conf.json").write_text(json.dumps(ASV_CONFIG))
    suite = {"command": ["spin", "{{ case }}"], "matrix": {"case": list(CASES)}}
    Path("spin.json").write_text(json.dumps({"suites": {"spin": suite}}))
    for name in ("base", *KINDS):
        Path("spin.c").write_text(SOURCE % (SLOW_CASE if name == "slower" else 0))
        call("git", "add", "spin.c")
        call(
            "git",
            "-c",
            "user.name=bench",
            "-c",
            "user.email=b@example.org",
            "commit",
            "--allow-empty",
            "-m",
            name,
        )
        call("git", "tag", f"at-{name}")
        Path(name).mkdir()
        call("cc", "-O1", "spin.c", "-o", f"{name}/spin")
    os.environ["HOME"] = str(Path.cwd())  # asv writes its machine file there
    call("asv", "machine", "--yes")
    asv("identical", 2)  # makes its environment, which is not to be timed


def ours(kind, seconds):
    sides = ("--a", "bin-dir=base", "--b", f"bin-dir={kind}")
    done = call(*RUNNER, "ab", "spin.json", *sides, "--budget", seconds, "--format", "json", check=False)
    results = json.loads(done.stdout)["results"]
    verdicts = [each["metrics"][0]["verdict"] for each in results]
    red = [verdict["outcome"] == "regressed" or verdict.get("too_noisy", False) for verdict in verdicts]
    return {
        "red": {"runner ab": red},
        "verdicts": verdicts,
        "pairs": [each["details"]["pairs"]["time"] for each in results],
    }


def hyperfine(kind, runs):
    """It gives no verdict, so its figures are read in the two usual ways, with our tolerance of 2%."""
    commands = [f"{side}/spin {case}" for case in CASES for side in ("base", kind)]
    call("hyperfine", "--shell=none", "--runs", runs, "--export-json", "hyperfine.json", *commands)
    found = json.loads(Path("hyperfine.json").read_text())["results"]
    summary, welch = [], []
    for a, b in zip(found[::2], found[1::2], strict=True):
        ratio = b["mean"] / a["mean"]
        spread = ratio * math.hypot(a["stddev"] / a["mean"], b["stddev"] / b["mean"])
        summary.append(ratio > 1.02 and ratio - spread > 1)
        welch.append(ratio > 1.02 and bool(ttest_ind(a["times"], b["times"], equal_var=False).pvalue < 0.05))
    return {"red": {"hyperfine, ratio ± its deviation": summary, "hyperfine, Welch's test": welch}}


def asv(kind, runs):
    commits = ("at-base", f"at-{kind}")
    call("rm", "-rf", *Path("results").glob("*/*virtualenv*.json"))
    attributes = ("--attribute", "rounds=2", "--attribute", f"repeat={runs // 2}")
    done = call("asv", "continuous", *commits, "--interleave-rounds", *attributes, check=False)
    assert "BENCHMARKS" in done.stdout, done.stdout + done.stderr
    return {"commits": commits}


def asv_verdicts(commits):
    red = {}
    for factor in (1.1, 1.02):
        table = call("asv", "compare", *commits, "--factor", factor).stdout
        worse = re.findall(r"^\| \+ .*time_spin\((\d+)\)", table, re.MULTILINE)
        red[f"asv continuous --factor {factor}"] = [str(case) in worse for case in CASES]
    return {"red": red}


def timed(tool, *arguments):
    started = time.perf_counter()
    return tool(*arguments), time.perf_counter() - started


def measure(count, seconds):
    """Yields each comparison. The other tools get as many runs as fill the time that ours may take."""
    each_run = timed(hyperfine, "identical", 5)[1] / 5
    start_up = timed(asv, "identical", 2)[1] - 2 * each_run
    # With fewer than 16 runs a side, asv would have little chance to show a difference.
    amounts = {
        ours: seconds,
        hyperfine: round(seconds / each_run),
        asv: max(16, round((seconds - start_up) / each_run)),
    }
    for _ in range(count):
        for kind in KINDS:
            for tool, amount in amounts.items():
                psutil.cpu_percent()
                found, taken = timed(tool, kind, amount)
                facts = {"kind": kind, "seconds": taken, "busy": psutil.cpu_percent()}
                yield facts | (asv_verdicts(found["commits"]) if tool is asv else found)


def pairs_of(cases):
    return [
        Pair(*each, "lower")
        for case in cases
        for each in zip(case["a"], case["b"], case["gain"], strict=True)
    ]


def replay(pools, seconds, chance):
    """Runs our rule on pairs drawn from each case's pool, until their time is up. Returns what is red."""
    criteria, pairs = Criteria(2, len(pools), min_pairs=6), [[] for _ in pools]
    going = list(range(len(pools)))
    while going and seconds > 0:
        for case in going:
            pairs[case].append(pair := chance.choice(pools[case]))
            seconds -= 1.3 * (pair.a + pair.b) / 1e6  # with what it costs to start and read a program
        going = [case for case in going if decide(pairs[case], criteria).outcome == "inconclusive"]
    verdicts = (decide(each, criteria, last=case in going) for case, each in enumerate(pairs))
    return [verdict.category in ("regressed", "too noisy") for verdict in verdicts]


def resampled(name, real, kind, seconds, chance):
    """Returns which cases are red in one new comparison, made from the timings of a real one.

    The other tools judge each case alone on a fixed count of timings, so they have whole cases drawn.
    """
    trial = chance.choice([each for each in real if each["kind"] == kind])
    slow = [each for each in real if each["kind"] == "slower"]
    at, unchanged = SLOW_CASE - 1, [case - 1 for case in CASES if kind == "identical" or case != SLOW_CASE]
    if "pairs" not in trial:
        red = [trial["red"][name][chance.choice(unchanged)] for _ in CASES]
        return red if kind == "identical" else [*red[:at], trial["red"][name][at], *red[at + 1 :]]
    pools = [pairs_of(trial["pairs"][case] for case in unchanged)] * len(CASES)
    if kind == "slower":
        pools[at] = pairs_of(each["pairs"][at] for each in slow)
    return replay(pools, seconds, chance)


def report(trials, seconds):
    targets, rates = Targets(), {}
    busy = [trial["busy"] for trial in trials]  # the measured program itself makes up one core
    print(f"The cores were {min(busy):.0f} to {max(busy):.0f}% busy, and {median(busy):.0f}% at the median")
    for name in dict.fromkeys(name for trial in trials for name in trial["red"]):
        real, chance = [trial for trial in trials if name in trial["red"]], random.Random(0)
        alarms = [any(t["red"][name]) for t in real if t["kind"] == "identical"]
        misses = [not t["red"][name][SLOW_CASE - 1] for t in real if t["kind"] == "slower"]
        same, slower = ([resampled(name, real, k, seconds, chance) for _ in range(RESAMPLES)] for k in KINDS)
        times = [trial["seconds"] for trial in real]
        rates[name] = 100 * fmean(map(any, same)), 100 * fmean(not red[SLOW_CASE - 1] for red in slower)
        print(
            f"{name}: {sum(alarms)} of {len(alarms)} false alarms, {sum(misses)} of {len(misses)} missed; "
            f"resampled {rates[name][0]:.1f}% and {rates[name][1]:.1f}%; "
            f"median {median(times):.1f} s, longest {max(times):.1f} s"
        )
    alarms, misses = rates.pop("runner ab")
    targets.at_most("false alarms", alarms, 1, "%")
    targets.at_least("losses caught", 100 - misses, 95, "%")
    targets.at_most(
        "both errors, against half of the best other's",
        alarms + misses,
        min(map(sum, rates.values())) / 2,
        "%",
    )
    targets.at_most("longest comparison", max(t["seconds"] for t in trials if "pairs" in t), 60, "s")
    return targets.missed


def bursts(seed):
    """Keeps a core busy for about half of the time, in bursts of up to two seconds."""
    chance = random.Random(seed)
    while True:
        time.sleep(chance.uniform(0, 2))
        end = time.monotonic() + chance.uniform(0, 2)
        while time.monotonic() < end:
            pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10, help="real comparisons of each kind")
    parser.add_argument("--seconds", type=float, default=50, help="for one comparison")
    parser.add_argument("--load", type=int, default=2, help="processes of bursty load to add")
    parser.add_argument("--timings", type=Path, help="a file that keeps the timings; --count 0 only reads it")
    arguments = parser.parse_args()
    for seed in range(arguments.load):
        multiprocessing.Process(target=bursts, args=[seed], daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        timings = (arguments.timings or Path(scratch, "timings.jsonl")).absolute()
        os.chdir(scratch)
        if arguments.count:
            prepare()
            with timings.open("a", buffering=1) as file:
                for trial in measure(arguments.count, arguments.seconds):
                    file.write(json.dumps(trial) + "\n")
        return report(list(map(json.loads, timings.read_text().splitlines())), arguments.seconds)


if __name__ == "__main__":
    raise SystemExit(main())
