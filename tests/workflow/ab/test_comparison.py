"""`runner ab`, with programs that print chosen figures and with two real BLAS builds."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from runner.cli import build_parser

from helpers.libraries import debian_library
from support import ROOT, runner, runner_json, write

CONFIG = """
    suites:
      work:
        command: [bench, "{{ name }}"]
        matrix: {name: [x, y]}
        metrics: {rate: {unit: GB/s, better: higher, pattern: 'rate (\\S+)'}}
"""
SIDES = ("--a", "bin-dir=a", "--b", "bin-dir=b")


def sides(a="echo rate 100", b="echo rate 100", config=CONFIG):
    for name, script in (("a", a), ("b", b)):
        write(f"{name}/bench", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return "ab", write("mine.yaml", config), *SIDES


def verdicts(run):
    return {each["id"].rpartition("=")[2]: each["metrics"][0]["verdict"] for each in run["results"]}


def test_a_slower_case_fails_the_gate_and_the_others_stop_early():
    run = runner_json(*sides(b="[ $1 = y ] && echo rate 90 || echo rate 101"), status=3)
    found = verdicts(run)
    assert (found["x"]["outcome"], found["y"]["outcome"]) == ("same", "regressed")
    assert (found["y"]["baseline"], found["y"]["interval_percent"]) == (100, [-10, -10])
    assert found["x"]["pairs"] == 6 <= found["y"]["pairs"]
    assert runner_json("show", "latest", status=0)["results"] == run["results"]


def test_the_sides_take_turns_in_balanced_order():
    scripts = (f"echo {name} >> turns; echo rate {rate}" for name, rate in (("a", 100), ("b", 120)))
    assert verdicts(runner_json(*sides(*scripts), "--filter", "name=x"))["x"]["outcome"] == "improved"
    turns = "".join(Path("turns").read_text().split())
    assert {turns[start : start + 4] for start in range(0, len(turns) - 3, 4)} <= {"abba", "baab"}


def test_the_result_stays_out_of_the_history():
    runner(*sides(b="echo rate 500"))
    run = runner_json("run", "mine.yaml", "--bin-dir", "a", "--check")
    assert {each["outcome"] for each in verdicts(run).values()} == {"new"}


def test_like_sides_are_pointed_out_and_a_variable_sets_them_apart():
    words = sides(*["echo rate ${RATE:-100}"] * 2)
    assert "byte for byte the same program" in runner(*words).stdout
    done = runner(*words, "--b", "env.RATE=50", "--b", "env.MY_TOKEN=hunter2hunter2", status=3)
    assert "byte for byte" not in done.stdout
    stored = "".join(path.read_text() for path in Path("results").rglob("*.json*"))
    assert "hunter2" not in done.stdout + done.stderr + stored


@pytest.mark.parametrize(
    ("b", "more", "message"),
    [
        ("[ $1 = y ] && exit 7; echo rate 100", (), "exited with status 7"),
        ("echo rate 100", ("--b", "set=suites.work.matrix.name=[x]"), "exists only on A"),
    ],
)
def test_a_case_that_b_fails_or_lacks_fails_the_gate_unless_it_is_allowed(b, more, message):
    assert message in runner(*sides(b=b), *more, status=1).stdout
    runner(*sides(b=b), *more, "--allow-missing", "name=x", status=1)
    assert message in runner(*sides(b=b), *more, "--allow-missing", "name=y").stdout


def test_a_filter_may_name_a_case_that_only_one_side_has():
    words = (*sides(), "--b", "set=suites.work.matrix.name=[z]", "--filter")
    assert "exists only on A" in runner(*words, "name=x", status=1).stdout
    assert "A has no such case" in runner(*words, "name=z", status=1).stdout


def test_a_case_that_b_mends_passes_but_something_must_be_compared():
    assert "fails on A" in runner(*sides(a="[ $1 = y ] && exit 1; echo rate 100")).stdout
    assert "nothing was compared" in runner(*sides(a="exit 1"), status=1).stdout


def test_the_budget_ends_a_noisy_case_and_a_hung_one():
    def noisy(low, high):
        return f"if [ -e flip ]; then rm flip; echo rate {low}; else touch flip; echo rate {high}; fi"

    short = ("--budget", "1s", "--filter", "name=x")
    assert "is not ruled out" in runner(*sides(b=noisy(1, 10000)), *short, status=1).stdout
    assert "any loss is under 10%" in runner(*sides(b=noisy(99, 101.01)), *short, "--tolerance", "0").stdout
    assert "the budget ended before" in runner(*sides(b="sleep 60"), *short, status=1, timeout=20).stdout


def test_limits_hold_for_b():
    config = CONFIG + "        expect: {rate: [{min: 200}]}\n"
    assert "below the expected minimum" in runner(*sides(config=config), status=1).stdout


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--b", "libary=x"), "did you mean 'library'"),
        (("--b", "build"), "expected KEY=VALUE"),
        (("--b", "bin-dir=a"), "given twice"),
        (("--build", "make"), "neither side has one"),
        (("--set", "suites.work.command=[absent]"), "cannot run absent"),
        (("--filter", "name=z"), "matches no case"),
    ],
)
def test_bad_usage_is_refused(more, message):
    assert message in runner(*sides(), *more, status=2).stderr
    assert not Path("results").exists()


def test_the_reference_blas_is_slower_than_openblas():
    fast, slow = (debian_library(f"{name}/libblas.so.3") for name in ("openblas-pthread", "blas"))
    suites = {"gemm": {"benchmark": "gemm", "matrix": {"size": 128}}}
    words = ("ab", write("mine.json", json.dumps({"suites": suites})), "--family", "cpu")
    (result,) = runner_json(*words, "--a", f"library={fast}", "--b", f"library={slow}", status=3)["results"]
    assert result["software"]["path"] == str(slow.resolve())
    assert result["metrics"][0]["verdict"]["interval_percent"][1] < -20
    assert result["details"]["verification"]


def test_a_users_function_gets_new_processes_and_the_waiting_one_is_stopped():
    source = """
        import os, time, psutil
        def wait():
            others = [each for each in psutil.Process().parent().children() if each.pid != os.getpid()]
            with open(os.environ["SEEN"], "a") as file:
                print(os.getpid(), *(each.status() for each in others), file=file)
            return lambda: time.sleep(float(os.environ["SECONDS"]))
    """
    write("kernels.py", source)
    config = write("mine.yaml", "suites: {wait: {python: 'kernels.py:wait'}}")
    both = ("--a", "env.SECONDS=0.003", "--b", "env.SECONDS=0.001", "--family", "cpu")
    (result,) = runner_json("ab", config, *both, env={"SEEN": str(Path("seen").absolute())})["results"]
    verdict, seen = result["metrics"][0]["verdict"], Path("seen").read_text().splitlines()
    assert verdict["outcome"] == "improved"
    assert len({line.split()[0] for line in seen}) == 2 * verdict["pairs"] < len(seen)
    assert sum("stopped" in line for line in seen) > len(seen) / 2


def test_the_workflow_example_calls_real_flags():
    (job,) = yaml.safe_load((ROOT / "docs/examples/pull-request.yml").read_text())["jobs"].values()
    (command,) = [step["run"] for step in job["steps"] if "runner ab" in step.get("run", "")]
    arguments = build_parser("ab").parse_args(shlex.split(command)[1:])
    assert arguments.a == ["rev=HEAD^1"] and arguments.budget < 60 * job["timeout-minutes"]


def test_one_failed_turn_of_a_does_not_let_a_loss_pass():
    flaky = "echo >> $1; [ $1 = y -a $(wc -l < $1) = 3 ] && exit 1; echo rate 100"
    run = runner_json(*sides(flaky, "[ $1 = y ] && echo rate 50 || echo rate 100"), status=3)
    assert verdicts(run)["y"]["outcome"] == "regressed"
    assert "Left out 1 turn(s) that failed on A" in " ".join(run["run"]["check"]["notes"])


def test_results_that_cannot_be_stored_are_refused_before_measuring():
    done = runner(*sides("touch ran"), "--results", "mine.yaml/results", status=2)
    assert "cannot write results" in done.stderr and not Path("ran").exists()
