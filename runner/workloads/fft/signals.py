"""Fills a batch with random data, and checks its transform.

Each member of the batch is the same random signal times a factor of its own. One transform in f64 on the
host is then the reference for the whole batch.
"""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from runner.errors import CaseFailed
from runner.spec.precisions import PRECISIONS
from runner.workloads.fft.library import dtypes
from runner.workloads.fft.params import FftParams
from runner.workloads.fft.through_scipy import transform

_SEED = 0
# The error allowed in each entry, in roundings of a typical entry for each of the log2 N stages.
_ROUNDINGS = 32
# The batch is filled and checked in pieces of about this many points, or of one transform.
_PIECE_POINTS = 2**22
# The signal, the reference and the temporary arrays of a piece, for each of its points.
_SCRATCH_BYTES = 80


class Signals:
    def __init__(self, params: FftParams, arrays: ModuleType) -> None:
        self._params, self._arrays = params, arrays
        chance, (signal_type, spectrum_type) = np.random.default_rng(_SEED), dtypes(params)
        real_type = np.finfo(np.dtype(signal_type)).dtype
        parts = chance.random(params.points * (1 if params.is_real else 2), real_type) - 0.5
        member = parts.view(signal_type).reshape(params.shape)
        if params.transform == "real_inverse":  # its input must have the symmetry of a real signal's spectrum
            member = transform("real_forward", member, params.shape).astype(spectrum_type)
        exact = member.astype(np.promote_types(member.dtype, np.float64))
        reference = transform(params.transform, exact, params.shape, overwrite=True)
        typical = np.linalg.norm(reference.ravel()) / math.sqrt(reference.size)
        roundoff = PRECISIONS[params.precision].roundoff
        self._tolerance = float(_ROUNDINGS * roundoff * math.log2(2 * params.points) * typical)
        factors = chance.permutation(np.linspace(0.5, 1.5, params.batch, dtype=real_type))
        self._factors = arrays.asarray(factors.reshape(-1, *[1] * len(params.shape)))
        self._member = arrays.asarray(member)
        self._reference = arrays.asarray(
            reference.astype(spectrum_type if params.is_forward else signal_type)
        )

    @staticmethod
    def scratch_bytes(params: FftParams) -> int:
        return _SCRATCH_BYTES * max(params.points, min(_PIECE_POINTS, params.batch * params.points))

    def _pieces(self) -> Iterator[slice]:
        step = max(1, _PIECE_POINTS // self._params.points)
        return (slice(start, start + step) for start in range(0, self._params.batch, step))

    def fill(self, data: Any) -> None:
        for piece in self._pieces():
            self._arrays.multiply(self._member, self._factors[piece], out=data[piece])

    def check(self, output: Any) -> float:
        """Returns the worst entry's share of the tolerance. Raises CaseFailed if any entry exceeds it."""
        worst = 0.0
        for piece in self._pieces():
            expected = self._reference * self._factors[piece]
            errors = abs(output[piece] - expected)
            error = float(errors.max())  # NaN if any entry is
            if not error <= self._tolerance:
                place = tuple(map(int, np.unravel_index(int(errors.argmax()), errors.shape)))
                raise CaseFailed(
                    f"wrong result in transform {piece.start + place[0]}: entry {list(place[1:])} is "
                    f"{output[piece][place].item():.9g}, expected {expected[place].item():.9g} "
                    f"within {self._tolerance:.3g}"
                )
            worst = max(worst, error / self._tolerance)
        return worst
