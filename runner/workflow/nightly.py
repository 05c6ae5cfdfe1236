"""Runs one night within a deadline: lock, measure, check, upload and report."""

import fcntl
import hashlib
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.errors import UsageError
from runner.model import Run
from runner.store.journal import Busy, read_run
from runner.store.outbox import Outbox
from runner.upload import messages
from runner.workflow import night_build, night_errors
from runner.workflow.deadline import DeadlineReached, Terminated, until
from runner.workflow.run import Observer, RunOptions, running
from runner.workflow.selection import Selection
from runner.workflow.uploads import Uploads

# How long a dead server may hold a night up.
PATIENCE_SECONDS = 15
# First measurements stop at this share of the deadline.
_MEASURING = 0.75
# Repeat measurements stop at this share, or this many seconds before the end if that is later.
_CHECKING = 0.85
_CLOSING_SECONDS = 120


@contextmanager
def _locked(results: Path, selection: Selection, machine: str) -> Iterator[None]:
    """Holds the night's lock, or refuses at once, so that nights do not pile up behind a stuck one."""
    what = repr((machine, selection.device, sorted(selection.anchored().configs))).encode()
    with ExitStack() as stack:
        try:
            results.mkdir(parents=True, exist_ok=True)
            path = results / f".nightly-{hashlib.sha256(what).hexdigest()[:12]}.lock"
            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(f"another nightly of these configs is still going in {results}") from None
        except OSError as error:
            raise UsageError(f"cannot write results to {results}: {error.strerror}") from error
        yield


class Night:
    """A night's steps, under one deadline. Unless `uploading`, only the webhook is sent anything."""

    def __init__(self, results: Path, observer: Observer, seconds: float, uploading: bool) -> None:
        self._results, self._observer, self._uploading = results, observer, uploading
        self._uploads: Uploads | None = None  # once the night's settings have proved sound
        start = time.monotonic()
        self._end = start + seconds
        self._measure_until = start + seconds * _MEASURING
        self._check_until = max(start + seconds * _CHECKING, self._end - _CLOSING_SECONDS)

    @contextmanager
    def reporting_errors(
        self, selection: Selection, options: RunOptions, begun: Callable[[], Run | None]
    ) -> Iterator[None]:
        """Stores an error from the block, sends it to the webhook and puts it in the report, then raises it.

        `begun` returns the night's run, if it has begun. Nothing is stored while that run, or another night's
        that is still going, is unfinished: it is already red, and must stay the latest to be resumed.
        """
        try:
            yield
        except (Exception, Terminated) as error:
            if not self._uploads:
                night_errors.load_sound_lines(options.request.get("env_files", ()))
            record = night_errors.record_of(error, selection, options)
            try:
                run = begun()
                is_unfinished = run and run.folder and not read_run(run.folder).finished
                if not is_unfinished and not isinstance(error, Busy):
                    night_errors.store(self._results, record)
            except (UsageError, OSError) as second:
                self._observer.say(f"The night's error was not recorded: {second}")
            self._send_error(record)
            self._report(record)
            raise

    def measure(
        self, selection: Selection, options: RunOptions, uploads: Uploads, build: str | None = None
    ) -> Run:
        """Builds if asked, runs and checks the configs, and queues the run's uploads."""
        self._uploads = uploads
        options = replace(
            options,
            check=True,
            request={**options.request, "nightly": True, "upload": self._uploading and uploads.takes_runs},
            measure_until=self._measure_until,
            check_until=self._check_until,
        )
        with _locked(self._results, selection, options.machine or socket.gethostname()), ExitStack() as stack:
            if build:
                options = night_build.build(build, self._results, options, self._observer.say)
            finished = stack.enter_context(running(selection, self._results, self._observer, options=options))
            if self._uploading:
                uploads.post(finished)
            if finished.exit_status and "webhook" in uploads.targets:
                uploads.queue([messages.alarm(finished)])
        return finished

    def finish(self, finished: Run, uploads: Uploads) -> None:
        """Delivers the uploads and refreshes the report."""
        uploads.deliver(self._end, None if self._uploading else ["webhook"])
        self._report(finished)

    def _send_error(self, record: Run) -> None:
        """Sends the webhook, even if the results folder cannot be written, and earlier nights' uploads."""
        uploads = self._uploads or Uploads(self._results, self._observer.say, PATIENCE_SECONDS, strict=False)
        notice = [messages.error_notice(record)] if "webhook" in uploads.targets else []
        with ExitStack() as stack:
            if not uploads.queue(notice):
                uploads.outbox = Outbox(Path(stack.enter_context(TemporaryDirectory())))
                uploads.queue(notice)
            uploads.deliver(only=None if self._uploads and self._uploading else ["webhook"])

    def _report(self, run: Run) -> None:
        """Refreshes the report. If that fails on a red night, its verdict replaces the old report."""
        from runner.workflow.report import write_report, write_verdict_only

        try:
            with until(self._end):
                return self._observer.say(f"Report: {write_report(self._results)}")
        except DeadlineReached:
            why = "No time was left to write the whole report; `runner report` writes it"
        except (UsageError, OSError) as error:
            why = f"The report could not be written: {error}"
        self._observer.say(why)
        if run.exit_status and not run.is_trial:
            with suppress(UsageError, OSError):
                write_verdict_only(self._results, run, why)
