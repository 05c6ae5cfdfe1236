"""Files that a kill or a power cut leaves whole or not at all."""

import os
from functools import partial
from pathlib import Path


def write_whole(path: Path, text: str, mode: int = 0o666) -> None:
    """Writes a file atomically. Its permissions are never wider than `mode`, even while it is written."""
    draft = path.with_name(f".{os.urandom(8).hex()}")
    try:
        with open(draft, "x", encoding="utf-8", opener=partial(os.open, mode=mode)) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
