"""Has cron or systemd start `runner nightly`, as it would run here and now."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.execute.environment import SECRETS
from runner.execute.schedule import Scheduler
from runner.workflow import env_file
from runner.workflow.install import cron, systemd
from runner.workflow.install.entry import config_home
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection

# Python needs these before it can read any file of variables.
_AT_START = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
# What decides which device, libraries and programs a run finds. A scheduler passes on none of it.
_CARRIED = re.compile(
    r"PATH|XDG_CACHE_HOME|(CUDA|ROCM|HIP)_(PATH|HOME)|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER"
    r"|CUDA_MODULE_LOADING|ZE_AFFINITY_MASK|THEROCK_BIN_DIR|HSA_OVERRIDE_GFX_VERSION|OCL_ICD_(VENDORS|FILENAMES)"
    r"|(OMP|OPENBLAS)_NUM_THREADS|RUNNER_(LOCK_DIR|ALLOW_HTTP|UPLOAD_TIMEOUT)|DEPLOYED_USER|EXECUTION_LABEL"
    r"|CI_GROUP|REQUESTS_CA_BUNDLE"
)
# A proxy's address may hold a password.
_PRIVATE = SECRETS | {
    case(f"{kind}_proxy") for kind in ("http", "https", "no") for case in (str.lower, str.upper)
}


def default_name(configs: Sequence[str], results: Path) -> str:
    """The same configs with the same results folder are the same nightly."""
    stems = "-".join(sorted(Path(config).stem for config in configs))
    digest = hashlib.sha256(os.fsencode(results.resolve() / stems)).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', stems)[:40]}-{digest}"


def launcher() -> list[str]:
    """This very installation. -P keeps the working folder off the path, unless that is where we are."""
    in_checkout = Path(__file__).resolve().parents[3] == Path.cwd()
    return [sys.executable, *([] if in_checkout else ["-P"]), "-m", "runner"]


def pin(selection: Selection) -> tuple[Selection, list[str]]:
    """The selection with nothing left to detect, and its back ends. They must open now."""
    jobs = place(selection, Machine())
    devices = list(dict.fromkeys(job.device for job in jobs))
    with Scheduler(devices, selection.bin_dir) as scheduler:
        scheduler.describe(jobs)
    backends = sorted({job.backend for job in jobs})
    pinned = replace(
        selection,
        family=selection.anchored().family or ("cpu" if devices[0].vendor == "cpu" else None),
        device=",".join(device.id for device in devices),
        backend=backends[0] if len(backends) == 1 else selection.backend,
    )
    return pinned, backends


def open_variables(saved: bool) -> dict[str, str]:
    """Those that the entry itself must hold, when the rest are `saved` or when not."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in _AT_START or (not saved and _CARRIED.fullmatch(name))
    }


def variables_file(name: str) -> Path:
    return config_home() / "runner" / f"{name}.env"


def save_variables(name: str, left_out: Sequence[str]) -> Path:
    """Keeps the keys of an earlier install, which the present shell may well lack."""
    path = variables_file(name)
    earlier = env_file.read(path) if path.exists() else {}
    kept = {key: value for key, value in earlier.items() if "VISIBLE" not in key}
    now = {key: value for key, value in os.environ.items() if key in _PRIVATE or _CARRIED.fullmatch(key)}
    env_file.write(path, {key: value for key, value in (kept | now).items() if key not in left_out})
    return path


def remove(name: str) -> bool:
    """Whether there was anything to remove."""
    removed = [cron.remove(name), systemd.remove(name)]
    variables_file(name).unlink(missing_ok=True)
    return any(removed)
