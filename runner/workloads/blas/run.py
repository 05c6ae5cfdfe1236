"""Times one BLAS call, and checks its output."""

import math
from functools import partial

from runner.devices.backends.base import Backend
from runner.errors import CaseSkipped
from runner.harness.bench import Bench, Load
from runner.model import Case, Findings
from runner.model.facts import extended
from runner.workloads.blas.calls import Call, call_of
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.operands import Operands, turns
from runner.workloads.blas.params import BlasDetails, BlasParams, BlasSettings
from runner.workloads.blas.peaks import peak_gflops
from runner.workloads.blas.tuned import Tuner
from runner.workloads.blas.verify import Verifier

# A cold case goes through this many cache sizes of data before it returns to a copy.
_COLD_CACHES = 3
_MAX_COPIES = 20_000
# Where launches cannot be queued, nothing hides the cost of a call from Python, which is 1 to 2 us.
_SHORT_CALL_SECONDS = 50e-6


def run(case: Case, bench: Bench) -> Findings:
    call, backend = call_of(case), bench.backend
    params, settings = case.params_as(BlasParams), case.settings_as(BlasSettings)
    initialization, cache = params.initialization or settings.initialization, params.cache or settings.cache
    if params.flags or initialization == "trig_float":
        raise CaseSkipped(f"only the native back end knows {params.flags or initialization}")
    tuner = Tuner(backend, call) if params.impl == "tuned" else None
    library = [] if tuner else [library_for(backend).routine(turn) for turn in turns(call)]
    copies = _copies(backend, call) if cache == "cold" else 1
    backend.require_memory(copies * Operands.size_bytes(call) + Verifier.scratch_bytes(call))

    operands = Operands(backend, call, initialization, settings.seed, copies)
    details = BlasDetails(seed=operands.seed)
    queue = library_for(backend).queue(call)
    if tuner:
        launches, details["tuning"] = tuner.fastest(operands)
    else:
        launches = operands.launches(library)
    check = partial(Verifier(operands).check, launches[0])
    load: Load = "memory" if call.traffic_elements else "compute"
    timing = bench.time(case, launches, queue, load, call.flops, check)
    details["verification"] = check()

    metrics = [timing.rate("gflops", call.flops, "GFLOP/s")]
    if call.traffic_elements:
        metrics.append(timing.rate("bandwidth", call.traffic_bytes, "GB/s"))
    notes = [*([f"tuned: {details['tuning']['choice']}"] if tuner else []), *timing.notes]
    details["fits_in_cache"] = cache == "warm" and call.touched_bytes <= backend.cache_bytes
    if details["fits_in_cache"]:
        notes.append("fits in cache")
    if queue is not backend:
        notes.append("timed call by call on the host's clock")
    elif not backend.asynchronous and timing.estimate.seconds < _SHORT_CALL_SECONDS:
        notes.append("includes the cost of a call from Python")
    if abs(call.beta) > 1:
        notes.append("with beta above 1, repeated launches overflow the output")
    if peak := peak_gflops(bench, call.precision.real.name):
        details["peak_gflops"] = peak
    return Findings(
        metrics=(*metrics, timing.duration()),
        method={**timing.method, "initialization": initialization, "cache": cache},
        details=extended(timing.details, details),
        notes=tuple(notes),
    )


def _copies(backend: Backend, call: Call) -> int:
    if not backend.cache_bytes:
        raise CaseSkipped("a cold cache needs the cache's size, which is not available on this device")
    copies = math.ceil(_COLD_CACHES * backend.cache_bytes / call.touched_bytes)
    if copies > _MAX_COPIES:
        raise CaseSkipped(f"too small to keep out of the cache: it would take over {_MAX_COPIES:,} copies")
    return max(2, copies)
