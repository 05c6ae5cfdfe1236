"""Compares every entry of an array with the reference, on the device that holds the array."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.errors import CaseFailed
from runner.workloads.python.arrays import Array

# Each type's default `rtol`, and the gap between its smallest numbers. The wide types leave room for long
# sums. The 16-bit types, whose sums are made in 32 bits, get four steps of their last digit.
_PRECISIONS = {
    "float64": (1e-10, 2.0**-1022),
    "float32": (1e-4, 2.0**-126),
    "float16": (2.0**-8, 2.0**-24),
    "bfloat16": (2.0**-5, 2.0**-126),
    "float8_e4": (0.125, 2.0**-9),
    "float8_e5": (0.25, 2.0**-16),
}
_COMPLEX_PARTS = {"complex128": "float64", "complex64": "float32", "complex32": "float16"}
# Entries that are widened to 64 bits at a time.
_CHUNK = 2**22
# A shorter row says too little about the size of its entries.
_MIN_ROW = 32


@dataclass(frozen=True)
class Comparison:
    entries: int
    rtol: float
    worst_share: float  # the largest error, as a share of that entry's tolerance
    accepts_zeros: bool  # whether the tolerance is so wide that an all-zero output would pass


@dataclass(frozen=True)
class _Worst:
    share: float
    position: int
    actual: complex
    expected: complex
    allowed: float


def compare(name: str, actual: Array, expected: Array, rtol: float | None, atol: float | None) -> Comparison:
    """Raises CaseFailed, naming the worst entry, unless all entries are within the tolerance."""
    if actual.shape != expected.shape:
        raise CaseFailed(f"{name} has the shape {actual.shape}, and the reference has {expected.shape}")
    default_rtol, smallest = _precision(actual, expected)
    rtol, count = default_rtol if rtol is None else rtol, math.prod(actual.shape)
    xp, wide = actual.xp, _widest(actual, expected, is_exact=not rtol and not atol)
    pair = actual.values.reshape(-1), actual.values_of(expected).reshape(-1)
    worst, wrong, has_values, rejects_zeros = _Worst(0, 0, 0, 0, 0), 0, False, False
    with np.errstate(all="ignore"):
        for start, end, width in _chunks(actual.shape):
            got, wanted = (actual.convert(values[start:end], wide).reshape(-1, width) for values in pair)
            size = actual.convert(abs(wanted), "float64")
            finite = xp.where(xp.isfinite(size), size, 0)
            if atol is None:
                allowed = rtol * xp.maximum(finite, _typical(xp, finite)) + (smallest if rtol else 0)
            else:
                allowed = rtol * finite + atol
            # Equal infinities pass. NaN equals nothing, so it fails on either side.
            share = xp.where(got == wanted, 0, abs(got - wanted) / allowed)
            share = xp.where(xp.isnan(share), math.inf, share).reshape(-1)
            at = int(share.argmax())
            if float(share[at]) > worst.share:
                entry = (values.reshape(-1)[at].item() for values in (got, wanted, allowed))
                worst = _Worst(float(share[at]), start + at, *entry)
            wrong += int((share > 1).sum())
            has_values = has_values or bool((size > 0).any())
            rejects_zeros = rejects_zeros or bool((size > allowed).any())
    if wrong:
        place = ", ".join(map(str, np.unravel_index(worst.position, actual.shape)))
        raise CaseFailed(
            f"{name}{f'[{place}]' if place else ''} is {_number(worst.actual)}, and the reference has "
            f"{_number(worst.expected)} (tolerance {worst.allowed:.2g}); "
            f"{wrong:,} of {count:,} entries {'is' if wrong == 1 else 'are'} wrong"
        )
    return Comparison(count, rtol, worst.share, has_values and not rejects_zeros)


def _precision(actual: Array, expected: Array) -> tuple[float, float]:
    """Returns the entry of `_PRECISIONS` for the coarser of the two types. Integers must match exactly."""
    if actual.is_exact:
        return 0, 0
    names = [_COMPLEX_PARTS.get(array.dtype, array.dtype) for array in (actual, expected)]
    known = (entry for key, entry in _PRECISIONS.items() for name in names if name.startswith(key))
    return max(known, default=_PRECISIONS["float64"])


def _widest(actual: Array, expected: Array, is_exact: bool) -> str:
    if "complex" in actual.dtype + expected.dtype:
        return "complex128"
    # float64 cannot tell large integers apart.
    return "int64" if is_exact and actual.is_exact and expected.is_exact else "float64"


def _chunks(shape: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """Yields the start and end of each chunk of the flattened array, and the length of its rows."""
    if not (count := math.prod(shape)):
        return
    row = shape[-1] if shape and _MIN_ROW <= shape[-1] <= _CHUNK else 1
    step = math.ceil(count / row / math.ceil(count / _CHUNK)) * row
    for start in range(0, count, step):
        end = min(start + step, count)
        yield start, end, row if row > 1 else end - start


def _typical(xp: Any, size: Any) -> Any:
    """Returns the typical size of each row's nonzero entries, which bounds the error of a sum that cancels.

    For normal data, twice the geometric mean is the standard deviation. Unlike the root mean square, it does
    not grow with a few huge entries, which would hide errors in all the others.
    """
    is_nonzero = size > 0
    count = is_nonzero.sum(-1).clip(1, None)
    geometric = xp.exp(xp.log(xp.where(is_nonzero, size, 1)).sum(-1) / count)
    return xp.minimum(2 * geometric, xp.sqrt((size * size).sum(-1) / count)).reshape(-1, 1)


def _number(value: complex) -> str:
    return str(value) if isinstance(value, int) else f"{value:.12g}"
