"""The records that pass between the stages."""

from runner.model.cases import Case, Device, Job
from runner.model.facts import Details, Environment, Method, Params, Request
from runner.model.results import Findings, Metric, Result, Software, Status
from runner.model.runs import ALIKE_PERCENT, Change, Run, timestamp
from runner.model.verdicts import (
    FAILING,
    WORST_FIRST,
    Better,
    Category,
    Check,
    Difference,
    Known,
    Missing,
    Onset,
    Outcome,
    RunRef,
    SuiteChange,
    Verdict,
)

__all__ = [
    "ALIKE_PERCENT", "FAILING", "WORST_FIRST", "Better", "Case", "Category", "Change", "Check", "Details",
    "Device", "Difference", "Environment", "Findings", "Job", "Known", "Method", "Metric", "Missing",
    "Onset", "Outcome", "Params", "Request", "Result", "Run", "RunRef", "Software", "Status",
    "SuiteChange", "Verdict", "timestamp",
]  # fmt: skip
