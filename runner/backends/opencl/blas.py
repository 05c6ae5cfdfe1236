"""BLAS on OpenCL."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from runner.backends.base import Buffer
from runner.catalog.blas import Call
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch

if TYPE_CHECKING:
    from runner.backends.opencl.backend import OpenclBackend


def binder(backend: "OpenclBackend", call: Call) -> Callable[[Mapping[str, Buffer]], Launch]:
    raise CaseSkipped(f"OpenCL has no {call.function}")
