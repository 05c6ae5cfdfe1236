"""A short round of the benchmark that kills runs, resumes and uploads."""

import subprocess
import sys

from support import ROOT


def test_kills_at_random_points_lose_and_repeat_nothing():
    done = subprocess.run(
        [sys.executable, ROOT / "bench/kills.py", "--kills=8"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
