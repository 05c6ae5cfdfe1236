"""Fills matrices and projects them in high precision, wherever they live."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from runner.devices.backends.base import Backend, Buffer, KernelBackend
from runner.harness.launches import THREADS, ceiling
from runner.spec.precisions import Precision


@dataclass(frozen=True)
class Matrix:
    """A view of a buffer. Steps and the offset are in elements."""

    buffer: Buffer
    precision: Precision
    rows: int
    columns: int
    row_step: int
    column_step: int
    offset: int = 0
    batches: int = 1
    batch_step: int = 0
    conjugated: bool = False

    def under(self, operation: str) -> "Matrix":
        """Returns this matrix as it is (N), transposed (T), or transposed and conjugated (C)."""
        if operation == "N":
            return self
        sizes: Any = {"rows": self.columns, "columns": self.rows, "conjugated": operation == "C"}
        return replace(self, row_step=self.column_step, column_step=self.row_step, **sizes)

    def parts(self) -> list[tuple[complex, "Matrix"]]:
        """Returns the real matrices whose sum is this one, each with its factor."""
        if not self.precision.is_complex:
            return [(1, self)]
        steps: Any = {
            key: 2 * getattr(self, key) for key in ("row_step", "column_step", "batch_step", "offset")
        }
        real = replace(self, precision=self.precision.real, **steps)
        return [(1, real), (-1j if self.conjugated else 1j, replace(real, offset=real.offset + 1))]


@dataclass(frozen=True)
class FillPattern:
    """Seeded values that are never zero."""

    seed: int = 0
    largest: int = 0  # integers from 1 to this; at 0, fractions between -0.5 and 0.5
    signed: bool = False  # of integers
    poison: bool = False  # NaN throughout, which shows any entry that a call leaves unwritten


class Matrices(Protocol):
    def fill(self, matrix: Matrix, pattern: FillPattern) -> None:
        """Fills a real, column-major matrix, its batches alike. Padding gets NaN, which spoils any sum."""

    def spread(self, matrix: Matrix, diagonals: NDArray[Any]) -> None:
        """Fills a square, column-major matrix with one value per diagonal, from the top right one down."""

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        """Takes a pair (w, v) of doubles per column; gives (sum of a * w, sum of a * a * v) per row.

        The matrix is real. Its batches share the weights, or have one set each.
        """


def matrices_on(backend: Backend) -> Matrices:
    if not isinstance(backend, KernelBackend):
        return HostMatrices(backend)
    return DeviceMatrices(backend) if backend.has_doubles else StagedMatrices(backend)


class DeviceMatrices:
    # Rows are split between threads until about this many run; each row's parts are then added up.
    PARTS = 2**18
    _MAX_SPLITS = 2**13

    def __init__(self, backend: KernelBackend) -> None:
        self._backend = backend
        self._kernel = backend.program("matrix.j2")

    def _run(self, name: str, threads: int, buffers: list[Buffer], numbers: list[int]) -> None:
        blocks = min(ceiling(threads, THREADS), 32 * self._backend.compute_units)
        self._kernel(name)(blocks, THREADS, [*buffers, *(np.uint64(n % 2**64) for n in numbers)])()

    def fill(self, matrix: Matrix, pattern: FillPattern) -> None:
        rows, elements = 0 if pattern.poison else matrix.rows, matrix.column_step * matrix.columns
        layout = [rows, matrix.column_step, elements, matrix.batches, matrix.batch_step]
        values = [pattern.seed, pattern.largest, pattern.signed]
        self._run("fill", elements * matrix.batches, [matrix.buffer], [*_format(matrix), *layout, *values])

    def spread(self, matrix: Matrix, diagonals: NDArray[Any]) -> None:
        buffers = [matrix.buffer, self._backend.upload(diagonals)]
        layout = [matrix.precision.parts, matrix.rows, matrix.column_step]
        self._run("spread", matrix.rows**2, buffers, [*_format(matrix), *layout])
        self._backend.synchronize()

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        rows, columns = matrix.rows * matrix.batches, matrix.columns
        splits = max(1, min(self.PARTS // rows, columns, self._MAX_SPLITS))
        parts = self._backend.allocate(16 * rows * splits)
        layout = [rows, columns, matrix.row_step, matrix.column_step, matrix.offset]
        batches = [matrix.rows, matrix.batch_step, columns if weights.size_bytes > 16 * columns else 0]
        numbers = [*_format(matrix), *layout, *batches, splits]
        self._run("project", rows * splits, [matrix.buffer, weights, parts], numbers)
        self._run("fold", rows, [parts], [rows, splits])
        return parts.slice(0, 16 * rows)


def _format(matrix: Matrix) -> tuple[int, int]:
    return matrix.precision.exponent_bits, matrix.precision.mantissa_bits


class HostMatrices:
    _BLOCK_ELEMENTS = 2**18  # bounds the temporary arrays

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @contextmanager
    def _bytes(self, buffer: Buffer, written: bool) -> Iterator[NDArray[Any]]:
        yield buffer.memory[buffer.offset :]

    @contextmanager
    def _view(self, matrix: Matrix, written: bool = True) -> Iterator[NDArray[Any]]:
        size, shape = matrix.precision.size_bytes, (matrix.batches, matrix.rows, matrix.columns)
        strides = [size * step for step in (matrix.batch_step, matrix.row_step, matrix.column_step)]
        with self._bytes(matrix.buffer, written) as memory:
            yield np.ndarray(shape, matrix.precision.dtype, memory, size * matrix.offset, strides)

    def fill(self, matrix: Matrix, pattern: FillPattern) -> None:
        random, width = np.random.default_rng(pattern.seed), max(1, self._BLOCK_ELEMENTS // matrix.rows)
        with self._view(replace(matrix, rows=matrix.column_step)) as padded:
            padded[...] = np.nan
            for start in range(0, 0 if pattern.poison else matrix.columns, width):
                block = padded[:, : matrix.rows, start : start + width]
                shape = block.shape[:0:-1]
                if pattern.largest:
                    values: Any = random.integers(1, pattern.largest, shape, np.int8, endpoint=True)
                else:
                    values = 0.5 - random.random(shape) / 2
                if pattern.signed or not pattern.largest:
                    values *= random.integers(0, 2, shape, np.int8) * 2 - 1
                block[...] = values.T

    def spread(self, matrix: Matrix, diagonals: NDArray[Any]) -> None:
        with self._view(matrix) as view:
            view[...] = np.lib.stride_tricks.sliding_window_view(diagonals, matrix.rows)[:, ::-1]

    def project(self, matrix: Matrix, weights: Buffer) -> Buffer:
        wide = np.longdouble if matrix.precision.size_bytes == 8 else np.float64
        pairs = self._backend.download(weights, np.float64).reshape(-1, 1, matrix.columns, 2)
        sums = np.zeros((matrix.batches, matrix.rows, 2), wide)
        width = max(1, self._BLOCK_ELEMENTS // (matrix.rows * matrix.batches))
        # A NaN or an overflow is for the caller to find.
        with self._view(matrix, written=False) as view, np.errstate(all="ignore"):
            for start in range(0, matrix.columns, width):
                block, given = view[..., start : start + width], pairs[:, :, start : start + width]
                sums[..., 0] += (block.astype(wide) * given[..., 0]).sum(axis=-1)
                sums[..., 1] += np.einsum("...j,...j,...j", block, block, given[..., 1], dtype=np.float64)
            return self._backend.upload(sums.astype(np.float64))


class StagedMatrices(HostMatrices):
    """For a device without doubles: its matrices are filled and projected on the host."""

    _backend: KernelBackend

    @contextmanager
    def _bytes(self, buffer: Buffer, written: bool) -> Iterator[NDArray[Any]]:
        memory = self._backend.download(buffer, np.uint8)
        yield memory
        if written:
            self._backend.copy(buffer, self._backend.upload(memory))()
            self._backend.synchronize()
