"""STREAM's kernels, with BabelStream's dot product and byte counts."""

import numpy as np

from runner.errors import CaseFailed, CaseSkipped
from runner.harness.bandwidth import in_memory, with_details
from runner.harness.bench import Bench
from runner.harness.launches import ceiling
from runner.harness.pattern import Patterns, for_each
from runner.measure.sampling import Launch
from runner.model import Case, Findings
from runner.workloads.memory.passes import BlockShape, Passes, fastest, peak_shapes
from runner.workloads.memory.spec import StreamParams

_SCALAR = 3
# How many times the result holds a, and b.
_FACTORS = {"copy": (1, 0), "mul": (_SCALAR, 0), "add": (1, 1), "triad": (1, _SCALAR)}
# The scalar type, its 16-byte vector, and the largest input whose products a block can sum exactly.
_TYPES = {"f32": ("float", "float4", 8), "f64": ("double", "double2", 1024)}
_DOT_TILES = 4  # for each reduction in a block
_PIECE = 4096


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(StreamParams)
    backend, test, size = bench.kernels, params.test, params.array_bytes
    real, element, largest = _TYPES[params.precision]
    if real == "double" and not backend.has_doubles:
        raise CaseSkipped("this device has no f64; set precision to f32")
    dtype = np.dtype(np.float64 if real == "double" else np.float32)
    count, vectors, dot = size // dtype.itemsize, size // 16, test == "dot"
    arrays = 3 if test in ("add", "triad") else 2
    backend.require_memory(arrays * size)

    numbers = backend.program("stream.j2", real=real, largest=largest)
    shapes = peak_shapes(backend, element, _DOT_TILES if dot else 1)
    passes = Passes(backend, test, element, shapes)
    inputs = [backend.allocate(size) for _ in range(arrays - (not dot))]
    for seed, array in enumerate(inputs):
        for_each(numbers("fill_numbers"), count, [array, np.uint64(count), np.uint32(seed)])
    out = backend.allocate(dtype.itemsize * max(shape.blocks(vectors) for shape in shapes) if dot else size)

    def launch_of(shape: BlockShape) -> Launch:
        grid = shape.blocks(vectors), shape.threads
        return passes.bind(shape, grid, out=out, a=inputs[0], b=inputs[-1], count=vectors, word=_SCALAR)

    shape, patterns = fastest(backend, shapes, launch_of), Patterns(backend)
    patterns.fill(out, 0)

    def check() -> None:
        if dot:
            pieces = ceiling(count, _PIECE)
            totals = backend.allocate(8 * pieces)
            for_each(numbers("products"), pieces, [totals, np.uint64(count), np.uint64(_PIECE)])
            expected = int(backend.download(totals, np.uint64).sum())
            found = float(backend.download(out, dtype)[: shape.blocks(vectors)].sum(dtype=np.float64))
            if found != expected:
                raise CaseFailed(f"wrong dot product: {found:.17g}, not {expected}")
        else:
            patterns.compare(numbers("check_numbers"), out, dtype.itemsize, _FACTORS[test], "the result")

    timing = bench.time(case, [launch_of(shape)], load="memory", check=check)
    check()
    launch = {"blocks": shape.blocks(vectors), "threads": shape.threads, "unroll": shape.unroll}
    return with_details(in_memory(bench, timing, arrays * size, arrays * size), launch=launch)
