"""Finds the one ROCm installation that supplies programs, libraries, amdsmi and the version."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.devices.sysfs import read_line

# Names the bin folder of one build, as TheRock's CI does.
BUILD_VARIABLE = "THEROCK_BIN_DIR"
_ROOT_VARIABLES = ("ROCM_PATH", "ROCM_HOME")
# Where AMD's packages install.
OPT = Path("/opt")
# Matches the names of ROCm's own programs.
is_program = re.compile(r"roc|hip|rccl|miopen|amd-?smi", re.IGNORECASE).match


@dataclass(frozen=True)
class Installation:
    root: Path
    source: str | None = None  # the flag or variable that chose it; None if it was found by searching

    @property
    def is_named_build(self) -> bool:
        """Whether the user named it as the build to measure."""
        return self.source not in (None, *_ROOT_VARIABLES)

    @property
    def version(self) -> str | None:
        versions = (read_line(self.root / ".info" / name) for name in ("version-rocm", "version"))
        return next(filter(None, versions), None)

    def __str__(self) -> str:
        chosen = f", from {self.source}" if self.source else ""
        return f"ROCm {self.version or 'of unknown version'} in {self.root}{chosen}"

    def library_path(self) -> list[Path]:
        """Returns the folders of LD_LIBRARY_PATH, without those of any other ROCm."""
        own = (None, self.root.resolve())
        return [folder for folder in _folders("LD_LIBRARY_PATH") if _owner(folder) in own]

    def variables(self) -> dict[str, str]:
        """Returns the changes to the environment that keep this ROCm's programs away from another."""
        others = (name for name in (*_ROOT_VARIABLES, "HIP_PATH") if os.environ.get(name))
        changes = {name: str(self.root) for name in others if not _same(Path(os.environ[name]), self.root)}
        if (kept := self.library_path()) != _folders("LD_LIBRARY_PATH"):
            changes["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, [*kept, self.root / "lib"]))
        return changes


def _same(first: Path, second: Path) -> bool:
    return first.resolve() == second.resolve()


def _folders(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]


def _is_tree(root: Path) -> bool:
    return bool(Installation(root).version) or any(root.glob("lib/libamdhip64.so*"))


def _owner(folder: Path) -> Path | None:
    """Returns the root of the ROCm that a bin or lib folder belongs to, following links."""
    root = Path(os.path.realpath(folder.expanduser())).parent
    return root if _is_tree(root) else None


def _newest_first(folders: Iterable[Path]) -> list[Path]:
    return sorted(folders, key=lambda path: list(map(int, re.findall(r"\d+", path.name))), reverse=True)


def _tree_under(prefix: Path) -> Path | None:
    """Returns the ROCm at a prefix such as /opt/rocm.

    TheRock's packages install to core-X.Y below it. Only its largest packages link `bin` and `core` to that.
    """
    candidates = (prefix, prefix / "core", *_newest_first(prefix.glob("core-*")))
    return _owner(prefix / "bin") or next((root.resolve() for root in candidates if _is_tree(root)), None)


def _candidates(bin_dir: str | None) -> Iterator[tuple[Path | None, str | None]]:
    for source, folder in (("--bin-dir", bin_dir), (BUILD_VARIABLE, os.environ.get(BUILD_VARIABLE))):
        if folder:
            yield _owner(Path(folder)), source
    for name in _ROOT_VARIABLES:
        if prefix := os.environ.get(name):
            yield _tree_under(Path(prefix)) or Path(prefix).absolute(), name
    for entry in (*_folders("PATH"), *_folders("LD_LIBRARY_PATH")):
        yield _owner(entry), None
    for root in (OPT / "rocm", *_newest_first(OPT.glob("rocm-*"))):
        yield _tree_under(root), None


def installation(bin_dir: str | None = None) -> Installation | None:
    """Returns the ROCm in use: the build that was named, ROCM_PATH's, the one on a path, or that in /opt."""
    return next((Installation(root, source) for root, source in _candidates(bin_dir) if root), None)


def version(bin_dir: str | None) -> str | None:
    return found.version if (found := installation(bin_dir)) else None


def worker_variables(bin_dir: str | None) -> dict[str, str]:
    """Returns the variables that make a worker use the ROCm in `--bin-dir`, if that folder is a ROCm's."""
    found = installation(bin_dir)
    return {BUILD_VARIABLE: str(found.root / "bin")} if found and found.source == "--bin-dir" else {}
