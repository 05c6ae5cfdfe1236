"""Takes the results that a program wrote to a file, and never those that an earlier start left there."""

import hashlib
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from runner.errors import CaseFailed, UsageError
from runner.programs.log import saved_blocks
from runner.secrets import MASK

# A file's time advances in steps of a few milliseconds, or of a second on Lustre and some NFS servers.
_FINE_STEP_SECONDS, _COARSE_STEP_SECONDS = 0.02, 1.02
_COMPARED_BYTES = 8 * 2**20
# Devices run side by side, and must take turns where their programs write the same file.
_LOCKS: dict[Path, threading.Lock] = defaultdict(threading.Lock)
_FINDING_LOCK = threading.Lock()


class ResultsFile:
    """Notes the state of a file before a program starts."""

    def __init__(self, path: Path) -> None:
        self._path, self._before, self._digest = path, None, b""
        with suppress(OSError):
            if stat.S_ISREG((before := path.stat()).st_mode):
                self._before, self._digest = before, self._digest_of(before.st_size)
                step = _FINE_STEP_SECONDS if before.st_mtime_ns % 10**9 else _COARSE_STEP_SECONDS
                time.sleep(min(step, max(0, before.st_mtime + step - time.time())))

    def _digest_of(self, size: int) -> bytes:
        with self._path.open("rb") as file:
            return hashlib.sha256(file.read(min(size, _COMPARED_BYTES))).digest()

    def blocks(self, copy: Path, secrets: Sequence[str]) -> Iterator[str]:
        """Gives the file's lines, and keeps a copy. Raises CaseFailed unless the program wrote them all."""
        try:
            self._check()
            with copy.open("w", encoding="utf-8") as kept:
                for block in saved_blocks(self._path):
                    for secret in secrets:
                        block = block.replace(secret, MASK)
                    kept.write(f"{block}\n")
                    yield block
        except UsageError as error:
            raise CaseFailed(str(error)) from error

    def _check(self) -> None:
        before = self._before
        try:
            now = self._path.stat()
            grew = before and 0 < before.st_size < now.st_size
            appended = before and grew and self._digest_of(before.st_size) == self._digest
        except OSError as error:
            raise CaseFailed(f"the program did not write {self._path.name}: {error.strerror}") from error
        if not stat.S_ISREG(now.st_mode):
            raise CaseFailed(f"{self._path.name} is not a regular file")
        if before and (now.st_ino, now.st_mtime_ns) == (before.st_ino, before.st_mtime_ns):
            raise CaseFailed(f"the program did not write {self._path.name}; the file there is an older one")
        if appended:
            raise CaseFailed(f"{self._path.name} still holds older results; remove the file in 'setup'")


@contextmanager
def reserved(path: Path | None) -> Iterator[None]:
    """Waits until no other device's program is using the file."""
    if not path:
        yield
        return
    with _FINDING_LOCK:
        lock = _LOCKS[path.resolve()]
    with lock:
        yield
