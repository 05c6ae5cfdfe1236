"""Checks every entry of a BLAS output, for the price of a few matrix-vector products.

With random weights w, `output @ w` must equal `alpha * left @ (right @ w) + beta * before @ w`. Both
sides are summed in higher precision. The signs in w make the entries' rounding errors add like
independent ones, so each row's tolerance is a multiple of the root of a sum of squares.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.backends.base import Buffer
from runner.benchmarks.blas.matrices import DeviceMatrices
from runner.benchmarks.blas.operands import Operands
from runner.catalog.blas import Call
from runner.errors import CaseFailed
from runner.measure.sampling import Launch

# In roundoffs. One rounding errs by about 0.4 of them (rms), so this is ten standard deviations.
_OUTPUT_ROUNDINGS = 4
# A sum of k terms errs by about 0.3 * sqrt(k) roundoffs of its typical partial sum.
_SUM_ROUNDINGS = 3
# A sum of integers is exact while its partial sums fit the mantissa; this many deviations cover them.
_DEVIATIONS = 8
# The reference keeps twice double precision within a sum, but rounds to double between its steps.
_REFERENCE_ERROR = 8 * 2.0**-53


class Verifier:
    def __init__(self, operands: Operands) -> None:
        self._operands = operands

    @staticmethod
    def scratch_bytes(call: Call) -> int:
        longest = max(max(shape.rows, shape.columns) for shape in call.operands.values())
        return 16 * (3 * longest + 3 * DeviceMatrices.PARTS)

    def _host(self, pairs: Buffer) -> NDArray[Any]:
        return self._operands.backend.download(pairs, np.float64).reshape(-1, 2).T

    def check(self, launch: Launch) -> dict[str, Any]:
        """Raises CaseFailed unless the timed launches left the right output."""
        operands, call = self._operands, self._operands.call
        project = operands.matrices.project
        left, right, output = operands.product()
        random = np.random.default_rng(operands.seed)
        w = random.integers(1024, 2048, output.columns) * random.choice((-1, 1), output.columns) / 1024
        weights = operands.backend.upload(np.column_stack((w, w * w)))

        product, terms_squared = self._host(project(left, project(right, weights)))
        before = before_squared = np.zeros(output.rows)
        if call.beta:  # the timed launches piled up in the output, so one is run again from known values
            operands.reset_output()
            before, before_squared = self._host(project(output, weights))
            launch()
        found, found_squared = self._host(project(output, weights))
        if not (finite := np.isfinite(found) & np.isfinite(found_squared)).all():
            raise CaseFailed(
                f"non-finite result: row {np.argmin(finite)} holds NaN or infinity, or is unwritten"
            )

        size = np.sqrt(found_squared) + abs(call.beta) * np.sqrt(before_squared)
        terms = abs(call.alpha) * np.sqrt(terms_squared)
        typical_sum = math.sqrt(terms_squared.max() / (w @ w))
        exact_sums = operands.integers and _DEVIATIONS * typical_sum * call.compute.roundoff < 1
        # Split sums may be scaled by alpha before they are added, and are then no longer small integers.
        exact_sums = exact_sums and abs(call.alpha) == 1
        summing = 0 if exact_sums else _SUM_ROUNDINGS * math.sqrt(left.columns) * call.compute.roundoff
        tolerance = _OUTPUT_ROUNDINGS * call.precision.roundoff * size + (summing + _REFERENCE_ERROR) * (
            size + terms
        )
        # Below the smallest normal number, a rounding's error no longer shrinks with the value.
        tolerance += (
            2.0 ** (2 - 2 ** (call.precision.exponent_bits - 1)) * call.precision.roundoff * np.abs(w).sum()
        )

        expected = call.alpha * product + call.beta * before
        shares = np.abs(found - expected) / tolerance
        if not shares[row := int(np.argmax(shares))] <= 1:
            raise CaseFailed(
                f"wrong result in {np.count_nonzero(shares > 1)} of {output.rows} rows: row {row} projects "
                f"to {found[row]:.9g}, expected {expected[row]:.9g} within {tolerance[row]:.3g}"
            )
        return {"method": "random projection", "share_of_tolerance": round(float(shares[row]), 4)}
