"""A resume goes on only with what the run began with. The program is a synthetic script."""

import hashlib
import json
from pathlib import Path

import pytest

from helpers.standins import config, run
from support import runner, write

SUITE = {
    "command": ["bench", "{{ n }}"],
    "matrix": {"n": [1, 2]},
    "metrics": {"g": {"better": "higher"}},
    "version_pattern": r"^bench (\S+)",
}
SCRIPT = '#!/bin/sh\necho "bench $(cat version)"; echo g; echo ${SPEED:-10}\n'


def install(folder="rocm/bin", script=SCRIPT):
    write(f"{folder}/bench", script).chmod(0o755)


@pytest.fixture(autouse=True)
def half_done():
    install()
    write("version", "1.0")
    write("rocm/.info/version", "7.0.0")
    write("vars.env", "SPEED=100")
    (first, _) = run(config(s=SUITE), "--bin-dir=rocm/bin", "--env-file=vars.env")
    (journal,) = Path("results").glob("2*/journal.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    return first


def test_a_result_records_what_ran(half_done):
    path = Path("rocm/bin/bench").absolute()
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert half_done["software"] == {"path": str(path), "sha256": digest, "version": "1.0"}
    assert half_done["details"]["command"] == f"{path} 1"


def test_it_keeps_the_env_file_and_takes_new_limits():
    config(s=SUITE | {"expect": {"g": {"min": 50}}, "timeout": 99})
    assert [result["metrics"][0]["value"] for result in run("--resume=latest")] == [100, 100]


@pytest.mark.parametrize(
    ("change", "flags", "reason"),
    [
        (lambda: install(script=SCRIPT + "#"), [], "the content of c/s's program"),
        (lambda: install("rocm/other"), ["--bin-dir=rocm/other"], "the path of c/s's program"),
        (
            lambda: write("version", "1.1"),
            [],
            "the version of c/s's program or library changed from 1.0 to 1.1",
        ),
        (lambda: write("rocm/.info/version", "7.1.0"), [], "ROCm version changed"),
        (lambda: write("vars.env", "SPEED=50"), [], "another value to SPEED"),
        (
            lambda: write("vars.env", "SPEED=100\nHTTPS_PROXY=x\nA_TOKEN=abcdef\nHSA_XNACK=1"),
            [],
            "no --env-file set HSA_XNACK when",
        ),
        (lambda: Path("vars.env").unlink(), [], "another value to SPEED"),
        (lambda: config(s=SUITE | {"env": {"A": "1"}}), [], "suite c/s has changed its env"),
    ],
)
def test_another_setup_is_refused(change, flags, reason):
    change()
    assert reason in runner("run", "--resume=latest", *flags, status=2).stderr
    assert len(json.loads(runner("show", "latest", "--format=json").stdout)["results"]) == 1
