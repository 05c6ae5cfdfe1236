"""What is wrong with a node other than its speed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from runner.judge.peers.figures import Figures, Member
from runner.judge.peers.records import Kind, Problem


def befalls_most(stricken: int, of: int) -> bool:
    """Then the config or the set-up is likelier at fault than the nodes, and nobody should drain them all."""
    return stricken > 1 and 2 * stricken > of


def of_cases(figures: Figures) -> Iterator[Problem]:
    """For each device, the cases that it failed, and those that it skipped though its peers passed."""
    members = figures.members
    first: dict[tuple[int, Kind, bool, bool], str] = {}
    counts: Counter[tuple[int, Kind, bool, bool]] = Counter()
    for group in figures.groups.values():
        found: list[tuple[Kind, bool, list[tuple[int, str]]]] = []
        if group.failed:
            stricken = {members[number].node for number, _ in group.failed}
            tried = stricken | {members[number].node for number in group.passed}
            found.append(("failed", not befalls_most(len(stricken), len(tried)), group.failed))
        if len(group.passed) > len(group.skipped):
            found.append(("skipped", True, group.skipped))
        for kind, accuses, entries in found:
            for number, reason in entries:
                if (key := (number, kind, accuses, group.whole_node)) not in first:
                    first[key] = f"{group.case}: {reason}"
                counts[key] += 1
    for key, reason in first.items():
        number, kind, accuses, whole_node = key
        member, more = members[number], f" (and {counts[key] - 1} more)" if counts[key] > 1 else ""
        device, index = (None, None) if whole_node else (member.id, member.index)
        yield Problem(member.node, kind, reason + more, device, index, accuses)


def of_equipment(members: Sequence[Member], allotted: Mapping[str, int]) -> Iterator[Problem]:
    """`allotted` is the number of GPUs that the scheduler gave each node's job, where that is known."""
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
        yield Problem(node, "gpus", reason, accuses=not befalls_most(len(short), len(gpus)))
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
            # Where buses are numbered otherwise from node to node, the gap tells nothing.
            gap = sorted(common - {gpu.bus_id for gpu in gpus[node]})
            where = f", none at {', '.join(gap)}" if len(gap) == usual - len(gpus[node]) else ""
            yield Problem(node, "gpus", f"has {has}{where}; most {model} nodes have {usual}")
        yield from _other_drivers(model, {node: gpus[node][0].driver for node in nodes})


def _other_drivers(model: str, drivers: Mapping[str, str | None]) -> Iterator[Problem]:
    counts = Counter(filter(None, drivers.values()))
    # In an even split, the older is the odd one.
    usual = max(counts, key=lambda name: (counts[name], [*map(int, re.findall(r"\d+", name))]), default=None)
    for node, driver in drivers.items():
        if driver and driver != usual:
            yield Problem(node, "driver", f"has driver {driver}; most {model} nodes have {usual}")
