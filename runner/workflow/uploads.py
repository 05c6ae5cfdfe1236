"""Puts runs in the outbox, and empties it."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runner.errors import UsageError
from runner.execute.environment import UPLOAD_VARIABLES
from runner.model import Run
from runner.store.folders import find_run
from runner.store.journal import read_run
from runner.store.outbox import Outbox, UploadRequest, target_of
from runner.therock import results_api, scores
from runner.units import seconds_in
from runner.upload import messages
from runner.upload.targets import Target, configured
from runner.upload.transport import in_background
from runner.upload.uploader import Uploader

PATIENCE = "RUNNER_UPLOAD_TIMEOUT"
_OR_FILE = ", in the environment or an --env-file"


def _for_therock(run: Run) -> list[UploadRequest]:
    return messages.posts(run, "therock", results_api.PATH, results_api.payloads(run, os.environ))


# The targets that are sent runs, each with the function that builds its requests.
_FOR_RUNS = {"therock": _for_therock, "http": messages.document, "pushgateway": messages.push}
# These keep a run's figures as the current or last good ones, which a trial's must never become.
_NOT_FOR_TRIALS = ("therock", "pushgateway")


def _variable(target: str) -> str:
    return UPLOAD_VARIABLES[target][0][0] if target in UPLOAD_VARIABLES else "its address"


def _patience(default_seconds: float) -> float:
    text = os.environ.get(PATIENCE, "").strip()
    seconds = (seconds_in(text) or 0) if text else default_seconds
    if not 0 < seconds <= 86400:
        raise UsageError(f"{PATIENCE}: expected a number of seconds, up to a day")
    return seconds


class Uploads:
    """Queues and delivers uploads. A server's errors are reported, and never raised.

    Create it before measuring, because it refuses a bad address.
    """

    def __init__(
        self, results: Path, say: Callable[[str], None], patience_seconds: float, strict: bool = True
    ) -> None:
        """Unless `strict`, a bad setting is passed over, so that the other servers can still be reached."""
        self.outbox, self._say = Outbox(results), say
        self.targets: dict[str, Target] = {}
        self._patience = patience_seconds
        ignored = () if strict else (UsageError,)
        for name in UPLOAD_VARIABLES:
            with suppress(*ignored):
                self.targets |= configured(os.environ, [name])
        with suppress(*ignored):
            self._patience = _patience(patience_seconds)

    @property
    def takes_runs(self) -> bool:
        return not self.targets.keys().isdisjoint(_FOR_RUNS)

    def require(self, names: Collection[str] = _FOR_RUNS) -> None:
        if self.targets.keys().isdisjoint(names):
            raise UsageError(f"no server is named; set {' or '.join(map(_variable, names))}{_OR_FILE}")

    def requests_of(self, run: Run) -> list[UploadRequest]:
        """Returns the run's requests for the servers that are named and that take such a run."""
        names = [name for name in _FOR_RUNS if name in self.targets]
        withheld = [name for name in names if name in _NOT_FOR_TRIALS]
        if withheld and (run.is_trial or not run.environment["devices"]):
            kind = "A trial" if run.is_trial else "A night that could not start"
            self._say(f"{kind} is not sent to {' or '.join(withheld)}")
            names = [name for name in names if name not in withheld]
        return [request for name in names for request in _FOR_RUNS[name](run)]

    def queue(self, queued: Iterable[UploadRequest]) -> bool:
        try:
            for request in queued:
                self.outbox.add(request)
        except OSError as error:
            self._say(f"Cannot queue an upload in {self.outbox.folder}: {error.strerror}")
            return False
        return True

    def post(self, run: Run) -> None:
        note = self.outbox.path("owed", run.id)
        try:
            if self.queue(self.requests_of(run)):
                note.unlink(missing_ok=True)
            else:
                note.touch()
        except OSError:
            self._say(f"To send this run later: runner upload {run.id}")

    def _post_owed(self) -> None:
        for run_id in self.outbox.keys("owed"):
            try:
                self.post(read_run(find_run(run_id, self.outbox.folder.parent)))
            except (UsageError, OSError) as error:
                self._say(f"Cannot upload a run: {error}")

    def scores(self, run: Run) -> tuple[Mapping[str, float], Sequence[str]]:
        return scores.fetch(self.targets["therock"], run, self._patience)

    def deliver(self, stop: float = math.inf, only: Sequence[str] | None = None) -> None:
        """Delivers to all targets in parallel, so that a dead one holds up no other."""
        if self.takes_runs and not only:
            self._post_owed()
        targets = [self.targets[name] for name in only or self.targets if name in self.targets]
        uploaders = [Uploader(self.outbox, target, self._say, self._patience, stop) for target in targets]
        for future in [in_background(uploader.deliver) for uploader in uploaders]:
            try:
                future.result()
            except OSError as error:
                self._say(f"Cannot use {self.outbox.folder}: {error.strerror}")
        for name, count in Counter(map(target_of, self.outbox.keys("pending"))).items():
            if name not in self.targets:
                advice = f"set {_variable(name)}{_OR_FILE}"
                self._say(f"{count} upload(s) for {name} wait in {self.outbox.folder}; {advice}")
        if count := len(self.outbox.keys("rejected")):
            self._say(f"{count} rejected upload(s) are kept; see `runner upload --list`")
