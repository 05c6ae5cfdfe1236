"""Chooses the groups of nodes that run a program together in each round. Most often they are pairs."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from runner.judge.peers.blame import PROOFS, Evidence

ROUNDS = 3
# Fewer figures than this say little about a healthy group's, so spare nodes are regrouped to get more.
_ENOUGH_FIGURES = 8

Members = tuple[str, ...]


def all_pairs(nodes: Sequence[str]) -> Iterator[Members]:
    """Yields every pair, ordered as a round-robin tournament so that all nodes can be at work at once."""
    circle = len(nodes) - 1 + len(nodes) % 2  # odd; with an even count, the last node stands outside it
    for turn in range(circle):
        yield from ((nodes[turn], last) for last in nodes[circle:])
        for step in range(1, circle // 2 + 1):
            yield nodes[(turn - step) % circle], nodes[(turn + step) % circle]


def next_round(
    nodes: Sequence[str], size: int, evidence: Evidence, number: int, every_pair: bool = False
) -> list[Members]:
    """Returns the groups of round `number`, which counts from 1. Groups that share a node take turns."""
    if len(nodes) < size or number > ROUNDS:
        return []
    planned = _Round(nodes, size, evidence)
    usable = set(nodes)
    planned.groups += (
        runs[0].nodes for runs in evidence.unexplained() if len(runs) == 1 and usable >= set(runs[0].nodes)
    )
    if every_pair:
        for pair in all_pairs(nodes):
            planned.add(pair)
        return planned.groups
    proven = [node for node in nodes if node in evidence.proven]
    if len(proven) < size - 1:
        planned.regroup(nodes, fill_from=nodes)
        return planned.groups
    planned.regroup([node for node in nodes if not evidence.of_node[node]], fill_from=proven)
    for node in (node for node in nodes if evidence.of_node[node] and node not in evidence.proven):
        proofs = len(evidence.against(node))
        if proofs < PROOFS or len(evidence.of_node[node]) < ROUNDS:
            for _ in range(max(1, PROOFS - proofs) if number == ROUNDS else 1):
                planned.complete([node], proven)
    if sum(bool(group.figures) for group in evidence.groups) in range(1, _ENOUGH_FIGURES):
        busy = {node for group in planned.groups for node in group}
        planned.regroup([node for node in proven if node not in busy], fill_from=())
    return planned.groups


class _Round:
    """The groups of one round, as they are chosen."""

    def __init__(self, nodes: Sequence[str], size: int, evidence: Evidence) -> None:
        self.groups: list[Members] = []
        self._size, self._places = size, {node: place for place, node in enumerate(nodes)}
        self._seen = set(evidence.of_members)
        self._turns = Counter[str]()
        self._met = {node: {n for group in evidence.of_node[node] for n in group.nodes} for node in nodes}
        self._in_trouble = {n for group in evidence.groups if group.status != "passed" for n in group.nodes}

    def add(self, members: Iterable[str]) -> None:
        """Adds a group, unless it has run already."""
        group = tuple(sorted(members, key=self._places.__getitem__))
        if frozenset(group) not in self._seen:
            self._seen.add(frozenset(group))
            self.groups.append(group)
            self._turns.update(group)
            for node in group:
                self._met[node].update(group)

    def complete(self, members: Sequence[str], candidates: Iterable[str]) -> None:
        """Adds a group of `members` and the best candidates, if there are enough of those."""
        met, place = set().union(*(self._met[node] for node in members)), self._places[members[0]]

        def rank(node: str) -> tuple[int, ...]:
            # Neighbours by name are the likeliest to share a switch.
            return node in met, self._turns[node], node in self._in_trouble, abs(self._places[node] - place)

        others = (node for node in candidates if node not in members)
        group = [*members, *heapq.nsmallest(self._size - len(members), others, key=rank)]
        if len(group) == self._size:
            self.add(group)

    def regroup(self, nodes: Sequence[str], fill_from: Sequence[str]) -> None:
        """Groups each node with the next ones that it has not met. The last group is filled if short."""
        left = list(nodes)
        while len(left) >= self._size:
            group = [left.pop(0)]
            while len(group) < self._size:
                strangers = (at for at, node in enumerate(left) if self._met[node].isdisjoint(group))
                group.append(left.pop(next(strangers, 0)))
            self.add(group)
        if left:
            self.complete(left, fill_from)
