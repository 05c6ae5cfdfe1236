"""Stops work wherever it is waiting: at a set time, or when the process is told to end."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


class DeadlineReached(BaseException):
    """Raised when time is up. Like KeyboardInterrupt, it passes through `except Exception`."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, whose number is its argument."""


def _on_alarm(*_: object) -> None:
    raise DeadlineReached


@contextmanager
def until(moment: float | None) -> Iterator[None]:
    """Raises DeadlineReached in the block at `moment` on the monotonic clock.

    It uses a signal, which can end a wait for a lock, so it works only in the main thread.
    """
    if moment is None:
        yield
        return
    if (seconds := moment - time.monotonic()) <= 0:
        raise DeadlineReached
    previous = signal.signal(signal.SIGALRM, _on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
