"""Points a revision's jobs at its worktree, and refuses a side that measured other files than its own."""

import json
import os
import sys
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runner.errors import UsageError
from runner.execute.launch import Finder
from runner.execute.launchers import starts_another
from runner.execute.native import hardware_of
from runner.model import Job, Result
from runner.model.variables import with_variables
from runner.spec.registry import tool_of, variables_of, workload_of
from runner.spec.workload import NATIVE
from runner.workflow.ab.revisions import Build

_PYTHON_PROJECT_FILES = ("pyproject.toml", "setup.py")
_REMEDY = (
    "give a relative --bin-dir or --library, or keep the config in the repository with relative paths in it"
)


def relocated(job: Job, build: Build, finder: Finder) -> Job:
    """Returns the job with its folder and search paths leading to the worktree, in place of the checkout."""
    case, is_built_in = job.case, _is_built_in(job)
    # A program from --bin-dir keeps the checkout's folder, so that every revision reads the same inputs.
    if not is_built_in and not _is_from_bin_dir(job, build, finder):
        case = replace(case, directory=build.counterpart(case.directory))
    environment, variables = {**os.environ, **variables_of(case)}, {}
    for name in ["LD_LIBRARY_PATH"] if is_built_in else ["LD_LIBRARY_PATH", "PATH", "PYTHONPATH"]:
        given = environment[name].split(os.pathsep) if environment.get(name) else []
        first, last = _counterparts(given, build), _package_folders(build) if name == "PYTHONPATH" else []
        if first or last:
            variables[name] = os.pathsep.join(dict.fromkeys([*first, *given, *last]))
    return replace(job, case=with_variables(case, variables))


def _is_built_in(job: Job) -> bool:
    return job.backend != NATIVE and not workload_of(job.case).user_code


def _is_from_bin_dir(job: Job, build: Build, finder: Finder) -> bool:
    if job.backend == NATIVE and not job.skip_reason:
        with suppress(UsageError):  # the case fails with this when it runs
            command = tool_of(job.case).command(job.case, hardware_of(job))
            return Path(finder.invocation(command, job.case).program).is_relative_to(build.worktree)
    return False


def _is_in_checkout(path: str, build: Build) -> bool:
    """Whether a path is one of the project's own. A Python environment inside the checkout is not."""
    real, inner = Path(path).resolve(), (build.worktree, Path(sys.prefix).resolve())
    others = [folder for folder in inner if build.checkout in folder.parents]
    return real.is_relative_to(build.checkout) and not any(map(real.is_relative_to, others))


def _counterparts(folders: Iterable[str], build: Build) -> list[str]:
    own = (Path(each) for each in folders if Path(each).is_absolute() and _is_in_checkout(each, build))
    return [str(folder) for folder in map(build.counterpart, own) if folder.is_dir()]


@cache
def _package_folders(build: Build) -> list[str]:
    """Returns where the revision keeps its Python packages, which must come before any installed copy."""
    projects = map(Path, _counterparts([str(build.checkout), *_installed_projects()], build))
    found = [each for each in projects if any((each / name).is_file() for name in _PYTHON_PROJECT_FILES)]
    usual = [str(folder) for project in found for folder in (project / "src", project) if folder.is_dir()]
    return [*_counterparts(sys.path[1:], build), *usual]  # an editable install may add to sys.path


def _installed_projects() -> list[str]:
    """Returns the local folders that packages were installed from, as installers record them (PEP 610)."""
    records = filter(None, (each.read_text("direct_url.json") for each in distributions()))
    addresses = (urlsplit(json.loads(record)["url"]) for record in records)
    return [unquote(address.path) for address in addresses if address.scheme == "file"]


def _is_newer(path: str, build: Build) -> bool:
    """Whether a file was written after the worktree was made."""
    try:
        return Path(path).stat().st_mtime_ns > (build.worktree / ".git").stat().st_mtime_ns
    except OSError:
        return False


def require_own_files(build: Build, measured: Sequence[tuple[Job, Result]], shared: Container[str]) -> None:
    """Raises UsageError if a case measured another revision's file, or no case could have used the worktree.

    `shared` has the files that both sides measured.
    """
    places = []
    for job, result in measured:
        path = result.software.path if result.software else ""
        if Path(path).is_absolute() and _is_in_checkout(path, build) and not starts_another(path):
            raise UsageError(
                f"{result.id} measured {path} in your checkout, not in commit {build.commit[:12]}; {_REMEDY}"
            )
        if path in shared and not Path(path).is_relative_to(build.worktree) and _is_newer(path, build):
            raise UsageError(f"both sides measured {path}, which --build overwrites; {_REMEDY}")
        places += [path, str(job.case.directory), *variables_of(job.case).values()]
    if measured and not any(str(build.worktree) in place for place in places):
        raise UsageError(f"no case uses a file of commit {build.commit[:12]}; {_REMEDY}")
