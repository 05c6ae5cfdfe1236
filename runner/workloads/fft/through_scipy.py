"""Transforms on the CPU, through SciPy."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy
import scipy.fft
from numpy.typing import NDArray

from runner.harness.software import LoadedLibrary
from runner.workloads.fft.library import FftLibrary, Plan, dtypes
from runner.workloads.fft.params import FftParams

_FUNCTIONS = {
    "complex_forward": scipy.fft.fftn,
    "complex_inverse": scipy.fft.ifftn,
    "real_forward": scipy.fft.rfftn,
    "real_inverse": scipy.fft.irfftn,
}


def transform(kind: str, data: NDArray[Any], shape: tuple[int, ...], overwrite: bool = False) -> NDArray[Any]:
    """Transforms the last axes of `data` on every core, without normalising. `shape` is the signal's."""
    unscaled = "backward" if kind.endswith("forward") else "forward"
    workers = len(os.sched_getaffinity(0))
    result: NDArray[Any] = _FUNCTIONS[kind](
        data, shape, norm=unscaled, overwrite_x=overwrite, workers=workers
    )
    return result


class ScipyFft(FftLibrary):
    arrays = np

    def loaded(self) -> LoadedLibrary:
        # The compiled module's name is private, and differs between releases.
        files = (
            getattr(module, "__file__", "") for name, module in sys.modules.items() if "scipy.fft." in name
        )
        compiled = next((file for file in files if str(file).endswith(".so")), scipy.fft.__file__)
        return LoadedLibrary(compiled, {"scipy": scipy.__version__})

    @contextmanager
    def plan(self, params: FftParams) -> Iterator[Plan]:
        signal_type, spectrum_type = dtypes(params)
        shape, dtype = (
            (params.shape, signal_type) if params.is_forward else (params.spectrum_shape, spectrum_type)
        )
        in_place = not (params.out_of_place or params.is_real)
        kind, lengths = params.transform, params.shape
        plan = Plan(lambda: None, np.empty((params.batch, *shape), dtype), None)

        def launch() -> None:
            plan.output = None  # so that the allocator can use its memory again
            plan.output = transform(kind, plan.input, lengths, in_place)

        plan.launch = launch
        plan.notes = () if in_place else ("SciPy allocates the output in each call",)
        try:
            yield plan
        finally:
            plan.input = plan.output = None  # the plan and its launch refer to each other
