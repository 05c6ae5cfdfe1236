"""The records that pass between the stages."""

from runner.model.cases import Case, Device, Job
from runner.model.facts import Details, Environment, Method, Params, Request
from runner.model.results import Findings, Metric, Result, Software, Status
from runner.model.runs import ALIKE_PERCENT, Change, Run, timestamp
from runner.model.verdicts import (
    WORST_FIRST,
    Better,
    Check,
    Difference,
    Missing,
    Outcome,
    SuiteChange,
    Verdict,
)

__all__ = [
    "ALIKE_PERCENT", "WORST_FIRST", "Better", "Case", "Change", "Check", "Details", "Device", "Difference",
    "Environment", "Findings", "Job", "Method", "Metric", "Missing", "Outcome", "Params", "Request",
    "Result", "Run", "Software", "Status", "SuiteChange", "Verdict", "timestamp",
]  # fmt: skip
