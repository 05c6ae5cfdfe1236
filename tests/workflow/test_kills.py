"""Signals that reach a run at awkward moments."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from support import ROOT, runner_json, start_runner, wait_for, write


def test_kills_at_random_points_lose_and_repeat_nothing():
    done = subprocess.run(
        [sys.executable, ROOT / "bench/kills.py", "--kills=8"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_case_that_a_cancellation_reaches_first_has_not_failed():
    script = "[ -e pid ] && exec echo done; echo $$ > part; mv part pid; exec sleep 60"
    write("c.json", json.dumps({"suites": {"s": {"command": ["sh", "-c", script], "require": "done"}}}))
    process = start_runner("run", "c.json", "--family=cpu")
    wait_for(Path("pid").exists)
    os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    time.sleep(0.1)
    process.terminate()
    assert (process.communicate(), process.returncode)[1] == 143
    assert [each["status"] for each in runner_json("run", "--resume", "latest")["results"]] == ["passed"]
