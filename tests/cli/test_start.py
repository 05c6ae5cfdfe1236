"""`runner init` and completion."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.runs import mixed_run
from support import program, runner, runner_json, store, write


def test_the_starter_config_runs():
    assert "runner run benchmarks.yaml" in runner("init").stdout
    runner("validate", "benchmarks.yaml")
    results = runner_json("run", "benchmarks.yaml", "--family", "cpu", "--set", "defaults.max_time=0.02")
    assert [result["status"] for result in results["results"]] == ["passed"] * 11


def test_the_starter_is_the_same_as_json_and_its_comment_is_a_suite():
    runner("init")
    runner("init", "new/benchmarks.JSON")
    assert runner_json("plan", "new/benchmarks.JSON") == runner_json("plan", "benchmarks.yaml")
    head, _, example = Path("benchmarks.yaml").read_text().partition("  # mine:")
    write("mine.yaml", head + "  mine:" + example.replace("  # ", "  "))
    assert "mine/mine/n=4096" in runner("plan", "mine.yaml").stdout


def test_init_overwrites_nothing():
    mine = write("benchmarks.yaml", "mine")
    assert "exists already" in runner("init", ".", status=2).stderr
    assert mine.read_text() == "mine"


def shell(name, script):
    launcher = write("bin/runner", f'#!/bin/sh\nexec "{sys.executable}" -m runner "$@"\n')
    launcher.chmod(0o755)
    env = os.environ | {"PATH": f"{launcher.parent.absolute()}:{os.environ['PATH']}", "HOME": str(Path.cwd())}
    done = subprocess.run([program(name), "-c", script], capture_output=True, text=True, env=env, check=True)
    return done.stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("runner repo", ["report"]),
        ("runner run rocb", ["rocblas"]),
        ("runner run mi", ["mine.yaml"]),
        ("runner run rocblas --tim", ["--timing"]),
        ("runner show latest --format github-", ["github-bigger", "github-smaller"]),
        ("runner show --results old 2026", [mixed_run().id]),
        ("runner fleet resume 2026", ["20260101-fleet"]),
    ],
)
def test_bash_completes(line, offered):
    write("mine.yaml", "")
    write("mine.txt", "")
    write("results/fleets/20260101-fleet/fleet.json", "{}")
    store(mixed_run(), "old")
    script = f"""
        eval "$(runner completion bash)"
        COMP_LINE='{line}' COMP_POINT={len(line)}
        $(complete -p runner | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    assert [word for word in shell("bash", script).split() if not word.startswith("rocblas-")] == offered


def test_fish_completes():
    assert shell("fish", "runner completion fish | source; complete -C 'runner ini'").split()[0] == "init"


def test_zsh_takes_the_script():
    script = 'autoload compinit; compinit -u; eval "$(runner completion zsh)"; echo $_comps[runner]'
    assert "argcomplete" in shell("zsh", script)


@pytest.mark.parametrize("flag", ["--bin-dir", "--library"])
def test_an_empty_path_is_refused(flag):
    assert f"{flag}: the path is empty" in runner("run", "rocblas", flag, "", status=2).stderr
