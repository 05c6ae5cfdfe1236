"""The records that a comparison of devices with their peers produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.errors import first_few
from runner.model import Better, Params

Kind = Literal[
    "failed",  # a case failed or timed out
    "lost",  # the node began its run and did not finish it
    "absent",  # the node sent no results, and is not known to be at fault
    "unavailable",  # Slurm has it out of service
    "gpus",  # it has fewer GPUs than its peers
    "driver",  # it has a different driver from its peers
    "skipped",  # it skipped a case that its peers passed
    "uncompared",  # it lacks a case or metric that its peers have, or it has no peer
    "inconclusive",  # it is far from the median, but its peers vary too much to call it an outlier
    "link",  # it did badly twice with certain partners, although it and they passed with others
]
# "unclear" is far behind among figures that vary too much to call it slow. "absent" did not run.
GroupStatus = Literal["passed", "slow", "unclear", "failed", "absent"]
# The two kinds that leave a node unchecked without showing that anything failed.
_UNCHECKED = ("uncompared", "inconclusive")
# No device this far behind the median passes, however much its peers vary, unless the tolerance is wider.
CEILING_PERCENT = 20.0


@dataclass(frozen=True, slots=True)
class Rule:
    """An outlier is behind its peers' median by more than both of these."""

    tolerance_percent: float = 5.0
    # One healthy figure in 3.5 million lies further out, and a large fleet has about a million.
    sigmas: float = 5.0

    def limit_percent(self, sigma_percent: float) -> float:
        return max(self.tolerance_percent, self.sigmas * sigma_percent)

    @property
    def ceiling_percent(self) -> float:
        return max(self.tolerance_percent, CEILING_PERCENT)

    def is_far_ahead(self, behind: Any) -> Any:
        """Whether the median is past the ceiling when seen from a figure, or from each of an array."""
        return (1 - behind) * (1 - self.ceiling_percent / 100) > 1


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
    accuses: bool = True  # whether it puts the node on the list of bad nodes


@dataclass(frozen=True, slots=True)
class Spread:
    """The distribution of one metric of one case over devices of one model."""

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
        """Returns the worst value that is not an outlier, or None if no value could be one."""
        share = 1 - self.limit_percent / 100
        if share <= 0:
            return None
        return self.median * share if (self.better == "higher") == (self.median > 0) else self.median / share

    def outlier(self, node: str, value: float, behind: float) -> Outlier:
        """Returns a node's figure as an outlier. `behind` is its distance from the median, as a share."""
        return Outlier(
            node=node,
            device=None,
            gpu=None,
            model=self.model,
            case=self.case,
            metric=self.metric,
            labels=self.labels,
            unit=self.unit,
            value=value,
            median=self.median,
            peers=self.peers,
            change_percent=round(-100 * float(behind), 2),
            sigmas=round(100 * float(behind) / self.sigma_percent, 1),
        )


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    devices: Mapping[str, str]  # the model, by id
    runs: tuple[str, ...]  # folders or files
    cases: Mapping[str, int]  # by status


@dataclass(frozen=True, slots=True)
class Headline:
    """The first judged metric of a case."""

    case: str
    metric: str
    value: float
    unit: str
    better: Better


@dataclass(frozen=True, slots=True)
class GroupRun:
    """One job of several nodes that ran a program together."""

    nodes: tuple[str, ...]
    round: int
    status: GroupStatus
    reason: str | None = None
    run: str | None = None  # its folder
    cases: Mapping[str, int] = field(default_factory=dict)  # by status
    figures: tuple[Headline, ...] = ()

    @property
    def title(self) -> str:
        return first_few(sorted(self.nodes), shown=4, separator=" + ")


@dataclass(frozen=True, slots=True)
class Assessment:
    id: str | None = None  # the fleet's, if runner submitted it
    rule: Rule = field(default_factory=Rule)
    outliers: tuple[Outlier, ...] = ()  # the furthest behind first
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    nodes: tuple[Node, ...] = ()  # the nodes that have results
    series: tuple[Spread, ...] = ()
    groups: tuple[GroupRun, ...] = ()
    all_pairs: bool = False  # whether every pair of nodes was to be measured

    @property
    def bad_nodes(self) -> set[str]:
        return {outlier.node for outlier in self.outliers} | {p.node for p in self.problems if p.accuses}

    @property
    def missing_nodes(self) -> set[str]:
        return {p.node for p in self.problems if p.kind in ("lost", "absent", "unavailable")}

    @property
    def unchecked_nodes(self) -> set[str]:
        return {problem.node for problem in self.problems if problem.kind in _UNCHECKED}

    @property
    def exit_status(self) -> int:
        """Returns 1 if anything failed or went unchecked, 3 if there are only bad nodes, and otherwise 0.

        A node that Slurm has out of service changes nothing. Bad nodes take precedence over unchecked ones.
        """
        passed = any(node.cases.get("passed") for node in self.nodes)
        counted = (problem for problem in self.problems if problem.kind not in ("unavailable", *_UNCHECKED))
        if not passed or any(
            problem.kind in ("failed", "lost") or not problem.accuses for problem in counted
        ):
            return 1
        return 3 if self.bad_nodes else int(bool(self.unchecked_nodes))
