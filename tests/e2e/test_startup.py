"""Most tests fork the command with everything imported. These check what that could hide."""

import pkgutil
from pathlib import Path

import pytest

from runner.cli import commands

from support import runner, runner_json, write

CONFIG = """
    suites:
      built_in: {benchmark: dot, timing: fixed, iterations: 2, matrix: {n: 8}}
      mine:
        command: [sh, -c, 'echo "$MARK" > seen; echo rate; echo 5']
        parse: csv
        metrics: {rate: {unit: GB/s, better: higher}}
"""


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(commands.__path__)])
def test_each_command_imports_in_a_new_interpreter(name):
    assert runner(name, "--help", cold=True).stdout.startswith(f"usage: runner {name}")


def test_a_forked_run_and_a_cold_one_are_one_series():
    """The two have different hash seeds, so the order of a set cannot be part of a series' identity."""
    write("c.yaml", CONFIG)
    for cold in (True, False):
        flags = ("--family=cpu", "--check", "--set=defaults.tolerance_percent=99")
        results = runner_json("run", "c.yaml", *flags, env={"MARK": str(cold)}, cold=cold)["results"]
        assert [result["status"] for result in results] == ["passed"] * 2
        assert Path("seen").read_text() == f"{cold}\n"
    assert results[1]["metrics"][0]["verdict"]["baseline"] == 5
