"""Keeps two runs, of any users, from measuring on one device at once."""

import fcntl
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from runner.errors import UsageError
from runner.model import Device


def _open(device: Device) -> int:
    # Not TMPDIR, which schedulers set job by job.
    folder = Path(os.environ.get("RUNNER_LOCK_DIR", "/tmp"))
    path = folder / f"runner-{re.sub(r'[^A-Za-z0-9]', '-', device.id)}.lock"
    try:
        # Creating and opening are apart because Linux refuses O_CREAT on another user's file in /tmp.
        with suppress(FileExistsError):
            created = os.open(path, os.O_CREAT | os.O_EXCL)
            os.fchmod(created, 0o444)
            os.close(created)
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise UsageError(
            f"{path}: {error.strerror}; set RUNNER_LOCK_DIR to a folder that all runs share"
        ) from error


@contextmanager
def holding(devices: Iterable[Device], say: Callable[[str], None]) -> Iterator[None]:
    """Waits for each device in turn; one order for all runs rules out deadlock."""
    with ExitStack() as stack:
        for _, device in sorted({device.id: device for device in devices}.items()):
            descriptor = _open(device)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"Waiting for another run to finish with {device.name} ({device.id})")
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
