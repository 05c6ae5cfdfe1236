"""One night: lock, run, check, report, upload and tell, within a deadline."""

import fcntl
import hashlib
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.errors import UsageError
from runner.model import Run
from runner.store.folders import new_run_id
from runner.store.outbox import Outbox
from runner.upload import messages
from runner.workflow.deadline import DeadlineReached, Terminated, until
from runner.workflow.run import Observer, RunOptions, running
from runner.workflow.selection import Selection
from runner.workflow.uploads import Uploads

# Of the deadline: first measurements stop at the one share, and suspects' at the other, or this long
# before the end if that is later. What is left is for the uploads and the report.
_MEASURING, _CHECKING = 0.75, 0.85
_CLOSING_SECONDS = 120


@contextmanager
def _alone(results: Path, selection: Selection, machine: str) -> Iterator[None]:
    """Waiting instead would let nights pile up behind a stuck one."""
    what = repr((machine, selection.device, sorted(selection.anchored().configs))).encode()
    with ExitStack() as stack:
        try:
            results.mkdir(parents=True, exist_ok=True)
            path = results / f".nightly-{hashlib.sha256(what).hexdigest()[:12]}.lock"
            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another nightly of these configs is still going in {results}") from None
        except OSError as error:
            raise UsageError(f"cannot write results to {results}: {error.strerror}") from error
        yield


class Night:
    def __init__(
        self, results: Path, observer: Observer, uploads: Uploads, seconds: float, uploading: bool
    ) -> None:
        """Unless `uploading`, only the webhook is sent anything."""
        self._results, self._observer, self._uploads = results, observer, uploads
        self._uploading = uploading
        start = time.monotonic()
        self._end = start + seconds
        self._measure_until = start + seconds * _MEASURING
        self._check_until = max(start + seconds * _CHECKING, self._end - _CLOSING_SECONDS)

    def work(self, selection: Selection, run_options: RunOptions, publish: Callable[[Run], None]) -> Run:
        run_options = replace(
            run_options,
            check=True,
            request={
                **run_options.request,
                "nightly": True,
                "upload": self._uploading and self._uploads.takes_runs,
            },
            measure_until=self._measure_until,
            check_until=self._check_until,
        )
        machine = run_options.machine or socket.gethostname()
        try:
            with (
                _alone(self._results, selection, machine),
                running(selection, self._results, self._observer, options=run_options) as finished,
            ):
                self._post(finished)
            publish(finished)
        except Terminated:
            self._break_down(machine, ["it was told to stop before it had finished"])
            raise
        except Exception as error:
            self._break_down(machine, error.problems if isinstance(error, UsageError) else [str(error)])
            raise
        self._deliver()
        self._report()
        return finished

    def _post(self, finished: Run) -> None:
        if self._uploading:
            self._uploads.post(finished)
        if finished.exit_status and "webhook" in self._uploads.targets:
            self._uploads.queue([messages.alarm(finished)])

    def _deliver(self) -> None:
        self._uploads.deliver(self._end, None if self._uploading else ["webhook"])

    def _break_down(self, machine: str, problems: Sequence[str]) -> None:
        """Earlier nights' uploads still go, and the webhook hears even of a folder that cannot be written."""
        notice = (
            [messages.breakdown(new_run_id(), machine, problems)]
            if "webhook" in self._uploads.targets
            else []
        )
        with ExitStack() as stack:
            if not self._uploads.queue(notice):
                self._uploads.outbox = Outbox(Path(stack.enter_context(TemporaryDirectory())))
                self._uploads.queue(notice)
            self._deliver()

    def _report(self) -> None:
        """The verdict stands without it."""
        from runner.workflow.report import write_report

        try:
            with until(self._end):
                self._observer.say(f"Report: {write_report(self._results)}")
        except DeadlineReached:
            self._observer.say("No time was left to refresh the report")
        except (UsageError, OSError) as error:
            self._observer.say(f"The report was not refreshed: {error}")
