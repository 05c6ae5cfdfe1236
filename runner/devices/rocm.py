"""Where ROCm is installed, and which version it is."""

import os
import re
from pathlib import Path

from runner.devices.sysfs import read_line

# Names the bin folder of one build, as TheRock's CI does.
BUILD_VARIABLE = "THEROCK_BIN_DIR"
# ROCm's own programs.
is_program = re.compile(r"roc|hip|rccl|miopen|amd-?smi", re.IGNORECASE).match


def rocm_folder() -> Path:
    return Path(os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME") or "/opt/rocm")


def program_folders() -> list[Path]:
    return [Path(root, "bin")] if (root := os.environ.get("ROCM_PATH")) else []


def version(bin_dir: str | None) -> str | None:
    """Returns the version of the build whose programs are used, or else that of the installation."""
    programs = bin_dir or os.environ.get(BUILD_VARIABLE)
    roots = [*([Path(programs).absolute().parent] if programs else []), rocm_folder()]
    versions = (read_line(root / ".info" / name) for root in roots for name in ("version-rocm", "version"))
    return next(filter(None, versions), None)
