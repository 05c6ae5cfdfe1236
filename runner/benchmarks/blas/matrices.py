"""Fills matrices and projects them in high precision, wherever they live."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from runner.backends.base import Backend, Buffer, KernelBackend
from runner.catalog.precisions import Precision


@dataclass(frozen=True)
class Matrix:
    buffer: Buffer
    precision: Precision
    rows: int
    columns: int
    row_step: int  # in elements
    column_step: int

    def transposed(self) -> "Matrix":
        steps = {"row_step": self.column_step, "column_step": self.row_step}
        return replace(self, rows=self.columns, columns=self.rows, **steps)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Pattern:
    """Seeded values that are never zero."""

    seed: int
    largest: int = 0  # integers from 1 to this; at 0, fractions between -0.5 and 0.5
    signed: bool = False  # of integers
    poison: bool = False  # NaN throughout, which shows any entry that a call leaves unwritten


class Matrices(Protocol):
    def fill(self, matrix: Matrix, pattern: Pattern, copies: int, copy_step: int) -> None:
        """Fills a column-major matrix and its copies. Padding gets NaN, so a call that reads it fails."""

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        """Takes a pair (w, v) of doubles per column; gives (sum of a * w, sum of a * a * v) per row."""


def matrices_on(backend: Backend) -> Matrices:
    return DeviceMatrices(backend) if isinstance(backend, KernelBackend) else HostMatrices(backend)


class DeviceMatrices:
    THREADS = 256
    # Rows are split between threads until about this many run; each row's parts are then added up.
    PARTS = 2**18
    _MAX_SPLITS = 2**13

    def __init__(self, backend: KernelBackend) -> None:
        self._backend = backend
        self._kernel = backend.program("matrix.j2")

    def _run(self, name: str, threads: int, buffers: list[Buffer], numbers: list[int]) -> None:
        blocks = min(-(-threads // self.THREADS), 32 * self._backend.compute_units)
        self._kernel(name)(blocks, self.THREADS, [*buffers, *map(np.uint64, numbers)])()

    def fill(self, matrix: Matrix, pattern: Pattern, copies: int, copy_step: int) -> None:
        rows, elements = 0 if pattern.poison else matrix.rows, matrix.column_step * matrix.columns
        layout = [rows, matrix.column_step, elements, copies, copy_step]
        values = [pattern.seed, pattern.largest, pattern.signed]
        self._run("fill", elements * copies, [matrix.buffer], [*_format(matrix), *layout, *values])

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        rows, columns = matrix.rows, matrix.columns
        splits = max(1, min(self.PARTS // rows, columns, self._MAX_SPLITS))
        parts = self._backend.allocate(16 * rows * splits)
        layout = [rows, columns, matrix.row_step, matrix.column_step, splits]
        self._run("project", rows * splits, [matrix.buffer, weights, parts], [*_format(matrix), *layout])
        self._run("fold", rows, [parts], [rows, splits])
        return parts.slice(0, 16 * rows)


def _format(matrix: Matrix) -> tuple[int, int]:
    return matrix.precision.exponent_bits, matrix.precision.mantissa_bits


class HostMatrices:
    _BLOCK_ELEMENTS = 2**18  # bounds the temporary arrays

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @staticmethod
    def _view(matrix: Matrix, copies: int = 1, copy_step: int = 0) -> NDArray[Any]:
        size, buffer = matrix.precision.size_bytes, matrix.buffer
        strides = [size * step for step in (copy_step, matrix.row_step, matrix.column_step)]
        return np.ndarray(
            (copies, matrix.rows, matrix.columns), f"f{size}", buffer.memory, buffer.offset, strides
        )

    def fill(self, matrix: Matrix, pattern: Pattern, copies: int, copy_step: int) -> None:
        self._view(replace(matrix, rows=matrix.column_step), copies, copy_step)[...] = np.nan
        if pattern.poison:
            return
        view, random = self._view(matrix, copies, copy_step), np.random.default_rng(pattern.seed)
        width = max(1, self._BLOCK_ELEMENTS // matrix.rows)
        for start in range(0, matrix.columns, width):
            block = view[:, :, start : start + width]
            shape = block.shape[:0:-1]
            if pattern.largest:
                values: Any = random.integers(1, pattern.largest, shape, np.int8, endpoint=True)
            else:
                values = 0.5 - random.random(shape) / 2
            if pattern.signed or not pattern.largest:
                values *= random.integers(0, 2, shape, np.int8) * 2 - 1
            block[...] = values.T

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        wide = np.longdouble if matrix.precision.size_bytes == 8 else np.float64
        view, pairs = self._view(matrix)[0], self._backend.download(weights, np.float64).reshape(-1, 2)
        sums = np.zeros((matrix.rows, 2), wide)
        width = max(1, self._BLOCK_ELEMENTS // matrix.rows)
        with np.errstate(all="ignore"):  # a NaN or an overflow is for the caller to find
            for start in range(0, matrix.columns, width):
                block, (w, v) = view[:, start : start + width], pairs[start : start + width].T
                sums[:, 0] += (block.astype(wide) * w).sum(axis=1)
                sums[:, 1] += np.einsum("ij,ij,j->i", block, block, v, dtype=np.float64)
            return self._backend.upload(sums.astype(np.float64))
