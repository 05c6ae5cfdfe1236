"""Checks every entry of a BLAS output, for the price of a few matrix-vector products.

With random weights w, `output @ w` must equal `alpha * left @ (right @ w) + beta * before @ w`. Both
sides are summed in higher precision. The signs in w make the entries' rounding errors add like
independent ones, so each row's tolerance is a multiple of the root of a sum of squares.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.errors import CaseFailed
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.matrices import DeviceMatrices, Matrix
from runner.workloads.blas.operands import Operands

# In roundoffs. One rounding errs by about 0.4 of them (rms), so this is ten standard deviations.
_OUTPUT_ROUNDINGS = 4
# A sum of k terms errs by about 0.3 * sqrt(k) roundoffs of its typical partial sum.
_SUM_ROUNDINGS = 3
# A sum of integers is exact while its partial sums fit the mantissa; this many deviations cover them.
_DEVIATIONS = 8
# The reference keeps twice double precision within a sum, but rounds to double between its steps.
_REFERENCE_ERROR = 8 * 2.0**-53
# Matrix units add this many products at a time, and truncate: those errors all point towards zero.
_TRUNCATED_TERMS = 8
# A long vector is checked as a matrix of this many rows.
_FOLDED_ROWS = 4096


class _Projection(NamedTuple):
    """For each row: the weighted sum of its terms, and the root of the sum of their squares."""

    value: NDArray[Any]
    size: NDArray[Any]

    def times(self, factor: float) -> "_Projection":
        return _Projection(factor * self.value, abs(factor) * self.size)


class Verifier:
    def __init__(self, operands: Operands) -> None:
        self._operands, self._call = operands, operands.call

    @staticmethod
    def scratch_bytes(call: Call) -> int:
        longest = max(max(shape.rows, shape.columns) * shape.batches for shape in call.operands.values())
        folded = call.function in ("axpy", "scal")
        return 16 * (3 * (longest // _FOLDED_ROWS if folded else longest) + 3 * DeviceMatrices.PARTS)

    def check(self, launch: Launch) -> dict[str, Any]:
        """Raises CaseFailed unless the timed launches left the right output."""
        checks = {"axpy": self._update, "scal": self._update, "nrm2": self._norm, "trsm": self._solution}
        share = checks.get(self._call.function, self._product)(launch, *self._operands.product())
        return {"method": "random projection", "share_of_tolerance": round(share, 4)}

    def _weights(self, count: int) -> NDArray[Any]:
        random = np.random.default_rng(self._operands.seed)
        return np.asarray(random.integers(1024, 2048, count) * random.choice((-1, 1), count) / 1024)

    def _project(self, w: NDArray[Any], last: Matrix, first: Matrix | None = None) -> _Projection:
        """Returns the projection `first @ last @ w`."""
        backend, project = self._operands.backend, self._operands.matrices.project
        weights = backend.upload(np.column_stack((w, w * w)))
        value: Any = 0
        squares: Any = 0
        with np.errstate(all="ignore"):
            for factor, part in last.parts():
                inner = project(part, weights)
                for second, other in first.parts() if first else [(1, None)]:
                    pairs = backend.download(project(other, inner) if other else inner, np.float64)
                    value, squares = value + factor * second * pairs[0::2], squares + pairs[1::2]
        return _Projection(value, np.sqrt(squares))

    def _product(self, launch: Launch, left: Matrix, right: Matrix, output: Matrix) -> float:
        call, w = self._call, self._weights(output.columns)
        product = self._project(w, right, left)
        before = product.times(0)
        if call.beta:  # the timed launches piled up in the output, so one is run again from known values
            self._operands.reset_output()
            before = self._project(w, output).times(call.beta)
            launch()
        typical_sum = product.size.max() / math.sqrt(w @ w)
        exact = self._operands.integers and _DEVIATIONS * typical_sum * call.compute.roundoff < 1
        # Split sums may be scaled by alpha before they are added, and are then no longer small integers.
        terms = 0 if exact and abs(call.alpha) == 1 else left.columns
        return self._compare(w, self._project(w, output), product.times(call.alpha), before, terms)

    def _update(self, launch: Launch, x: Matrix, _: Matrix, output: Matrix) -> float:
        """Checks axpy or scal. The x of scal is also its output."""
        self._operands.reset_output()
        pieces = []
        for given, piece in zip(_folded(x), _folded(output), strict=True):
            w = self._weights(piece.columns)
            before = self._project(w, piece).times(self._call.function == "axpy")
            pieces.append((w, piece, self._project(w, given).times(self._call.alpha), before))
        launch()
        return max(self._compare(w, self._project(w, piece), x, y, 1) for w, piece, x, y in pieces)

    def _norm(self, _: Launch, x: Matrix, conjugate: Matrix, output: Matrix) -> float:
        w = np.ones(1)
        norm = _Projection(np.sqrt(self._project(w, conjugate, x).value.real), np.zeros(1))
        return self._compare(w, self._project(w, output), norm, norm.times(0), x.columns)

    def _solution(self, launch: Launch, a: Matrix, _: Matrix, b: Matrix) -> float:
        """Checks trsm: A times the solution must equal alpha times the right-hand side."""
        self._operands.reset_output()
        w = self._weights(b.columns)
        given = self._project(w, b).times(self._call.alpha)
        launch()
        found = self._project(w, b, a) if self._call.arguments["side"] == "L" else self._project(w, a, b)
        return self._compare(w, found, given, given.times(0), a.rows)

    def _summing_error(self, terms: int) -> float:
        """Returns the allowed error, relative to the size of a sum and its terms. 0 terms means exact."""
        call = self._call
        error = _SUM_ROUNDINGS * math.sqrt(terms * call.precision.parts) * call.compute.roundoff
        if terms and call.precision.size_bytes < call.result.size_bytes:
            error += terms / _TRUNCATED_TERMS * call.compute.roundoff
        if terms and call.precision.product_bits:
            error += 2 * 2.0**-call.precision.product_bits
        return error + _REFERENCE_ERROR

    def _compare(
        self, w: NDArray[Any], found: _Projection, product: _Projection, before: _Projection, terms: int
    ) -> float:
        """Returns the worst row's error as a share of its tolerance."""
        if not (finite := np.isfinite(found.value) & np.isfinite(found.size)).all():
            raise CaseFailed(
                f"non-finite result: row {np.argmin(finite)} holds NaN or infinity, or is unwritten"
            )
        if not (product.value.any() or product.size.any()):
            raise CaseFailed("the inputs read back as zeros, so the device ran nothing")
        result, size = self._call.result, found.size + before.size
        tolerance = _OUTPUT_ROUNDINGS * result.roundoff * size
        tolerance += self._summing_error(terms) * (size + product.size)
        # Below the smallest normal number, a rounding's error no longer shrinks with the value.
        tolerance += result.smallest_normal * result.roundoff * np.abs(w).sum()

        expected = product.value + before.value
        shares = np.abs(found.value - expected) / tolerance
        if not shares[row := int(np.argmax(shares))] <= 1:
            raise CaseFailed(
                f"wrong result in {np.count_nonzero(shares > 1)} of {len(shares)} rows: row {row} projects "
                f"to {found.value[row]:.9g}, expected {expected[row]:.9g} within {tolerance[row]:.3g}"
            )
        return float(shares[row])


def _folded(vector: Matrix) -> list[Matrix]:
    """Reshapes a vector into a matrix and a remainder, so that few weights and sums cross the bus."""
    step, rows = vector.column_step, min(vector.columns, _FOLDED_ROWS)
    columns, rest = divmod(vector.columns, rows)
    body = replace(vector, rows=rows, columns=columns, row_step=step, column_step=rows * step)
    return [body, replace(body, rows=rest, columns=1, offset=rows * columns * step)] if rest else [body]
