"""A dense triangular matrix for trsm, with its inverse.

trsm overwrites its input, so repeated launches would drive it to zero or infinity. Launches therefore
take turns between A and its inverse. With one value per diagonal, the inverse is of the same kind, and
is found in the time that a matrix-vector product takes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.workloads.blas.calls import Call

# In the entries that the library must not read.
_DECOY = 7


class Triangles(NamedTuple):
    """The values on each matrix's diagonals, from the top right diagonal down."""

    meant: NDArray[Any]
    stored: NDArray[Any]
    inverse: NDArray[Any]  # as stored


def triangles(call: Call, seed: int) -> Triangles:
    order, dtype, unit = call.operands["A"].rows, call.precision.dtype, call.arguments["diag"] == "U"
    # This small, the other diagonals leave the condition number below about 3.
    real, imaginary = np.random.default_rng(seed).uniform(-0.2, 0.2, (2, order)) / math.sqrt(order)
    column = real + 1j * imaginary if call.precision.is_complex else real
    column[0] = 1
    if not unit:
        column *= 1.2 + 0.5j if call.precision.is_complex else 1.3
    column = column.astype(dtype).astype(column.dtype)
    inverse = np.zeros_like(column)
    inverse[0] = 1 / column[0]
    for index in range(1, order):
        inverse[index] = -inverse[0] * (column[index:0:-1] * inverse[:index]).sum()

    def diagonals(values: NDArray[Any], unread: int) -> NDArray[Any]:
        main = unread if unit and unread else values[0]
        lower = np.concatenate((np.full(order - 1, unread), [main], values[1:]))
        return (lower if call.arguments["uplo"] == "L" else lower[::-1]).astype(dtype)

    return Triangles(diagonals(column, 0), diagonals(column, _DECOY), diagonals(inverse, _DECOY))
