"""The part of a fleet run that is between nodes: what was asked for, the next round, and the verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from runner.errors import UsageError
from runner.exports.hostlist import fold
from runner.exports.table import grouped
from runner.exports.text import counted
from runner.fleet.folder import Attempt, Fleet
from runner.fleet.merge import UNREADABLE
from runner.fleet.pairing import Members, next_round
from runner.fleet.slurm import Slot
from runner.judge.peers.blame import Evidence, blame
from runner.judge.peers.groups import Measured, Ratings, rate
from runner.judge.peers.records import Assessment, GroupRun, Headline, Node, Problem, Rule
from runner.store.folders import run_folders
from runner.store.journal import read_run

MAX_ALL_PAIRS = 128  # nodes, which make 8,128 jobs


@dataclass(frozen=True)
class FabricRequest:
    sizes: Sequence[int] = ()  # the suites' `nodes`, above 1
    pools: Sequence[Sequence[str]] = ()  # a group is always of one pool
    all_pairs: bool = False


def fabric_request(
    sizes: Sequence[int], nodes: Sequence[str], slots: Mapping[str, Slot], all_pairs: bool
) -> FabricRequest:
    """Pools the nodes by partition and GPUs. Raises UsageError if the suites cannot run on them."""
    if all_pairs and list(sizes) != [2]:
        raise UsageError("--all-pairs needs a suite with `nodes: 2`, and none that runs across more nodes")
    if not sizes:
        return FabricRequest()
    # Idle nodes come first, so that they are not paired with nodes that they would have to wait for.
    known = sorted(
        (slots[node] for node in nodes if node in slots),
        key=lambda slot: (bool(slot.trouble), not slot.is_free),
    )
    pools = list(grouped(((slot.partition, slot.gpu_kinds), slot.node) for slot in known).values())
    largest = max(pools, key=len)
    if len(largest) < max(sizes):
        raise UsageError(
            f"a suite needs {max(sizes)} nodes of one partition with the same GPUs, "
            f"and the most that were chosen is {len(largest)}: {fold(largest)}"
        )
    if all_pairs and len(nodes) > MAX_ALL_PAIRS:
        raise UsageError(
            f"--all-pairs takes up to {MAX_ALL_PAIRS} nodes, and {len(nodes):,} were chosen; "
            "name a node or two of each switch with --nodes"
        )
    return FabricRequest(sizes, [*pools, *([node] for node in nodes if node not in slots)], all_pairs)


class Fabric:
    """Reads the results of a fleet run's groups."""

    def __init__(self, fleet: Fleet, rule: Rule | None = None) -> None:
        self._fleet = fleet
        self.request = msgspec.convert(fleet.request.get("fabric", {}), FabricRequest)
        self._rule = rule or msgspec.convert(fleet.request.get("rule", {}), Rule)

    def next_round(self, attempts: Sequence[Attempt], number: int) -> list[Members]:
        """Returns the groups to run next. Nodes that kept a job from running are left out."""
        blocked = {problem.node for attempt in attempts for problem in attempt.obstacles}
        groups = []
        for pool, size, own in self._parts(attempts):
            usable, evidence = (
                [node for node in pool if node not in blocked],
                Evidence(self._rate(own).groups),
            )
            groups += next_round(usable, size, evidence, number, self.request.all_pairs)
        return groups

    def add_to(self, assessment: Assessment) -> Assessment:
        """Returns the assessment of single nodes, with what the groups show added."""
        if not self.request.sizes:
            return assessment
        attempts = self._fleet.ledger().groups
        blocked = {problem.node: problem for attempt in attempts for problem in _obstacles(attempt)}
        parts = [assessment]
        for pool, size, own in self._parts(attempts):
            if len(pool) < size:
                reason = f"a suite needs {size} nodes of its partition with its GPUs, and has {len(pool)}"
                parts.append(
                    Assessment(problems=tuple(Problem(n, "absent", reason, accuses=False) for n in pool))
                )
            else:
                obstacles = [blocked[node] for node in pool if node in blocked]
                parts.append(blame(pool, self._rate(own), obstacles, self.request.all_pairs))
        groups = tuple(group for part in parts for group in part.groups)
        outliers = (outlier for part in parts for outlier in part.outliers)
        return replace(
            assessment,
            outliers=tuple(sorted(outliers, key=lambda outlier: outlier.change_percent)),
            problems=tuple(dict.fromkeys(problem for part in parts for problem in part.problems)),
            notes=tuple(note for part in parts for note in part.notes),
            nodes=_with_members(assessment.nodes, [group for part in parts[1:] for group in part.groups]),
            series=tuple(series for part in parts for series in part.series),
            groups=groups,
            all_pairs=assessment.all_pairs or self.request.all_pairs,
        )

    def _parts(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[str], int, list[Attempt]]]:
        """Yields each pool with each size of group, and their jobs."""
        numbers = {node: number for number, pool in enumerate(self.request.pools) for node in pool}
        own = grouped(((numbers[attempt.node], len(attempt.nodes)), attempt) for attempt in attempts)
        for number, pool in enumerate(self.request.pools):
            yield from ((pool, size, own.get((number, size), [])) for size in self.request.sizes)

    def _rate(self, attempts: Sequence[Attempt]) -> Ratings:
        return rate([self._read(attempt) for attempt in attempts], self._rule)

    def _read(self, attempt: Attempt) -> Measured:
        group = GroupRun(attempt.nodes, attempt.round, "absent", attempt.reason)
        if attempt.state != "ended" or attempt.kind:
            return Measured(replace(group, status="failed") if attempt.kind == "lost" else group)
        try:
            folder = run_folders(self._fleet.job_folder(attempt))[-1]
            run = read_run(folder)
        except (*UNREADABLE, IndexError) as error:
            return Measured(replace(group, reason=f"its results cannot be read ({error})"))
        group = replace(group, run=str(folder), cases=dict(Counter(result.status for result in run.results)))
        passed = [result for result in run.results if result.status == "passed"]
        failures = [result for result in run.results if result.is_failure]
        if failures or not passed:
            reasons = (f"{result.id}: {result.reason}" for result in failures or run.results)
            return Measured(replace(group, status="failed", reason=next(reasons, "it had no case to run")))
        figures = tuple(
            Headline(result.id, metric.title, metric.value, metric.unit, metric.better)
            for result in passed
            for metric in [metric for metric in result.metrics if metric.better != "none"][:1]
        )
        device = run.environment["devices"][passed[0].device]
        group = replace(group, status="passed", figures=figures)
        return Measured(group, passed, device["name"], device["families"][-1])


def _obstacles(attempt: Attempt) -> Sequence[Problem]:
    if attempt.state == "ended":
        return attempt.obstacles
    return [Problem(node, "absent", "its group is yet to finish", accuses=False) for node in attempt.nodes]


def _with_members(nodes: Sequence[Node], groups: Sequence[GroupRun]) -> tuple[Node, ...]:
    """Returns the nodes with their groups' runs and cases added."""
    found = {node.name: node for node in nodes}
    for name, own in grouped((name, group) for group in groups if group.run for name in group.nodes).items():
        node = found.get(name) or Node(name, {}, (), {})
        cases = sum((Counter(group.cases) for group in own), Counter(node.cases))
        found[name] = replace(node, runs=(*node.runs, *(g.run or "" for g in own)), cases=dict(cases))
    return tuple(found[name] for name in sorted(found))


def describe_round(number: int, groups: Sequence[Members]) -> str:
    noun = "pair" if all(len(group) == 2 for group in groups) else "group"
    return f"Round {number}: {counted(len(groups), noun)} of nodes"
