"""Turns a timing into rates, and refuses those that the hardware cannot reach."""

from runner.devices.backends.base import KernelBackend
from runner.devices.peaks import compute_peaks, memory_peak
from runner.errors import CaseFailed
from runner.harness.bench import Bench
from runner.harness.timing import Timing
from runner.model import Metric
from runner.model.facts import DetailFacts
from runner.work import Work

# Clocks are known to the nearest MHz, and timers have a resolution.
_BANDWIDTH_SLACK = 1.02
# Sparse tensor cores do twice the dense peak.
_FLOPS_SLACK = 2
_PRECISIONS = {
    **{"float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16"},
    **{"complex128": "f64", "complex64": "f32"},
}
_CAUSE = "the call does less than its `{}` says, or its work escaped the timing"


def metrics_of(timing: Timing, work: Work) -> tuple[Metric, ...]:
    counts = [("gflops", work.flops, "GFLOP/s"), ("bandwidth", work.bytes, "GB/s")]
    return (*(timing.rate(name, count, unit) for name, count, unit in counts if count), timing.duration())


def check_bandwidth(bench: Bench, seconds: float, work: Work, copies: int) -> DetailFacts:
    """Fails a bandwidth that the memory and the cache together cannot give. Returns facts for the result."""
    if not work.bytes:
        return {}
    rate, peak = work.bytes / seconds / 1e9, memory_peak(bench.history.first_state)
    missed = 1 - bench.backend.cache_bytes / (work.bytes * copies)  # at least this share comes from memory
    if peak and rate * missed > peak * _BANDWIDTH_SLACK:
        raise CaseFailed(
            f"measured {rate:,.0f} GB/s on more data than the cache holds, but the memory's peak is "
            f"{peak:,.0f} GB/s: {_CAUSE.format('bytes')}"
        )
    facts = DetailFacts(fits_in_cache=missed <= 0)
    if peak and missed > 0 and not work.flops:  # the share is shown beside the headline
        facts["peak"] = {"of": "memory", "value": round(peak, 1), "percent": round(100 * rate / peak, 1)}
    return facts


def check_flops(bench: Bench, seconds: float, work: Work, output_type: str) -> DetailFacts:
    """Fails a rate above twice the device's highest peak. Returns the roof for the result's roofline."""
    backend = bench.backend
    if not work.flops or not isinstance(backend, KernelBackend):
        return {}
    clock_mhz = bench.history.first_state.get("max_clock_mhz", 0)
    if not (peaks := compute_peaks(backend.device, backend.compute_units, clock_mhz)):
        return {}
    rate, highest = work.flops / seconds / 1e9, max(peaks.values())
    if rate > _FLOPS_SLACK * highest:
        raise CaseFailed(
            f"measured {rate:,.0f} GFLOP/s, but the device's highest peak is {highest:,.0f} GFLOP/s: "
            f"{_CAUSE.format('flops')}"
        )
    # The output's type only suggests that of the arithmetic, so a rate above its peak takes the next one.
    least = max(rate, peaks.get(_PRECISIONS.get(output_type, ""), highest))
    return {"peak_gflops": min((peak for peak in peaks.values() if peak >= least), default=highest)}
