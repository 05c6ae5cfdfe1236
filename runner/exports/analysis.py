"""What a workload adds to a run's tables and charts, beyond the figures of its cases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from runner.exports.table import Table
from runner.model import Result, Run
from runner.spec import registry


@dataclass(frozen=True)
class RooflinePoint:
    result: Result
    gflops: float
    intensity: float  # FLOP per byte that must cross the memory bus
    peak_gflops: float | None
    peak_bandwidth: float | None  # GB/s
    bound: Literal["compute", "memory", "cache"]


class Analysis(ABC):
    """A workload names a subclass in `Workload.analysis`."""

    section = "Analysis"  # the heading of its tables in the HTML report

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def tables(self, in_full: bool) -> list[Table]:
        """Returns tables for a terminal or, `in_full`, for the HTML report."""

    @abstractmethod
    def roofline(self) -> Sequence[RooflinePoint]: ...


def analyses_of(run: Run) -> list[Analysis]:
    """Returns the analyses of a run: those of its workloads, and the speed-ups of `relative_to`."""
    workloads = map(registry.find, dict.fromkeys(result.workload for result in run.results))
    names = dict.fromkeys(workload.analysis for workload in workloads if workload and workload.analysis)
    if any("relative_to" in result.details for result in run.results):
        names["runner.exports.variants:Variants"] = None
    return [resolve_name(name)(run) for name in names]
