"""Finds the devices that were left out of a comparison, so that none passes unchecked."""

from collections import defaultdict
from collections.abc import Iterator

from runner.judge.peers.figures import Figures, Group
from runner.judge.peers.problems import Finding
from runner.judge.peers.records import Problem


def gaps(figures: Figures) -> Iterator[Finding]:
    """Yields each case or metric that a device lacks although its peers have it."""
    yield from _cases_not_run(figures)
    for group in figures.groups.values():
        yield from _metrics_not_compared(group)


def _cases_not_run(figures: Figures) -> Iterator[Finding]:
    """A device must run every case of a config that it ran, and of one that half of its peers ran."""
    members = figures.members
    by_model: dict[str, set[int]] = defaultdict(set)
    for number, member in enumerate(members):
        by_model[member.model].add(number)
    by_config: dict[tuple[str, str], set[int]] = defaultdict(set)
    nodes_by_case: dict[str, set[str]] = defaultdict(set)
    for (model, *_), group in figures.groups.items():
        by_config[model, group.config] |= (ran := group.members)
        if group.whole_node:
            nodes_by_case[group.case] |= {members[number].node for number in ran}
    for (model, *_), group in figures.groups.items():
        ran, peers = by_config[model, group.config], by_model[model]
        if group.whole_node:  # its result is stored under one of the node's devices
            nodes = {members[number].node: number for number in peers}
            ran_nodes = {members[number].node for number in ran}
            expected = nodes.keys() if 2 * len(ran_nodes) >= len(nodes) else ran_nodes
            lacking = {nodes[node] for node in expected - nodes_by_case[group.case]}
        else:
            lacking = (peers if 2 * len(ran) >= len(peers) else ran) - group.members
        for number in sorted(lacking):
            yield Finding(number, group, "uncompared", False, "was not run")


def _metrics_not_compared(group: Group) -> Iterator[Finding]:
    """A device must report each metric that half of its peers do, measured the same way."""
    for (backend, method), columns in group.columns.items():
        for key, column in columns.items():
            if len(column.members) < len(group.passed) <= 2 * len(column.members):
                title = " ".join([key.metric, *map("=".join, key.labels)])
                reason = f"has no {title} measured as on its peers (back end {backend}, method {method})"
                for number in sorted(set(group.passed) - set(column.members)):
                    yield Finding(number, group, "uncompared", False, reason)


def without_peers(figures: Figures, compared: set[int]) -> Iterator[Problem]:
    """Yields a problem for each device that has metrics to judge, none of which was compared."""
    judged = (group for group in figures.groups.values() if group.columns and not group.whole_node)
    for number in sorted({number for group in judged for number in group.passed} - compared):
        member = figures.members[number]
        reason = f"no other {member.model} passed the same cases, measured the same way"
        yield Problem(member.node, "uncompared", reason, member.id, member.index, accuses=False)
