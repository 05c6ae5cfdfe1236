"""What the scripts here share: they time the real command, from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

RUNNER = [sys.executable, "-m", "runner"]
CAPPED = ["prlimit", f"--as={10**9}", *RUNNER]


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_mb: float
    status: int
    stdout: str
    stderr: str
    cpu_seconds: float  # with its children's; other load on the machine changes this far less


def timed(*command: object, expected: int = 0) -> Timed:
    """Wall time and peak memory of a command. Its stderr is shown only if its status is unexpected."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        said, cpu_seconds = errors.read(), usage.ru_utime + usage.ru_stime
        if process.returncode != expected:
            print(said[-3000:], file=sys.stderr)
        return Timed(seconds, usage.ru_maxrss / 1024, process.returncode, out.read(), said, cpu_seconds)


def run_json(*arguments: object) -> tuple[float, dict[str, Any]]:
    """The wall time and results of `runner run`, which stores them in a scratch folder unless told."""
    with tempfile.TemporaryDirectory() as scratch:
        done = timed(*RUNNER, "run", "--results", scratch, "--format", "json", *arguments)
    return done.seconds, json.loads(done.stdout)


class Targets:
    """Prints each figure beside its target, and remembers any miss."""

    def __init__(self) -> None:
        self.missed = False

    def at_most(self, what: str, value: float, limit: float, unit: str = "") -> None:
        self._report(value <= limit, f"{what}: {value:.4g} {unit} (at most {limit:.4g})")

    def at_least(self, what: str, value: float, limit: float, unit: str = "") -> None:
        self._report(value >= limit, f"{what}: {value:.4g} {unit} (at least {limit:.4g})")

    def _report(self, met: bool, text: str) -> None:
        self.missed |= not met
        print("met   " if met else "MISSED", text, flush=True)
