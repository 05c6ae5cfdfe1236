"""Adaptive timing for rocblas-bench, which takes only counts: a short pilot run tells what they should be."""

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


def _timing(case: Case) -> str:
    settings = case.settings_as(ProtocolSettings)
    return settings.timing or ("adaptive" if settings.min_time else "fixed")


def _hold_seconds(case: Case) -> float:
    settings = case.settings_as(ProtocolSettings)
    return max(settings.min_warmup, settings.min_time)


def _microseconds(findings: Findings) -> float:
    return next(metric.value for metric in findings.metrics if metric.name == "time")


def short_case(case: Case) -> Case | None:
    """Returns the case with a few calls only, if its counts depend on how long a call takes."""
    if _timing(case) == "fixed" and not _hold_seconds(case):
        return None
    once = replace(case.settings_as(ProgramSettings), repeats=1)
    return replace(case, params={**case.params, **_PILOT_COUNTS}, settings=once)


def with_counts(case: Case, values: Params, pilot: Findings) -> Case:
    """Returns the case with counts that reach the sustained state, and time enough of it."""

    def calls(seconds: float) -> int:
        return min(math.ceil(seconds * 1e6 / _microseconds(pilot)), _MAX_COUNT)

    warmups, iterations = values["cold_iterations"], values["iterations"]
    if _timing(case) == "adaptive":
        warmups, iterations = (
            calls(SETTLE_SECONDS * _MARGIN),
            max(MIN_SAMPLES, calls(WINDOW_SECONDS * _MARGIN)),
        )
    counts = {"iterations": iterations, "cold_iterations": max(warmups, calls(_hold_seconds(case)))}
    return replace(case, params={**case.params, **counts})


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
