"""Runs one native program at a time, through a guardian."""

import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe
from pathlib import Path

from runner.execute.environment import child_environment
from runner.execute.launch import Invocation
from runner.execute.supervisor import allow_for_cancellation, describe_exit
from runner.programs.log import MAX_LOG_BYTES, blocks_of
from runner.secrets import MASK

_GUARDIAN = Path(__file__).with_name("guardian.py")
# Longer than a guardian takes to give up on a program that will not die.
_STOP_SECONDS = 6
_FOLLOW_SECONDS = 0.05
_TAIL_BYTES = 2000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Aborted(Exception):
    """The run was interrupted, so nothing more may start."""


@dataclass(frozen=True)
class Ending:
    problem: str | None = None  # completes "the program ..."; None after an exit status of 0
    timed_out: bool = False
    seconds: float = 0
    status: int | None = None  # as `subprocess` gives it; None if the program did not end by itself


class Processes:
    def __init__(self, secrets: Sequence[str] = ()) -> None:
        """`secrets` are masked in the logs."""
        self._masks = {os.fsencode(secret): MASK.encode() for secret in secrets}
        self._guardian: subprocess.Popen[bytes] | None = None
        self._aborted = False
        self.ending: Ending | None = Ending()  # of the latest program; None while it runs
        self.deadline = 0.0  # by time.monotonic

    def start(
        self, invocation: Invocation, log: Path, deadline: float, keep_descendants: bool = False
    ) -> None:
        """Starts a program. With `keep_descendants`, what it leaves running lives until `close`."""
        if self._aborted:
            raise Aborted
        if not self._guardian:
            self._connection, theirs = Pipe()
            with theirs:
                self._guardian = subprocess.Popen(
                    [sys.executable, "-P", _GUARDIAN, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=child_environment(),
                    start_new_session=True,
                )
        stdin = os.devnull
        if invocation.stdin is not None:
            stdin = str(log.with_suffix(".in"))
            Path(stdin).write_text(invocation.stdin)
        self._log, self.deadline, self.ending = log, deadline, None
        request = {"argv": invocation.argv, "cwd": str(invocation.cwd), "env": invocation.env, "stdin": stdin}
        with suppress(ConnectionError):  # `wait` tells of it
            self._connection.send(
                request
                | {
                    "log": str(log),
                    "limit_bytes": MAX_LOG_BYTES,
                    "masks": self._masks,
                    "keep_descendants": keep_descendants,
                }
            )

    def wait(self, seconds: float = float("inf")) -> Ending | None:
        """Returns how the program ended, if it has within `seconds`. At the deadline it is killed."""
        until = time.monotonic() + seconds
        while not self.ending:
            left = min(until, self.deadline) - time.monotonic()
            if self._connection.poll(min(max(left, 0), 3600)):
                self.ending = self._receive()
            elif time.monotonic() >= self.deadline:
                self.close()
                self.ending = Ending("timed out", timed_out=True)
            elif time.monotonic() >= until:
                break
        return self.ending

    def pause(self, seconds: float) -> None:
        """Sleeps, and raises Aborted if the run was interrupted."""
        time.sleep(seconds)
        if self._aborted:
            raise Aborted

    def _receive(self) -> Ending:
        try:
            outcome = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            if not self._aborted:
                allow_for_cancellation(-signal.SIGTERM)
            if self._aborted:
                raise Aborted from None
            return Ending("was ended from outside")
        if error := outcome.get("error"):
            if getattr(error, "errno", None) in _NO_ROOM:  # ends the run, which can then be resumed
                raise OSError(error.errno, error.strerror, str(self._log))
            return Ending(f"could not start: {error}")
        if "problem" in outcome:
            return Ending(f"was killed, as {outcome['problem']}")
        allow_for_cancellation(outcome["status"])
        return Ending(
            describe_exit(outcome["status"]) if outcome["status"] else None,
            seconds=outcome["seconds"],
            status=outcome["status"],
        )

    def output(self) -> Iterator[str]:
        """Yields the latest program's log, in blocks of lines; while it runs, as they come."""

        def more() -> bool:
            running = self.ending is None
            self.wait(_FOLLOW_SECONDS)
            return running

        with self._log.open(encoding="utf-8", errors="replace") as file:
            yield from blocks_of(file, more, whole=lambda: bool(self.ending and not self.ending.problem))

    def abort(self) -> None:
        """Ends the running program and all its descendants, and starts no more. Any thread may call this."""
        self._aborted = True
        if guardian := self._guardian:
            guardian.terminate()

    def close(self) -> None:
        if guardian := self._guardian:
            self._guardian = None
            self._connection.close()
            try:
                guardian.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                guardian.kill()
        self.ending = self.ending or Ending("was stopped")


def tail_of(log: Path) -> str | None:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace") or None


def last_line_of(log: Path) -> str:
    return (tail_of(log) or "").strip().rpartition("\n")[2]
