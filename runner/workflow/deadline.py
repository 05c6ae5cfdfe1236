"""Stops work wherever it is waiting: at a set time, or when the process is told to end."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


class DeadlineReached(BaseException):
    """Unwinds as Ctrl-C does: no handler of errors may take it for one."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, whose number is its argument."""


def _ring(*_: object) -> None:
    raise DeadlineReached


@contextmanager
def until(moment: float | None) -> Iterator[None]:
    """`moment` is on the monotonic clock. It takes a signal to end a wait for a lock: main thread only."""
    if moment is None:
        yield
        return
    if (seconds := moment - time.monotonic()) <= 0:
        raise DeadlineReached
    previous = signal.signal(signal.SIGALRM, _ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
