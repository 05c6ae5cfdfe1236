"""What comparing devices with their peers finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from runner.model import Better, Params

Kind = Literal[
    "failed",  # a case failed or timed out
    "lost",  # the node began its run and did not finish it
    "absent",  # the node never began, through no fault that we saw
    "unavailable",  # Slurm has it out of service
    "gpus",  # it has fewer than like nodes
    "driver",  # it has another than like nodes
    "skipped",  # it skipped a case that its peers passed
]


@dataclass(frozen=True, slots=True)
class Rule:
    """An outlier is behind its peers' median by more than both of these."""

    tolerance_percent: float = 5.0
    # One healthy figure in 3.5 million lies further out, and a large fleet has about a million.
    sigmas: float = 5.0

    def limit_percent(self, sigma_percent: float) -> float:
        return max(self.tolerance_percent, self.sigmas * sigma_percent)


@dataclass(frozen=True, slots=True)
class Outlier:
    node: str
    device: str | None  # None for a figure of the whole node that points to no one GPU
    gpu: int | None  # the device's index
    model: str
    case: str
    metric: str
    labels: Mapping[str, str]
    unit: str
    value: float
    median: float
    peers: int  # this device included
    change_percent: float  # negative; a time counts as the rate that it stands for
    sigmas: float
    clues: tuple[str, ...] = ()  # what else sets the device apart


@dataclass(frozen=True, slots=True)
class Problem:
    node: str
    kind: Kind
    reason: str
    device: str | None = None
    gpu: int | None = None
    accuses: bool = True  # false where the node may well be sound


@dataclass(frozen=True, slots=True)
class Spread:
    """One metric of one case, over like devices."""

    model: str
    family: str
    config: str
    suite: str
    case: str
    params: Params
    metric: str
    labels: Mapping[str, str]
    unit: str
    better: Better
    peers: int
    median: float
    sigma_percent: float
    limit_percent: float  # a device further behind the median than this is an outlier
    deciles: tuple[float, ...]  # eleven, from the least value to the greatest

    @property
    def limit(self) -> float | None:
        """The worst value that is no outlier. None if the figures scatter so that none could be one."""
        share = 1 - self.limit_percent / 100
        if share <= 0:
            return None
        return self.median * share if self.better == "higher" else self.median / share


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    devices: Mapping[str, str]  # the model, by id
    runs: tuple[str, ...]  # folders or files
    cases: Mapping[str, int]  # by status


@dataclass(frozen=True, slots=True)
class Assessment:
    id: str | None = None  # the fleet's, if runner submitted it
    rule: Rule = field(default_factory=Rule)
    outliers: tuple[Outlier, ...] = ()  # the furthest behind first
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    nodes: tuple[Node, ...] = ()  # those with results
    series: tuple[Spread, ...] = ()

    @property
    def bad_nodes(self) -> set[str]:
        return {outlier.node for outlier in self.outliers} | {p.node for p in self.problems if p.accuses}

    @property
    def missing_nodes(self) -> set[str]:
        return {p.node for p in self.problems if p.kind in ("lost", "absent", "unavailable")}

    @property
    def exit_status(self) -> int:
        """A node that is out of service counts as a skipped case does. A fault that is no node's fails."""
        passed = any(node.cases.get("passed") for node in self.nodes)
        counted = (problem for problem in self.problems if problem.kind != "unavailable")
        if not passed or any(
            problem.kind in ("failed", "lost") or not problem.accuses for problem in counted
        ):
            return 1
        return 3 if self.bad_nodes else 0
