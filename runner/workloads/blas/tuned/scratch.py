"""Working memory that the ways to make one call share."""

from runner.devices.backends.base import Buffer, aligned
from runner.spec.precisions import PRECISIONS
from runner.workloads.blas.matrices import FillPattern, Matrix
from runner.workloads.blas.operands import Operands
from runner.workloads.blas.verify import Verifier


class Scratch:
    def __init__(self, operands: Operands) -> None:
        self._operands = operands
        self._buffers: dict[str, list[Buffer]] = {}

    def get(self, purpose: str, size_bytes: int) -> Buffer:
        """Raises CaseSkipped if the device has no room."""
        backend, buffers = self._operands.backend, self._buffers.setdefault(purpose, [])
        if not buffers or buffers[-1].size_bytes < size_bytes:
            backend.require_memory(size_bytes + Verifier.scratch_bytes(self._operands.call))
            buffers.append(backend.allocate(aligned(size_bytes)))
        return buffers[-1]

    def spoil(self) -> None:
        """Fills the buffers with f16 NaNs, which cannot pass for a right answer in any type."""
        for buffer in (buffer for buffers in self._buffers.values() for buffer in buffers):
            halves = Matrix(buffer, PRECISIONS["f16"], 1, buffer.size_bytes // 2, 1, 1)
            self._operands.matrices.fill(halves, FillPattern(poison=True))
