"""Names the log files in a run's folder."""

import hashlib
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from runner.model import Case, Device

LOGS = "logs"


def new_log(folder: Path, case: Case, device: Device, title: str) -> Path:
    """Creates an empty log file of its own, however often the case has run."""
    digest = hashlib.sha1(f"{case.id} {device.id}".encode(errors="replace")).hexdigest()[:8]
    stem = re.sub(r"[^\w=.,-]+", "_", title, flags=re.ASCII)[:150].lstrip(".-")
    if not (logs := folder / LOGS).is_dir():
        logs.mkdir(exist_ok=True)
    for attempt in count(1):
        path = logs / f"{stem}-{digest}{f'-{attempt}' if attempt > 1 else ''}.log"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path
