"""The data of one BLAS case."""

from collections.abc import Sequence
from dataclasses import replace

from runner.devices.backends.base import Backend, Buffer, KernelBackend, aligned
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call, Shape
from runner.workloads.blas.libraries.base import Binder
from runner.workloads.blas.matrices import FillPattern, Matrix, matrices_on
from runner.workloads.blas.triangles import triangles

_INVERSE = "inverse of A"


def turns(call: Call) -> list[Call]:
    """Returns the call, and also its inverse if repeating it would drive its operand to zero or infinity."""
    if call.function not in ("scal", "trsm"):
        return [call]
    return [call, replace(call, alpha=1 / call.alpha, arguments={**call.arguments, "alpha": 1 / call.alpha})]


def _shapes(call: Call) -> dict[str, Shape]:
    return call.operands | ({_INVERSE: call.operands["A"]} if call.function == "trsm" else {})


def _sizes(call: Call) -> dict[str, int]:
    return {
        name: aligned(shape.elements * call.type_of(name).size_bytes) for name, shape in _shapes(call).items()
    }


class Operands:
    """Seeded operands, in as many identical copies as a cold cache needs."""

    def __init__(self, backend: Backend, call: Call, initialization: str, seed: int, copies: int) -> None:
        self.backend, self.call, self.seed, self.copies = backend, call, seed, copies
        self.matrices = matrices_on(backend)
        self.integers = initialization == "rand_int"
        self._steps = _sizes(call)
        self._memory = {name: backend.allocate(step * copies) for name, step in self._steps.items()}
        self._roles = {name: role for role, (name, _) in enumerate(call.product)}
        for name in self._roles:
            self._fill(name)
        self._views = {name: self._stored(name) for name in self._roles}
        if call.function == "trsm":
            self._fill_triangles()

    @staticmethod
    def size_bytes(call: Call) -> int:
        return sum(_sizes(call).values())

    def buffers(self, copy: int, undoing: bool = False) -> dict[str, Buffer]:
        buffers = {name: self._memory[name].slice(copy * step, step) for name, step in self._steps.items()}
        inverse = buffers.pop(_INVERSE, None)
        return buffers | {"A": inverse} if undoing and inverse else buffers

    def launches(self, binders: Sequence[Binder]) -> list[Launch]:
        """Returns the launches to time. `binders` has one entry for each call that `turns` gives."""
        copies = range(self.copies)
        return [bind(self.buffers(copy, turn > 0)) for turn, bind in enumerate(binders) for copy in copies]

    def product(self) -> list[Matrix]:
        """The first copy's left, right and output operands, as they take part in the product."""
        return [self._views[name].under(operation) for name, operation in self.call.product]

    def reset_output(self) -> None:
        self._fill(self.call.output)

    def _stored(self, name: str) -> Matrix:
        rows, columns, ld, batches, stride = _shapes(self.call)[name]
        return Matrix(self._memory[name], self.call.type_of(name), rows, columns, 1, ld, 0, batches, stride)

    def _fill(self, name: str) -> None:
        shape, precision = self.call.operands[name], self.call.type_of(name)
        # Batches that do not start at the top of a column may lie in each other's padding.
        rows = shape.rows if shape.batches == 1 or shape.stride % shape.ld == 0 else shape.ld
        matrix = Matrix(
            self._memory[name],
            precision.real,
            rows=rows * precision.parts,
            columns=shape.elements // shape.ld,
            row_step=1,
            column_step=shape.ld * precision.parts,
            batches=self.copies,
            batch_step=self._steps[name] // precision.part_bytes,
        )
        self.matrices.fill(matrix, self._pattern(name))

    def _pattern(self, name: str) -> FillPattern:
        call, role = self.call, self._roles[name]
        # rocblas-bench's ranges, as the data sets the power drawn: 1 to 10 with signs on the right operand,
        # and up to 2 with signs throughout for narrow types, whose sums would overflow.
        narrow = call.precision.size_bytes <= 2
        largest = (2 if narrow else 10) if self.integers else 127 if call.precision.is_integer else 0
        # CLBlast's gemv multiplies y by a beta of 0, which keeps a NaN.
        on_opencl = isinstance(self.backend, KernelBackend) and self.backend.language == "opencl"
        poison = name == call.output and not call.beta and not (on_opencl and call.function == "gemv")
        return FillPattern(self.seed * 3 + role, largest, signed=narrow or role == 1, poison=poison)

    def _fill_triangles(self) -> None:
        found = triangles(self.call, self.seed)
        for name, diagonals in (("A", found.stored), (_INVERSE, found.inverse)):
            for copy in range(self.copies):
                buffer = self._memory[name].slice(copy * self._steps[name], self._steps[name])
                self.matrices.spread(replace(self._stored(name), buffer=buffer), diagonals)
        meant, stored = self.backend.upload(found.meant), self._views["A"]
        self._views["A"] = replace(stored, buffer=meant, column_step=-1, offset=stored.rows - 1)
