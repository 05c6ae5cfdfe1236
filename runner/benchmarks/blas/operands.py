"""The data of one BLAS case."""

from runner.backends.base import Backend, Buffer, aligned
from runner.benchmarks.blas.matrices import Matrix, Pattern, matrices_on
from runner.catalog.blas import Call


class Operands:
    """Seeded operands, in as many identical copies as a cold cache needs."""

    def __init__(self, backend: Backend, call: Call, initialization: str, seed: int, copies: int) -> None:
        self.backend, self.call, self.seed = backend, call, seed
        self.matrices = matrices_on(backend)
        self.integers = initialization == "rand_int"
        self._copies = copies
        size = call.precision.size_bytes
        self._steps = {name: aligned(shape.elements * size) for name, shape in call.operands.items()}
        self._memory = {name: backend.allocate(step * copies) for name, step in self._steps.items()}
        for role in range(3):
            self._fill(role)

    def buffers(self, copy: int) -> dict[str, Buffer]:
        return {name: self._memory[name].slice(copy * step, step) for name, step in self._steps.items()}

    def product(self) -> list[Matrix]:
        """The first copy's left, right and output operands, as they take part in the product."""
        return [
            self._stored(name).transposed() if transposed != "N" else self._stored(name)
            for name, transposed in self.call.product
        ]

    def reset_output(self) -> None:
        self._fill(2)

    def _stored(self, name: str) -> Matrix:
        shape = self.call.operands[name]
        return Matrix(self._memory[name], self.call.precision, shape.rows, shape.columns, 1, shape.ld)

    def _fill(self, role: int) -> None:
        name, precision = self.call.product[role][0], self.call.precision
        # rocblas-bench's ranges, as the data sets the power drawn: 1 to 10 with signs on the right operand,
        # and up to 2 with signs throughout for 16-bit types, whose sums would overflow.
        narrow = precision.size_bytes <= 2
        pattern = Pattern(
            seed=self.seed * 3 + role,
            largest=(2 if narrow else 10) if self.integers else 0,
            signed=narrow or role == 1,
            poison=role == 2 and not self.call.beta,
        )
        self.matrices.fill(
            self._stored(name), pattern, self._copies, self._steps[name] // precision.size_bytes
        )
