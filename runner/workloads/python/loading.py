"""Imports a user's function in a worker."""

import gc
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from runner.errors import CaseFailed
from runner.model import Case
from runner.workloads.python.target import python_path, target_of


def preload(case: Case) -> None:
    """Imports the case's module ahead of its time-out. An error comes again when the case runs."""
    with suppress(Exception, SystemExit):
        function_of(case)


def function_of(case: Case) -> Callable[..., Any]:
    """Returns the case's function, which like a user's program runs in the config's folder."""
    os.chdir(case.directory)
    target = target_of(case)
    module = _module(target.path, target.module, case.directory, python_path(case))
    if not callable(function := getattr(module, target.function, None)):
        raise CaseFailed(f"{target.path} has no function '{target.function}'")
    return function  # type: ignore[no-any-return]


@cache
def _module(path: Path, name: str | None, config_folder: Path, searched: tuple[Path, ...]) -> ModuleType:
    _end_children_with_worker()
    # A worker starts with its supervisor's sys.path, whatever its PYTHONPATH is.
    sys.path[:0] = map(str, [config_folder if name else path.parent, *searched])
    module = import_module(name) if name else _execute(path)
    gc.freeze()  # a collection would otherwise go through all of PyTorch's objects after each case
    return module


@cache
def _end_children_with_worker() -> "subprocess.Popen[bytes] | None":
    """Starts a shell that kills the worker's process group when the worker ends.

    A supervisor that is killed outright takes only the worker with it, and not what the user's code started.
    """
    if os.getpgrp() != os.getpid() or os.getsid(0) != os.getpid():  # the group is not a worker's own
        return None
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", f"read line; kill -KILL -{os.getpid()}"],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # `runner ab` stops the worker's group between turns
    )
    assert watcher.stdin
    os.register_at_fork(after_in_child=watcher.stdin.close)
    return watcher


def _execute(path: Path) -> ModuleType:
    """Imports a file from its source. Cached bytecode would miss an edit made within the same second."""
    name = f"{path.stem}_" if path.stem in sys.modules else path.stem
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec
    sys.modules[name] = module = module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module
