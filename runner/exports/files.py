"""Output files, which a reader sees whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_IMODE
from tempfile import NamedTemporaryFile

from runner.errors import UsageError
from runner.store.durable import write_whole

_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"))  # /dev/stdout may lead to a file that holds a log


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which must be written in place."""
    return path.exists() and not path.is_dir() and (not path.is_file() or path.parent in _DESCRIPTORS)


def check_writable(path: Path) -> None:
    """Refuses a path that `write_file` could not or should not write. It changes nothing on disk."""
    from runner.store.journal import JOURNAL  # slow to import, and most commands write no file

    try:
        target = path.resolve()
        if target.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder; name a file")
        if target.name in (JOURNAL, "config.json") and target.with_name(JOURNAL).exists():
            raise UsageError(f"cannot write {path}: it is part of a stored run")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"cannot write {path}: permission denied")
        if not _is_stream(path):
            NamedTemporaryFile(dir=target.parent, prefix=".").close()
    except FileNotFoundError:
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}") from None
    except (OSError, RuntimeError) as error:  # the second is a loop of links
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Makes an OSError name `path`, where it would name no file or the temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def append_file(path: Path, text: str) -> None:
    with _naming(path), path.open("a", encoding="utf-8", newline="") as file:
        file.write(text)


def write_file(path: Path, text: str) -> None:
    if _is_stream(path):
        return append_file(path, text)
    with _naming(path):
        mode = S_IMODE(path.stat().st_mode) if path.exists() else None
        write_whole(path.resolve(), text, 0o666 if mode is None else mode)
        if mode is not None:  # the umask has narrowed it
            path.chmod(mode)
