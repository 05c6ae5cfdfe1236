"""Drives the real command, as users do."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import pytest

from runner.store.journal import Journal
from runner.workflow.machine import Machine

from helpers.forkserver import ForkServer

ROOT = Path(__file__).resolve().parent.parent
RUNNER = [sys.executable, "-m", "runner"]

HAS_GPU = bool(Machine().survey.gpus)
FORK_SERVER = ForkServer()

without_gpu = pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")


def runner(*arguments, status=0, env=None, timeout=300, cold=False):
    """Runs the command to its end. It is forked from a server unless `cold` is set or there is a GPU."""
    done = (subprocess if cold or HAS_GPU else FORK_SERVER).run(
        [*RUNNER, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=timeout,
    )
    assert done.returncode == status, done.stderr + done.stdout
    assert "Traceback" not in done.stderr and "a bug in runner" not in done.stderr, done.stderr
    return done


def runner_json(*arguments, **options):
    return json.loads(runner(*arguments, "--format", "json", **options).stdout)


def start_runner(*arguments, env=None):
    """Starts the command in a new interpreter."""
    return subprocess.Popen(
        [*RUNNER, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    )


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def store(run, results="results"):
    folder = Path(results, run.id)
    folder.mkdir(parents=True)
    with Journal(folder) as journal:
        journal.begin(replace(run, finished=None, check=None))
        for each in run.results:
            journal.add(each)
        if run.check:
            journal.add_check(run, ())
        if run.finished:
            journal.append("end", time=run.finished, state={})
    return folder


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def missing(reason):
    """Skips the test for lack of a program or library. In CI, which installs them all, it fails the test."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, path=None):
    return shutil.which(name, path=path) or missing(f"needs the program {name}")


def capture(name):
    """Returns the path of another project's log or config. Without that folder the test skips, in CI too."""
    folder = os.environ.get("RUNNER_CAPTURES")
    if not (folder and (ROOT / folder).is_dir()):
        pytest.skip("needs the folder of outside captures, in RUNNER_CAPTURES")
    return ROOT / folder / name
