"""The package works away from its checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, program


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_copy_runs_the_shipped_config(source):
    copy, git = Path("copy").absolute(), program("git")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "results", "dist"))
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir=dist", copy)  # via the sdist
        (requirement,) = Path("dist").glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "."],
        ):
            call(git, *step, cwd=copy)
        requirement = f"git+file://{copy}"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--check-build-dependencies")
    call(sys.executable, "-m", "pip", "install", *offline, "--no-compile", "--target=site", requirement)
    shutil.rmtree(copy)

    env = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    where = call(
        sys.executable, "-c", "import runner.resources as r; print(r.TEMPLATES / 'kernels')", env=env
    )
    assert Path(where.strip()).is_relative_to(Path.cwd()) and Path(where.strip()).is_dir()
    flags = ("--filter=dot", "--set=defaults.max_time=0.02", "--format=json")
    printed = call("site/bin/runner", "run", "rocblas", *flags, env=env)
    assert [result["status"] for result in json.loads(printed)["results"]] == ["passed"] * 6
