"""Sizes rocblas-bench's counts, and its default time-out, from a short pilot run."""

import math
from dataclasses import replace

from runner.measure.stopping import MIN_SAMPLES, SETTLE_SECONDS, WINDOW_SECONDS
from runner.model import Case, Findings, Params
from runner.model.facts import DetailFacts, Measurement, MethodFacts
from runner.model.settings import ProgramSettings, ProtocolSettings

_PILOT_COUNTS = {"cold_iterations": 2, "iterations": 5}
# A pilot overstates the time of a short call, since so few calls share the wait at the end.
_MARGIN = 1.5
_MAX_COUNT = 2**31 - 1
# Slower than any GPU that ROCm supports, in f64. A case that would end in time at this rate needs no pilot.
_SLOWEST_FLOPS = 50e9
# A hot GPU is slower than it was in the pilot.
_TIMEOUT_MARGIN = 2


def _timing(case: Case) -> str:
    settings = case.settings_as(ProtocolSettings)
    return settings.timing or ("adaptive" if settings.min_time else "fixed")


def _hold_seconds(case: Case) -> float:
    settings = case.settings_as(ProtocolSettings)
    return max(settings.min_warmup, settings.min_time)


def _microseconds(findings: Findings) -> float:
    return next(metric.value for metric in findings.metrics if metric.name == "time")


def _calls(case: Case, values: Params) -> int:
    return int(values["iterations"] + values["cold_iterations"]) * case.settings_as(ProgramSettings).repeats


def _may_time_out(case: Case, values: Params) -> bool:
    """Whether the default time-out could be too short, if every routine did as much work as a GEMM."""
    m, n = (values.get(key, values.get("size", 1)) for key in "mn")
    flops = 2 * m * n * values.get("k", values.get("size", min(m, n))) * values.get("batch_count", 1)
    slowest_seconds: float = _calls(case, values) * flops / _SLOWEST_FLOPS
    return not case.settings.timeout and slowest_seconds > case.settings.timeout_seconds


def _with_time_for(case: Case, seconds: float) -> Case:
    """Returns the case with its default time-out doubled as often as it needs."""
    default = case.settings.timeout_seconds
    if case.settings.timeout or _TIMEOUT_MARGIN * seconds <= default:
        return case
    # Doubling leaves few different time-outs, and cases with the same one share a process.
    timeout = default * 2 ** math.ceil(math.log2(_TIMEOUT_MARGIN * seconds / default))
    return replace(case, settings=replace(case.settings, timeout=timeout))


def short_case(case: Case, values: Params) -> Case | None:
    """Returns the case with a few calls only, if its counts or time-out depend on how long a call takes."""
    if _timing(case) == "fixed" and not _hold_seconds(case) and not _may_time_out(case, values):
        return None
    once = replace(case.settings_as(ProgramSettings), repeats=1)
    return replace(case, params={**case.params, **_PILOT_COUNTS}, settings=once)


def with_counts(case: Case, values: Params, pilot: Findings) -> Case:
    """Returns the case with the counts and the time-out that its pilot suggests."""

    def calls(seconds: float) -> int:
        return min(math.ceil(seconds * 1e6 / _microseconds(pilot)), _MAX_COUNT)

    warmups, iterations = values["cold_iterations"], values["iterations"]
    if _timing(case) == "adaptive":
        warmups, iterations = (
            calls(SETTLE_SECONDS * _MARGIN),
            max(MIN_SAMPLES, calls(WINDOW_SECONDS * _MARGIN)),
        )
    counts = {"iterations": iterations, "cold_iterations": max(warmups, calls(_hold_seconds(case)))}
    sized = replace(case, params={**case.params, **counts})
    return _with_time_for(sized, _calls(case, counts) * _microseconds(pilot) / 1e6)


def described(case: Case, values: Params, findings: Findings) -> Findings:
    """Adds the method and the measurement, under the keys that the other back ends use."""
    method = MethodFacts(
        program="rocblas-bench",
        timing=_timing(case),
        initialization=values["initialization"],
        cache="cold" if "flush_memory_size" in values else "warm",
    )
    if findings.status != "passed":
        return replace(findings, method=method)
    call_seconds = _microseconds(findings) / 1e6
    measurement = Measurement(
        stop="fixed count",
        launches=values["iterations"],
        warmup_seconds=round(values["cold_iterations"] * call_seconds, 4),
        timed_seconds=round(values["iterations"] * call_seconds, 4),
    )
    short = _timing(case) == "adaptive" and measurement["warmup_seconds"] < SETTLE_SECONDS / 2
    notes = ("the pilot run was slow, so the warm-up fell short",) if short else ()
    details: DetailFacts = {**findings.details, "measurement": measurement}
    return replace(findings, method=method, details=details, notes=findings.notes + notes)
