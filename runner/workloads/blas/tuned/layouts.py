"""Ways to make a GEMM: the library's other algorithms, on the operands as they lie or on better copies.

Matrix units need columns that start at multiples of 16 bytes, and some types want a certain operand
transposed. Copying costs n^2 beside the product's n^3, and is part of every launch.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.errors import CaseSkipped
from runner.harness.launches import THREADS, ceiling, in_turn
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call, Shape, build_call
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.libraries.base import Binder
from runner.workloads.blas.tuned.scratch import Scratch

_CHUNK_BYTES = 16
_LINE_BYTES = 128
_CHUNKS_PER_THREAD = 2
# Matrix units read these types only along k. Plain f32 units are quickest along m and n.
_BEST_TRANSPOSES = {"i8": "TN", "f8": "TN", "tf32": "TN", "f32": "NT"}
_MAX_ITEMS = 2**31  # the kernels count in 32 bits
# On copies, where each trial costs more.
_ALGORITHMS = 2

_End = tuple[Buffer, Shape]  # of a copy


def ways(backend: KernelBackend, call: Call, scratch: Scratch) -> dict[str, Binder]:
    found = {f"algorithm {n}": bind for n, bind in enumerate(library_for(backend).algorithms(call), start=1)}
    for name, inner in _layouts(call):
        with suppress(CaseSkipped):
            binders = [
                library_for(backend).routine(inner),
                *library_for(backend).algorithms(inner)[1 : 1 + _ALGORITHMS],
            ]
            copies = {
                operand: scratch.get(operand, shape.elements * call.type_of(operand).size_bytes)
                for operand, shape in inner.operands.items()
                if _moves(call, inner, operand)
            }
            for number, bind in enumerate(binders, start=1):
                label = name if number == 1 else f"{name}, algorithm {number}"
                found[label] = partial(_bind, backend, call, inner, copies, bind)
    return found


def _turned(call: Call, inner: Call, operand: str) -> bool:
    return (dict(call.product)[operand] == "N") != (dict(inner.product)[operand] == "N")


def _moves(call: Call, inner: Call, operand: str) -> bool:
    return inner.operands[operand] != call.operands[operand] or _turned(call, inner, operand)


def _layouts(call: Call) -> Iterator[tuple[str, Call]]:
    given = call.arguments["transA"] + call.arguments["transB"]
    for transpose in dict.fromkeys((given, _BEST_TRANSPOSES.get(call.precision.name, given))):
        inner = _relaid(call, transpose)
        moves = any(_moves(call, inner, operand) for operand in call.operands)
        if moves and max(inner.touched_bytes, call.touched_bytes) // _CHUNK_BYTES < _MAX_ITEMS:
            yield "padded copies" if transpose == given else f"copies as {transpose}", inner


def _relaid(call: Call, transpose: str) -> Call:
    """Returns the call with padded sizes and this transpose. An operand that suits it keeps its layout."""
    multiple = _CHUNK_BYTES // call.precision.size_bytes  # cuBLAS is no faster for aligned columns alone
    params = {
        **{key: ceiling(call.arguments[key], multiple) * multiple for key in "mnk"},
        **{"transpose": transpose, "alpha": call.alpha, "beta": call.beta},
        **{"precision": call.precision.name, "compute_type": call.compute.name},
        **{"output_type": call.result.name, "batch_count": call.operands["C"].batches},
    }
    dense = build_call(call.function, params)
    for operand, wanted in dense.operands.items():
        shape, size = call.operands[operand], call.type_of(operand).size_bytes
        suits = shape[:2] == wanted[:2] and not _turned(call, dense, operand)
        if not suits or shape.ld * size % _CHUNK_BYTES or shape.stride * size % _CHUNK_BYTES:
            ld = ceiling(wanted.rows * size, _LINE_BYTES) * _LINE_BYTES // size
            shape = wanted._replace(ld=ld, stride=ld * wanted.columns if shape.stride else 0)
        params |= {f"ld{operand.lower()}": shape.ld, f"stride_{operand.lower()}": shape.stride}
    return build_call(call.function, params)


def _bind(
    backend: KernelBackend,
    call: Call,
    inner: Call,
    copies: Mapping[str, Buffer],
    gemm: Binder,
    buffers: Mapping[str, Buffer],
) -> Launch:
    before, after = [], []
    for operand, copy in copies.items():
        size = call.type_of(operand).size_bytes
        ours, theirs = (copy, inner.operands[operand]), (buffers[operand], call.operands[operand])
        if operand != "C" or call.beta:
            before.append(
                (_transpose if _turned(call, inner, operand) else _copy)(backend, size, ours, theirs)
            )
        if operand == "C":
            after.append(_copy(backend, size, theirs, ours))
    return in_turn(*before, gemm({**buffers, **copies}), *after)


def _batches(shape: Shape) -> int:
    return shape.batches if shape.stride else 1


def _arguments(unit: int, *ends: _End) -> list[Buffer | np.generic]:
    arguments: list[Buffer | np.generic] = []
    for buffer, (rows, columns, ld, _, stride) in ends:
        arguments += [buffer, *map(np.uint64, (rows * unit, columns, ld * unit, stride * unit))]
    return arguments


def _copy(backend: KernelBackend, size: int, target: _End, source: _End) -> Launch:
    """Fills the target, with zeros where the source is smaller."""
    shape = target[1]
    ragged = shape.ld * size % _CHUNK_BYTES or shape.stride * size % _CHUNK_BYTES
    chunks = ceiling(shape.rows * size, _CHUNK_BYTES) + bool(ragged)
    count = chunks * shape.columns * _batches(shape)
    kernel = backend.program("relayout.j2", size=0, unroll=_CHUNKS_PER_THREAD)("copy")
    arguments = [*_arguments(size, target, source), np.uint32(chunks), np.uint32(count)]
    return kernel(ceiling(count, THREADS * _CHUNKS_PER_THREAD), THREADS, arguments)


def _transpose(backend: KernelBackend, size: int, target: _End, source: _End) -> Launch:
    shape, tile = target[1], 64 if size < 4 else 32
    tiles = ceiling(shape.rows, tile) * ceiling(shape.columns, tile) * _batches(shape)
    kernel = backend.program("relayout.j2", size=size, tile=tile, threads=THREADS)("transpose")
    return kernel(tiles, THREADS, _arguments(1, target, source))
