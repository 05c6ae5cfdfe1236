"""Finds the arrays and OpenCL queues that a call can reach, without calling it."""

import gc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

from runner.workloads.python.arrays import as_array, is_instance

# The search is breadth first, so a call's own data comes long before this many objects.
_MAX_OBJECTS = 5000


@dataclass
class Reachable:
    sizes: dict[int, int] = field(default_factory=dict)  # the bytes of each array or buffer, by its address
    opencl_queues: list[Any] = field(default_factory=list)


def reachable(*roots: object) -> Reachable:
    """Follows closures, containers, attributes, and the globals that functions of the roots' module name."""
    found, seen, pending = Reachable(), set(map(id, roots)), list(roots)
    home: dict[str, Any] | None = None
    for value in pending:  # which grows
        inner: Iterable[object] = ()
        if isinstance(value, int | float | str | type | ModuleType):
            continue
        if is_instance(value, "pyopencl", "CommandQueue"):
            found.opencl_queues.append(value)
        elif is_instance(value, "pyopencl", "MemoryObjectHolder"):
            buffer: Any = value
            found.sizes[buffer.int_ptr] = buffer.size
        elif not isinstance(value, list) and (array := as_array(value)):
            size = _bytes_of(array.raw)
            found.sizes[array.address] = max(size, found.sizes.get(array.address, 0))
            inner = [getattr(value, "queue", None)]
        elif isinstance(value, FunctionType):
            home = value.__globals__ if home is None else home
            named = map(home.get, _names(value.__code__)) if value.__globals__ is home else ()
            inner = [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, *named]
        else:
            inner = gc.get_referents(value)
        for each in inner:
            if id(each) not in seen and len(seen) < _MAX_OBJECTS:
                seen.add(id(each))
                pending.append(each)
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _bytes_of(array: Any) -> int:
    try:
        return int(array.nbytes)
    except (AttributeError, RuntimeError):  # a number, or a sparse tensor
        return 0
