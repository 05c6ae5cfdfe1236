"""Times a batch of transforms, and checks its output."""

import math

from runner.errors import CaseSkipped
from runner.harness.bench import Bench
from runner.model import Case, Findings
from runner.model.facts import DetailFacts, extended
from runner.workloads.fft.library import library_for
from runner.workloads.fft.params import FftParams
from runner.workloads.fft.signals import Signals

# Where launches cannot be queued, nothing hides SciPy's own work around a call, which is some 10 us.
_SHORT_CALL_SECONDS = 200e-6


def run(case: Case, bench: Bench) -> Findings:
    params, backend = case.params_as(FftParams), bench.backend
    if params.flags or params.precision == "f16":
        raise CaseSkipped(f"{params.flags or 'f16'} needs rocfft-bench, on the native back end")
    # Libraries may take a work area as large as the data.
    backend.require_memory(params.footprint_bytes + params.spectrum_bytes + Signals.scratch_bytes(params))
    library = library_for(backend)
    with library.plan(params) as plan:
        signals = Signals(params, library.arrays)
        signals.fill(plan.input)

        def check() -> float:
            """Replays a recording, as the timing does, over an output that holds no earlier result."""
            plan.output[...] = math.nan
            signals.fill(plan.input)
            backend.submit([backend.record([plan.launch])])()
            return signals.check(plan.output)

        timing = bench.time(case, [plan.launch], flops=params.flops, check=check)
        share = check()
    details = DetailFacts(
        verification={"method": "every entry", "share_of_tolerance": round(share, 4)},
        fits_in_cache=params.footprint_bytes <= backend.cache_bytes,
    )
    notes = [*timing.notes, *plan.notes, *(["fits in cache"] if details["fits_in_cache"] else [])]
    if not backend.asynchronous and timing.estimate.seconds < _SHORT_CALL_SECONDS:
        notes.append("includes the cost of a call from Python")
    return Findings(
        metrics=(
            timing.rate("gflops", params.flops, "GFLOP/s"),
            timing.rate("bandwidth", params.signal_bytes + params.spectrum_bytes, "GB/s"),
            timing.duration(),
        ),
        method=timing.method,
        details=extended(timing.details, details),
        notes=tuple(notes),
    )
