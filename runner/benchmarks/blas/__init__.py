"""Times one BLAS call, and checks its output."""

import math

from runner.backends.base import Backend, aligned
from runner.benchmarks.bench import Bench
from runner.benchmarks.blas.operands import Operands
from runner.benchmarks.blas.verify import Verifier
from runner.catalog.blas import Call, call_of
from runner.errors import CaseSkipped
from runner.model import Case, Findings

# A cold case goes through this many cache sizes of data before it returns to a copy.
_COLD_CACHES = 3
_MAX_COPIES = 20_000
# On the CPU nothing can hide the cost of a call from Python, which is 1 to 2 us.
_SHORT_CALL_SECONDS = 50e-6


def run(case: Case, bench: Bench) -> Findings:
    call, backend = call_of(case), bench.backend
    initialization, cache = case.option("initialization", "rand_int"), case.option("cache", "warm")
    if "flags" in case.params or initialization == "trig_float":
        raise CaseSkipped(f"only the native back end knows {case.params.get('flags', initialization)}")
    old = call.function in ("gemm", "gemm_ex", "gemv", "ger", "dot") and call.precision == call.result
    if not old or call.precision.name not in ("f16", "f32", "f64") or case.params.get("impl") == "tuned":
        raise CaseSkipped("only the native back end runs this case")
    bind = backend.blas(call)
    size_bytes = sum(aligned(shape.elements * call.precision.size_bytes) for shape in call.operands.values())
    copies = _copies(backend, call) if cache == "cold" else 1
    backend.require_memory(copies * size_bytes + Verifier.scratch_bytes(call))

    operands = Operands(backend, call, initialization, case.option("seed", 0), copies)
    launches = [bind(operands.buffers(copy)) for copy in range(copies)]
    timing = bench.time(case, launches)
    verification = Verifier(operands).check(launches[0])

    metrics = [timing.rate("gflops", call.flops, "GFLOP/s")]
    if call.traffic_elements:
        metrics.append(timing.rate("bandwidth", call.traffic_elements * call.precision.size_bytes, "GB/s"))
    notes = list(timing.notes)
    fits = cache == "warm" and _touched_bytes(call) <= backend.cache_bytes
    if fits:
        notes.append("fits in cache")
    if not backend.asynchronous and timing.estimate.seconds < _SHORT_CALL_SECONDS:
        notes.append("includes the cost of a call from Python")
    if abs(call.beta) > 1:
        notes.append("with beta above 1, repeated launches overflow the output")
    return Findings(
        metrics=(*metrics, timing.duration()),
        method=timing.method | {"initialization": initialization, "cache": cache},
        details=timing.details | {"verification": verification, "seed": operands.seed, "fits_in_cache": fits},
        notes=tuple(notes),
    )


def _touched_bytes(call: Call) -> int:
    return sum(shape.rows * shape.columns for shape in call.operands.values()) * call.precision.size_bytes


def _copies(backend: Backend, call: Call) -> int:
    if not backend.cache_bytes:
        raise CaseSkipped("a cold cache needs the cache's size, which this device does not tell")
    copies = math.ceil(_COLD_CACHES * backend.cache_bytes / _touched_bytes(call))
    if copies > _MAX_COPIES:
        raise CaseSkipped(f"too small to keep out of the cache: it would take over {_MAX_COPIES:,} copies")
    return max(2, copies)
