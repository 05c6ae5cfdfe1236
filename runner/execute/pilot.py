"""Adaptive timing for rocblas-bench, which takes only counts: a short trial tells what they should be."""

import math
from dataclasses import replace

from runner.measure.stopping import MIN_SAMPLES, SETTLE_SECONDS, WINDOW_SECONDS
from runner.model import Case, Findings, Params
from runner.workloads.blas.rocblas_bench import PROTOCOL

_TRIAL = {"cold_iterations": 2, "iterations": 5}
# A trial overstates the time of a short call, since so few calls share the wait at the end.
_MARGIN = 1.5
_MAX_COUNT = 2**31 - 1


def _timing(case: Case) -> str:
    return str(case.settings.get("timing", "adaptive" if case.settings.get("min_time") else "fixed"))


def _hold_seconds(case: Case) -> float:
    return float(max(case.settings.get("min_warmup", 0), case.settings.get("min_time", 0)))


def is_needed(case: Case) -> bool:
    return case.workload == "rocblas-bench" and (_timing(case) == "adaptive" or _hold_seconds(case) > 0)


def trial(case: Case) -> Case:
    return replace(case, params={**case.params, **_TRIAL}, settings={**case.settings, "repeats": 1})


def _microseconds(findings: Findings) -> float:
    return next(metric.value for metric in findings.metrics if metric.name == "time")


def sized(case: Case, trial: Findings) -> Case:
    """The case with counts that reach the sustained state, and time enough of it."""

    def calls(seconds: float) -> int:
        return min(math.ceil(seconds * 1e6 / _microseconds(trial)), _MAX_COUNT)

    params = {**PROTOCOL, **case.params}
    if _timing(case) == "adaptive":
        params["cold_iterations"] = calls(SETTLE_SECONDS * _MARGIN)
        params["iterations"] = max(MIN_SAMPLES, calls(WINDOW_SECONDS * _MARGIN))
    params["cold_iterations"] = max(params["cold_iterations"], calls(_hold_seconds(case)))
    return replace(case, params=params)


def method(case: Case) -> Params:
    """The keys are those of the other back ends, where they apply."""
    if case.workload != "rocblas-bench":
        # An id tells what the matrix chose, but not what a suite's setting did.
        inherited = {"initialization"} & case.params.keys() & case.settings.keys()
        return {"program": case.workload} | {key: case.params[key] for key in inherited}
    initialization = case.params.get("initialization", PROTOCOL["initialization"])
    cache = "cold" if "flush_memory_size" in case.params else "warm"
    return {
        "program": case.workload,
        "timing": _timing(case),
        "initialization": initialization,
        "cache": cache,
    }


def described(case: Case, findings: Findings) -> Findings:
    findings = replace(findings, method=method(case))
    if case.workload != "rocblas-bench" or findings.status != "passed":
        return findings
    params, each = {**PROTOCOL, **case.params}, _microseconds(findings) / 1e6
    measurement = {
        "stop": "fixed count",
        "launches": params["iterations"],
        "warmup_seconds": round(params["cold_iterations"] * each, 4),
        "timed_seconds": round(params["iterations"] * each, 4),
    }
    short = _timing(case) == "adaptive" and measurement["warmup_seconds"] < SETTLE_SECONDS / 2
    notes = ("the trial was slow, so the warm-up fell short",) if short else ()
    return replace(
        findings, details={**findings.details, "measurement": measurement}, notes=findings.notes + notes
    )
