"""Finds what is wrong with a node other than its speed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runner.errors import and_more
from runner.judge.peers.figures import Figures, Group, Member
from runner.judge.peers.records import Kind, Problem


class Finding(NamedTuple):
    """What is wrong with one case on one device."""

    member: int  # a position in `Figures.members`
    group: Group
    kind: Kind
    accuses: bool
    reason: str


def affects_most(affected: int, of: int) -> bool:
    """Whether so many nodes share a fault that the config or the set-up is the likelier cause."""
    return affected > 1 and 2 * affected > of


def of_cases(figures: Figures) -> Iterator[Finding]:
    """Yields the cases that each device failed, and those that it skipped although a peer passed them."""
    members = figures.members
    for group in figures.groups.values():
        if group.failed:
            failing = {members[number].node for number, _ in group.failed}
            tried = failing | {members[number].node for number in group.passed}
            accuses = not affects_most(len(failing), len(tried))
            yield from (Finding(number, group, "failed", accuses, why) for number, why in group.failed)
        if group.passed:
            accuses = len(group.passed) > len(group.skipped)
            yield from (Finding(number, group, "skipped", accuses, why) for number, why in group.skipped)


def summarize(figures: Figures, findings: Iterable[Finding]) -> Iterator[Problem]:
    """Yields one problem for each device and kind, which names the first case and counts the others."""
    first: dict[tuple[int, Kind, bool, bool], str] = {}
    cases: dict[tuple[int, Kind, bool, bool], set[str]] = defaultdict(set)
    for number, group, kind, accuses, reason in findings:
        if (key := (number, kind, accuses, group.whole_node)) not in first:
            first[key] = f"{group.case}: {reason}"
        cases[key].add(group.case)
    for key, reason in first.items():
        number, kind, accuses, whole_node = key
        member, more = figures.members[number], "".join(f" ({end})" for end in and_more(len(cases[key]) - 1))
        device, index = (None, None) if whole_node else (member.id, member.index)
        yield Problem(member.node, kind, reason + more, device, index, accuses)


def of_equipment(members: Sequence[Member], allotted: Mapping[str, int]) -> Iterator[Problem]:
    """Yields the nodes that lack GPUs or have a different driver.

    `allotted` is the number of GPUs that the scheduler gave each node's job, where that is known.
    """
    gpus: dict[str, list[Member]] = {member.node: [] for member in members}
    for member in (member for member in members if member.is_gpu):
        gpus[member.node].append(member)
    # Nodes are alike when most of their GPUs are of one model.
    alike: dict[str, list[str]] = defaultdict(list)
    for node, own in gpus.items():
        if own:
            alike[Counter(gpu.model for gpu in own).most_common(1)[0][0]].append(node)
    short = {node for node, own in gpus.items() if len(own) < allotted.get(node, 0)}
    for node in sorted(short):
        reason = f"measured {len(gpus[node])} of the {allotted[node]} GPUs that Slurm lists"
        yield Problem(node, "gpus", reason, accuses=not affects_most(len(short), len(gpus)))
    bare = [node for node, own in gpus.items() if not own]
    if 2 * len(bare) <= len(gpus):
        yield from (
            Problem(node, "gpus", "found no GPU, and measured its CPU") for node in bare if node not in short
        )
    for model, nodes in alike.items():
        counts = Counter(len(gpus[node]) for node in nodes)
        usual = max(counts, key=lambda count: (counts[count], count))
        slots = Counter(gpu.bus_id for node in nodes if len(gpus[node]) == usual for gpu in gpus[node])
        common = {slot for slot, count in slots.items() if slot and 2 * count > counts[usual]}
        for node in (node for node in nodes if len(gpus[node]) < usual and node not in short):
            has = "1 GPU" if len(gpus[node]) == 1 else f"{len(gpus[node])} GPUs"
            # The empty slots can be named only if the nodes number their buses alike.
            gap = sorted(common - {gpu.bus_id for gpu in gpus[node]})
            where = f", none at {', '.join(gap)}" if len(gap) == usual - len(gpus[node]) else ""
            yield Problem(node, "gpus", f"has {has}{where}; most {model} nodes have {usual}")
        yield from _other_drivers(model, {node: gpus[node][0].driver for node in nodes})


def _other_drivers(model: str, drivers: Mapping[str, str | None]) -> Iterator[Problem]:
    counts = Counter(filter(None, drivers.values()))
    # In an even split, the newer driver counts as the usual one.
    usual = max(counts, key=lambda name: (counts[name], [*map(int, re.findall(r"\d+", name))]), default=None)
    for node, driver in drivers.items():
        if driver and driver != usual:
            yield Problem(node, "driver", f"has driver {driver}; most {model} nodes have {usual}")
