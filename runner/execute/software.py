"""Identifies the file that a case ran, by its content."""

import hashlib
import os
from functools import cache
from pathlib import Path

from runner.model import Software


@cache
def _sha256(path: str, *_stamp: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def software_at(path: str, version: str | None = None) -> Software:
    """Describes a program or library. It is read once, and again only if it is rebuilt meanwhile."""
    try:
        status = os.stat(path)  # noqa: PTH116
        return Software(path, _sha256(path, status.st_ino, status.st_size, status.st_mtime_ns), version)
    except OSError:  # a program may be executable without being readable
        return Software(path, None, version)
