"""Finds the function that a suite names, and checks its arguments, without running any of its code."""

import ast
import os
import symtable
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec
from pathlib import Path

from runner.errors import suggest
from runner.model import Case
from runner.spec.registry import variables_of
from runner.workloads.python.settings import PythonSettings

DEVICE = "device"  # the argument that gets the device, unless the matrix sets it
CACHE = "cache"  # the parameter that is passed only to a function that names it
MAX_SOURCE_BYTES = 2 * 2**20  # a syntax tree can take 200 times the memory of its text


@dataclass(frozen=True)
class Target:
    path: Path
    module: str | None  # None for a file that the suite names by its path
    function: str


def target_of(case: Case) -> Target:
    """Returns the case's function. Raises ValueError if its file cannot be found."""
    named, folder = case.settings_as(PythonSettings).python.strip(), case.directory
    where, _, function = map(str.strip, named.rpartition(":"))
    if not where or not function.isidentifier():
        raise ValueError(f"python: expected file.py:function or package.module:function, found '{named}'")
    if where.endswith(".py") or "/" in where:
        path = folder / Path(where).expanduser()
        if not path.is_file():
            near = [file.name for file in path.parent.glob("*.py")]
            raise ValueError(
                f"python: there is no file {path}" + f"; {suggest(path.name, near)}" * bool(near)
            )
        return Target(path, None, function)
    if not (path_of_module := _module_file(where, [folder, *python_path(case)])):
        raise ValueError(f"python: no module '{where}' is beside the config or installed")
    return Target(path_of_module, where, function)


def python_path(case: Case) -> tuple[Path, ...]:
    """Returns the PYTHONPATH of the suite's `env`. Relative entries start at the config's folder."""
    listed = variables_of(case).get("PYTHONPATH", "").split(os.pathsep)
    return tuple(case.directory / each for each in listed if each)


def module_in(name: str, folder: Path) -> Path | None:
    """Returns the file of a module that lies in a folder."""
    return _descend(PathFinder.find_spec(name.partition(".")[0], [str(folder)]), name)


def _module_file(name: str, folders: Sequence[Path]) -> Path | None:
    if not all(part.isidentifier() for part in name.split(".")):
        return None
    local = (module_in(name, folder) for folder in folders)
    return next(filter(None, local), None) or _descend(find_spec(name.partition(".")[0]), name)


def _descend(spec: ModuleSpec | None, name: str) -> Path | None:
    """Follows a dotted name down from its top package. `find_spec` would import each package on the way."""
    folders = list(spec.submodule_search_locations or ()) if spec else []
    for part in name.split(".")[1:]:
        spec = PathFinder.find_spec(part, folders)
        folders = [str(Path(folder, part)) for folder in folders]
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


@dataclass(frozen=True)
class Source:
    """A parsed Python file."""

    tree: ast.Module
    names: frozenset[str]  # that it binds at its top level
    functions: Mapping[str, ast.FunctionDef]  # the last definition of each at its top level
    is_open_ended: bool  # whether it can also bind names that its text does not show


def parse(path: Path) -> Source:
    """Raises ValueError for a file that is too large, or cannot be read or compiled."""
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            limit = f"the limit of {MAX_SOURCE_BYTES >> 20} MiB"
            raise ValueError(f"python: {path} is larger than {limit}; move its data to another file")
        return _parse(path, path.read_bytes())
    except OSError as error:
        raise ValueError(f"python: {path}: {error.strerror}") from None


@lru_cache(maxsize=64)
def _parse(path: Path, content: bytes) -> Source:
    try:
        tree = ast.parse(content, path)
        symbols = symtable.symtable(decode_source(content), str(path), "exec").get_symbols()
    except SyntaxError as error:
        raise ValueError(f"python: {path}:{error.lineno or 1}: {error.msg}") from None
    except ValueError as error:  # bytes that are not text
        raise ValueError(f"python: {path} is not saved as UTF-8 ({error})") from None
    names = frozenset(each.get_name() for each in symbols if each.is_assigned() or each.is_imported())
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    is_dynamic = any(each.get_name() in ("__getattr__", "globals") for each in symbols)
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    return Source(tree, names, functions, has_star or is_dynamic)


def check(case: Case) -> None:
    """Raises ValueError if the case's function is missing, or cannot take the case's parameters."""
    target = target_of(case)
    if target.path.suffix != ".py" and target.module:  # a compiled module
        return
    source = parse(target.path)
    if target.function not in source.names and not source.is_open_ended:
        hint = suggest(target.function, source.functions)
        raise ValueError(f"python: {target.path} has no function '{target.function}'; {hint}")
    own = source.functions.get(target.function)
    if own and not own.decorator_list:  # a decorator may change the arguments
        _check_arguments(target.function, own.args, set(case.params))


def _check_arguments(function: str, arguments: ast.arguments, given: set[str]) -> None:
    positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    keywords = {
        each.arg: default for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    }
    required = positional[: len(positional) - len(arguments.defaults)]
    required += [name for name, default in keywords.items() if default is None]
    known = [*positional, *keywords]
    if not arguments.kwarg and (extra := sorted(given - {CACHE, *known})):
        raise ValueError(f"{function}() has no argument '{extra[0]}'; {suggest(extra[0], known)}")
    if missing := [name for name in required if name not in (*given, DEVICE, CACHE)]:
        raise ValueError(f"{function}() needs '{missing[0]}', which the matrix does not set")
