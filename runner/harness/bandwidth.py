"""Turns a timing into a bandwidth, and checks it against the hardware's peak."""

from dataclasses import replace

from runner.devices.peaks import link_peak, memory_peak
from runner.errors import CaseFailed
from runner.harness.bench import Bench
from runner.harness.timing import Timing
from runner.model import Findings, Metric
from runner.model.facts import extended

# Clocks are reported to the nearest MHz, and timers have a finite resolution.
_SLACK = 1.02
# Below this many cache sizes, hits may raise a figure noticeably.
_CACHES_TO_ESCAPE = 4


def findings(timing: Timing, *metrics: Metric) -> Findings:
    return Findings(metrics=metrics, method=timing.method, details=timing.details, notes=timing.notes)


def with_details(found: Findings, *notes: str, **details: object) -> Findings:
    return replace(found, details=extended(found.details, details), notes=(*found.notes, *notes))


def cache_notes(bench: Bench, footprint_bytes: int) -> tuple[str, ...]:
    cache = bench.backend.cache_bytes
    if footprint_bytes <= cache:
        return ("fits in cache",)
    return ("partly in cache",) if footprint_bytes < _CACHES_TO_ESCAPE * cache else ()


def in_memory(
    bench: Bench, timing: Timing, counted_bytes: int, footprint_bytes: int, passes: int = 1
) -> Findings:
    """Reports the bandwidth of device memory. Each counted byte crosses its bus `passes` times."""
    notes, peak = cache_notes(bench, footprint_bytes), memory_peak(bench.history.first_state)
    found = findings(timing, timing.rate("bandwidth", counted_bytes, "GB/s"), timing.duration())
    found = with_details(found, *notes, fits_in_cache=footprint_bytes <= bench.backend.cache_bytes)
    if not peak or notes:
        return found
    # The inner caches together are smaller than the last, so twice its size bounds what can hit.
    missed = 1 - 2 * bench.backend.cache_bytes / footprint_bytes
    return _beside_peak(found, peak / passes, peak / passes / missed, "memory")


def over_link(bench: Bench, timing: Timing, counted_bytes: int) -> Findings:
    """Reports the bandwidth of one direction of the host link."""
    found = findings(timing, timing.rate("bandwidth", counted_bytes, "GB/s"), timing.duration())
    peak = link_peak(bench.history.first_state)
    return _beside_peak(found, peak, peak, "PCIe link") if peak else found


def _beside_peak(found: Findings, peak: float, ceiling: float, limit: str) -> Findings:
    rate = found.metrics[0].value
    if rate > ceiling * _SLACK:
        raise CaseFailed(f"measured {rate:,.1f} GB/s, but the {limit} can carry only {peak:,.1f} GB/s")
    return with_details(
        found, peak={"of": limit, "value": round(peak, 1), "percent": round(100 * rate / peak, 1)}
    )
