"""Progress on stderr: a bar on a terminal, and a line for each case in a log."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from runner.cli.messages import say
from runner.exports.text import figure, printable
from runner.model import Job, Result, Run
from runner.work import NOT_VERIFIED
from runner.workflow.run import Observer


class Progress(Observer):
    """A `quiet` one prints no line for a case, as a summary follows."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self.run: Run | None = None
        self._bar: Any = None
        self._done = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def say(self, message: str) -> None:
        with nullcontext() if self._bar is None else self._bar.external_write_mode(sys.stderr):
            say(message)

    def begin(self, run: Run, jobs: Sequence[Job]) -> None:
        self.run, self._done = run, len(run.results)
        announcements: dict[str, None] = {}
        for device, backend in dict.fromkeys((job.device, job.backend) for job in jobs):
            what = f"the CPU, not a GPU: {device.name}" if device.vendor == "cpu" else device.name
            if backend == "native":
                what = f"with native programs, on a machine with {device.name}"
            family = run.request.get("family") or ", ".join(device.families)
            announcements[f"Measuring {what} (back end {backend}; family {family})"] = None
        for line in announcements:
            self.say(line)
        self.say(f"Run {run.id}: {len(jobs)} of {run.planned} cases to do, in {run.folder}")
        if sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{percentage:3.0f}% |{bar}| {n}/{total}, {remaining} left{postfix}"
            self._bar = tqdm(
                total=run.planned, initial=self._done, bar_format=layout, leave=False, smoothing=0.1
            )

    def remeasuring(self, jobs: Sequence[Job]) -> None:
        if not self._quiet:
            self.say(f"Measuring {len(jobs)} suspect case(s) again")

    def finished(self, result: Result) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.set_postfix_str(printable(result.suite), refresh=False)
            self._bar.update()
        if self.run and not self._quiet and (self._bar is None or result.is_failure):
            headline = "".join(f"{figure(metric.value)} {metric.unit}" for metric in result.metrics[:1])
            headline += f" ({NOT_VERIFIED})" * result.is_unverified
            where = f" on {result.device}" if len(self.run.environment["devices"]) > 1 else ""
            count = f"[{self._done}/{self.run.planned}]"
            self.say(f"{count} {result.status} {result.id}{where}: {result.reason or headline}")
