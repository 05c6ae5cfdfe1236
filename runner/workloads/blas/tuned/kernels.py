"""Our level 1 and 2 kernels, each in a few launch shapes. templates/kernels/vectors.j2 explains them."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.harness.launches import THREADS, ceiling, in_turn
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries.base import Binder
from runner.workloads.blas.tuned.scratch import Scratch

_CHUNK_BYTES = 16
_LINE_BYTES = 128
_MAX_THREADS = 2**31  # the kernels count in 32 bits
_COLUMNS = (1, 4)  # that one thread works on
_UPDATE_CHUNKS = 2  # for each thread
_FOLD_LANES = 32

Ways = Iterator[tuple[str, Binder]]


def ways(backend: KernelBackend, call: Call, scratch: Scratch) -> dict[str, Binder]:
    precision = call.precision
    if precision.part_bytes < 4 or (precision.part_bytes == 8 and not backend.has_doubles):
        return {}
    kernels = _Kernels(backend, call, scratch)
    if call.function == "gemv":
        found = kernels.rows() if call.arguments["transA"] == "N" else kernels.columns()
    else:
        found = {"ger": kernels.ger, "axpy": kernels.update, "scal": kernels.update}.get(
            call.function, kernels.columns
        )()
    return {f"our kernel, {name}": bind for name, bind in found}


class _Kernels:
    def __init__(self, backend: KernelBackend, call: Call, scratch: Scratch) -> None:
        self._backend, self._call, self._scratch = backend, call, scratch
        self._real = np.dtype(call.precision.real.dtype).type
        self._steps = {name: shape.ld for name, shape in call.operands.items()}
        # Level 1 streams its vectors, which must be dense to be read in chunks; level 2 streams A.
        dense = "A" in self._steps or set(self._steps.values()) == {1}
        self._width = _CHUNK_BYTES // call.precision.size_bytes if dense else 1
        self._line = _LINE_BYTES // call.precision.size_bytes

    def _launch(
        self, name: str, blocks: int, threads: int, buffers: list[Buffer], scalars: list[float], *sizes: int
    ) -> Launch:
        call = self._call
        program = self._backend.program(
            "vectors.j2",
            function=call.function,
            transpose=call.arguments.get("transA"),
            double=call.precision.part_bytes == 8,
            complex=call.precision.is_complex,
            width=self._width,
            line=self._line,
            threads=THREADS,
            columns=_COLUMNS if "A" in self._steps else _COLUMNS[:1],
            unroll=_UPDATE_CHUNKS,
        )
        return program(name)(blocks, threads, [*buffers, *map(self._real, scalars), *map(np.uint32, sizes)])

    def update(self) -> Ways:
        call = self._call
        n, steps = call.arguments["n"], (self._steps[call.output], self._steps["x"])

        def bind(threads: int, buffers: Mapping[str, Buffer]) -> Launch:
            blocks = ceiling(n, self._width * threads * _UPDATE_CHUNKS)
            vectors = [buffers[call.output], buffers["x"]]
            return self._launch("update", blocks, threads, vectors, [call.alpha], n, *steps)

        for threads in (THREADS, THREADS // 2):
            yield f"{threads} threads", partial(bind, threads)

    def ger(self) -> Ways:
        call, line = self._call, self._line
        m, n, ld = call.operands["A"][:3]
        lines = ceiling(m + (line - 1 if ld % line else 0), line)
        chunks = lines * line // self._width

        def bind(columns: int, blocks: int, buffers: Mapping[str, Buffer]) -> Launch:
            operands, sizes = (
                [buffers[name] for name in "Axy"],
                (m, n, ld, self._steps["x"], self._steps["y"]),
            )
            return self._launch(f"ger{columns}", blocks, THREADS, operands, [call.alpha], *sizes, chunks)

        for columns in _COLUMNS:
            threads = chunks * min(n, ceiling(n, line * columns) * line)
            if threads < _MAX_THREADS:
                yield f"{columns} wide", partial(bind, columns, ceiling(threads, THREADS))

    def rows(self) -> Ways:
        """Returns the candidates for gemv without a transpose."""
        m, n, ld = self._call.operands["A"][:3]
        phases = self._width if ld % self._width else 1
        chunks = ceiling(m + phases - 1, self._width)

        def bind(lanes: int, splits: int, buffers: Mapping[str, Buffer]) -> Launch:
            blocks, sizes = ceiling(chunks, lanes) * splits, (m, n, ld, self._steps["x"], splits, lanes)
            return self._summed("rows", blocks, THREADS, buffers["A"], buffers["x"], buffers, splits, *sizes)

        shapes = {}
        for lanes, per_unit in ((4, 1), (8, 1), (32, 2), (32, 32), (128, 4), (128, 16), (256, 8), (256, 32)):
            wanted = per_unit * self._backend.compute_units // ceiling(chunks, lanes)
            splits = max(1, min(wanted, n * lanes // (4 * THREADS)) // phases) * phases
            shapes[f"{lanes} lanes, {splits} splits"] = partial(bind, lanes, splits)
        yield from shapes.items()

    def columns(self) -> Ways:
        """Returns the candidates for transposed gemv, and for dot and nrm2, which have one column."""
        call, steps = self._call, self._steps
        if call.function == "gemv":
            (m, n, ld), streamed, other, step = call.operands["A"][:3], "A", "x", 1
        else:
            m, n, ld, streamed, other, step = call.arguments["n"], 1, 0, "x", call.product[1][0], steps["x"]

        def bind(
            columns: int, threads: int, groups: int, splits: int, buffers: Mapping[str, Buffer]
        ) -> Launch:
            launch = f"columns{columns}", groups * splits, threads, buffers[streamed], buffers[other]
            return self._summed(*launch, buffers, splits, m, n, ld, steps[other], splits, step)

        shapes = {}
        for columns in _COLUMNS if n > 1 else _COLUMNS[:1]:
            groups = min(n, ceiling(n, self._width * columns) * self._width)
            for threads, per_unit in ((THREADS, 4), (THREADS, 16), (THREADS // 4, 16)):
                wanted = per_unit * self._backend.compute_units // groups
                splits = max(1, min(wanted, m // (4 * threads * self._width)))
                name = f"{columns} wide, {threads} threads, {splits} splits"
                shapes[name] = partial(bind, columns, threads, groups, splits)
        yield from shapes.items()

    def _summed(
        self,
        name: str,
        blocks: int,
        threads: int,
        streamed: Buffer,
        other: Buffer,
        buffers: Mapping[str, Buffer],
        splits: int,
        *sizes: int,
    ) -> Launch:
        """Returns the launch of a summing kernel, followed by one that adds up the parts if it is split."""
        call, output = self._call, buffers[self._call.output]
        count, step = call.operands[call.output][1:3]
        launch = partial(self._launch, name, blocks, threads)
        if splits == 1 and call.function != "nrm2":
            return launch([streamed, other, output], [call.alpha, call.beta], *sizes, step)
        parts = self._scratch.get("parts", splits * count * call.precision.size_bytes)
        if call.function == "nrm2":
            last = self._launch(
                "root", 1, THREADS, [parts, output, streamed], [], splits, sizes[0], sizes[-1]
            )
        else:
            lanes = _FOLD_LANES if count >= _FOLD_LANES else 1
            ends, scalars = [parts, output], [call.alpha, call.beta]
            last = self._launch(
                "fold", ceiling(count, lanes), THREADS, ends, scalars, count, splits, lanes, step
            )
        return in_turn(launch([streamed, other, parts], [1, 0], *sizes, 1), last)
