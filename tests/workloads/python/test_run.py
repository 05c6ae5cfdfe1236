"""`python:` suites through the real command."""

import json
from pathlib import Path

import pytest

from runner import read, runs
from runner.exports.analysis import analyses_of

from support import ROOT, runner, runner_json, start_runner, wait_for, without_gpu, write

BRIEF = ("--set", "defaults.max_time=0.02")
EXAMPLES = ROOT / "examples/kernels"


def by_kind(run):
    return {result["params"]["kind"]: result for result in run["results"]}


def test_each_failure_costs_one_case():
    write(
        "k.py",
        """
        import ctypes, os, sys, time
        import numpy as np
        import runner

        print("imported")

        def divide():
            return 1 / 0

        def case(kind, device):
            print("setting up", kind, "on", device.backend, os.environ["MY_TOKEN"])
            if kind == "skip":
                raise runner.Skip(f"no {device.families[-1]}")
            x = np.ones(100)
            calls = {
                "raises": divide,
                "exits": lambda: sys.exit(3),
                "crashes": lambda: ctypes.memset(8, 0, 1),
                "hangs": lambda: time.sleep(100),
                "chatty": lambda: (print("x" * 100_000), x + 1)[1],
                "nothing": None,
            }
            call = calls.get(kind, lambda: x + 1)
            return call and runner.Work(call, lambda: 2 * x)
        """,
    )
    kinds = "first, raises, exits, crashes, hangs, skip, nothing, chatty, last"
    write("c.yaml", f"suites: {{s: {{python: k.py:case, timeout: 2, matrix: {{kind: [{kinds}]}}}}}}")
    env = {"MY_TOKEN": "hunter2hunter2"}
    done = runner("run", "c.yaml", "--backend=cpu", "--format=json", *BRIEF, status=1, env=env)
    results = by_kind(json.loads(done.stdout))
    assert {kind: result["status"] for kind, result in results.items()} == {
        **dict.fromkeys(["first", "chatty", "last"], "passed"),
        **dict.fromkeys(["raises", "exits", "crashes", "nothing"], "failed"),
        **{"hangs": "timeout", "skip": "skipped"},
    }
    assert results["raises"]["reason"] == "ZeroDivisionError: division by zero (k.py:8)"
    assert results["raises"]["log_tail"].count('  File "') == 1
    assert "return 1 / 0" in results["raises"]["log_tail"]
    assert "signal 11" in results["crashes"]["reason"] and results["skip"]["reason"] == "no cpu"
    logs = {kind: (read().folder / result["log"]).read_text() for kind, result in results.items()}
    assert logs["first"] == "imported\nsetting up first on cpu <secret>\n"
    assert logs["hangs"].endswith("setting up hangs on cpu <secret>\n")
    assert len(logs["chatty"]) < 1.1e6 and "bytes are left out" in logs["chatty"]
    assert "setting up" not in done.stderr


def test_an_error_at_import_shows_only_the_users_frames():
    write("pack/k.py", "import no_such_library\ndef case(): ...\n")
    write("c.yaml", "suites: {s: {python: 'pack.k:case'}}")
    (result,) = runner_json("run", "c.yaml", "--backend=cpu", status=1)["results"]
    assert result["reason"] == "ModuleNotFoundError: No module named 'no_such_library' (k.py:1)"
    assert result["log_tail"].count('  File "') == 1


def test_files_of_one_name_do_not_meet_and_run_in_the_configs_folder(monkeypatch):
    for name in "ab":
        write(f"{name}/helper.py", f"NAME = open('{name}/name.txt').read()")
        write(f"{name}/name.txt", name)
        write(f"{name}/k.py", "import helper, runner\ndef case(): raise runner.Skip(helper.NAME)")
    config = write("c.yaml", "suites: {a: {python: a/k.py:case}, b: {python: b/k.py:case}}").absolute()
    monkeypatch.chdir("a")
    runner("run", config, "--backend=cpu", status=1)  # nothing was measured
    assert [result.reason for result in read().results] == ["a", "b"]


def test_a_changed_file_shows_beside_its_regression_and_nothing_passes_for_verified():
    source = "import time\ndef case(): return lambda: time.sleep({})\n"
    write("c.yaml", "suites: {s: {python: k.py:case, timing: fixed, iterations: 3, cold_iterations: 0}}")
    write("k.py", source.format(0.001))
    done = runner("run", "c.yaml", "--backend=cpu")
    assert "us (not verified)" in done.stderr and done.stdout.endswith("1 passed, 1 not verified\n")
    assert "1 was not verified" in runner("show", "latest", "--format", "html").stdout
    write("k.py", source.format(0.031))
    shown = runner("run", "c.yaml", "--backend=cpu", "--check", status=3).stdout
    assert "What changed" in shown and "k.py sha256" in shown
    assert runner("compare", runs()[0].id, "latest", status=3).stdout.count("not verified") == 2
    for format in ("table", "markdown", "csv", "junit", "json", "html", "prometheus", "github-smaller"):
        assert "not verified" in runner("show", "latest", "--format", format).stdout, format


def test_a_cold_case_sets_up_copies():
    write(
        "k.py",
        """
        import numpy as np

        def case(cache):
            print(cache)
            x = np.ones(2**22)
            return lambda: x + 1
        """,
    )
    write("c.yaml", "suites: {s: {python: k.py:case, matrix: {cache: [warm, cold]}}}")
    warm, cold = runner_json("run", "c.yaml", "--backend=cpu", *BRIEF)["results"]
    assert (warm["method"]["cache"], cold["method"]["cache"]) == ("warm", "cold")
    assert warm["details"]["copies"] == 1 < cold["details"]["copies"]
    assert (read().folder / cold["log"]).read_text() == "cold\n" * cold["details"]["copies"]


@pytest.mark.parametrize(
    ("name", "backend", "timer"), [("numpy", "cpu", "host"), ("opencl", "opencl", "events")]
)
def test_examples(name, backend, timer):
    for result in runner_json("run", EXAMPLES / f"{name}.yaml", "--backend", backend, *BRIEF)["results"]:
        assert (result["status"], result["details"]["timer"]) == ("passed", timer)
        assert result["details"]["verification"]["entries"]
    (analysis, *_) = analyses_of(read())
    assert [round(point.intensity, 6) for point in analysis.roofline()] == [0.5] * 4 * (name == "numpy")


@without_gpu
def test_the_llm_config_is_skipped_without_pytorch():
    write("absent/torch.py", "raise ModuleNotFoundError(\"No module named 'torch'\")")
    env = {"PYTHONPATH": f"{Path('absent').absolute()}:{ROOT}"}
    results = runner_json("run", "llm", env=env, status=1)["results"]
    assert {(each["status"], each["reason"][:13]) for each in results} == {("skipped", "needs PyTorch")}


def test_a_suites_python_path_is_searched():
    write("elsewhere/mine.py", "import runner\ndef case(): raise runner.Skip('found')")
    config = write("k.yaml", "suites: {s: {python: 'mine:case', env: {PYTHONPATH: elsewhere}}}")
    assert "found" in runner("run", config, "--backend", "cpu", status=1).stdout


def test_a_killed_run_leaves_no_child_of_the_users_code():
    write(
        "k.py",
        """
        import os, time

        def case():
            if not os.fork():
                os.symlink(f"/proc/{os.getpid()}/cwd", "child")
            time.sleep(60)
        """,
    )
    config = write("k.yaml", "suites: {s: {python: 'k.py:case'}}")
    with start_runner("run", config, "--backend", "cpu") as process:
        wait_for(Path("child").exists)
        process.kill()
    wait_for(lambda: not Path("child").exists(), 20)
