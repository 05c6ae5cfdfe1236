"""Identifies a user's code by its content, so that a change shows in the history and blocks a resume."""

import ast
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from runner.errors import UsageError
from runner.execute.software import software_at
from runner.model import Case, Software
from runner.workloads.python.target import module_in, parse, python_path, target_of

_KERNEL_SUFFIXES = (".cu", ".cuh", ".cl", ".hip", ".ptx", ".cubin", ".c", ".cc", ".cpp", ".h", ".hpp", ".so")
# The versions of these are recorded where the code imports them. The back ends record CuPy's and PyOpenCL's.
_LIBRARIES = ("jax", "numba", "numpy", "scipy", "torch", "triton")


def software_of(case: Case) -> Software:
    """Describes the case's file. The hash also covers the local modules and kernel files that it names."""
    try:
        target = target_of(case)
    except ValueError as error:  # it was there when the run began
        raise UsageError(str(error)) from None
    folders: tuple[Path, ...] = (case.directory,) if target.module else (target.path.parent, case.directory)
    folders += python_path(case)
    files, seen, imported = [target.path], {target.path}, set[str]()
    for file in files:  # which grows
        packages, named = _named_in(file, folders, software_at(str(file)).sha256)
        imported |= packages
        files += [each for each in named if each not in seen]
        seen.update(named)
    hashes = [software_at(str(file)).sha256 for file in files]
    combined = hashlib.sha256(repr(hashes).encode()).hexdigest() if hashes[1:] else hashes[0]
    versions = filter(None, (_version(name) for name in _LIBRARIES if name in imported))
    return Software(str(target.path), combined, ", ".join(versions) or None)


@cache
def _named_in(file: Path, folders: tuple[Path, ...], _sha256: str | None) -> tuple[set[str], list[Path]]:
    """Returns the packages that a Python file imports, and the local files that it names."""
    nodes: list[ast.AST] = []
    with suppress(ValueError):  # importing a broken file reports it, and a very large one is only hashed
        nodes = list(ast.walk(parse(file).tree)) if file.suffix == ".py" else []
    folders = (file.parent, *folders)
    names = [name for node in nodes for name in _imports(node) if name.partition(".")[0] != "runner"]
    modules = filter(None, (module_in(name, folder) for name in names for folder in folders))
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    kernels = (folder / text for text in strings if text.endswith(_KERNEL_SUFFIXES) for folder in folders)
    found = dict.fromkeys([*modules, *filter(os.path.isfile, kernels)])
    return {name.partition(".")[0] for name in names}, list(found)


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        package = [node.module] if node.module else []
        yield from (*package, *(".".join([*package, alias.name]) for alias in node.names))


@cache
def _version(library: str) -> str | None:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return None
