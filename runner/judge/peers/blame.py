"""Works out which node or link is at fault, from the groups that passed and those that did not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.judge.peers.groups import Ratings
from runner.judge.peers.problems import affects_most
from runner.judge.peers.records import Assessment, GroupRun, Outlier, Problem

# A node is named once it has done badly with this many different sets of proven partners.
PROOFS = 2


class Evidence:
    """What the groups of one size show about their nodes. A node is proven by any group that passed."""

    def __init__(self, groups: Sequence[GroupRun]) -> None:
        self.groups = [group for group in groups if group.status != "absent"]
        self.proven = {node for group in groups if group.status == "passed" for node in group.nodes}
        self.of_node: dict[str, list[GroupRun]] = defaultdict(list)
        self.of_members: dict[frozenset[str], list[GroupRun]] = defaultdict(list)
        for group in self.groups:
            self.of_members[frozenset(group.nodes)].append(group)
            for node in group.nodes:
                self.of_node[node].append(group)

    def against(self, node: str) -> list[GroupRun]:
        """Returns the slow or failed groups whose other members are all proven, one for each set."""
        bad = (group for group in self.of_node[node] if group.status in ("slow", "failed"))
        return list({frozenset(g.nodes): g for g in bad if set(g.nodes) - self.proven == {node}}.values())

    def unexplained(self) -> Iterator[list[GroupRun]]:
        """Yields the runs of each group that once did badly, although all its members are proven."""
        for members, runs in self.of_members.items():
            if members <= self.proven and any(run.status != "passed" for run in runs):
                yield runs


def blame(
    nodes: Sequence[str], ratings: Ratings, obstacles: Sequence[Problem], every_group: bool
) -> Assessment:
    """Judges nodes that could be grouped with each other.

    `obstacles` say why nodes' jobs did not run. With `every_group`, a proven node answers for those too.
    """
    evidence = Evidence(ratings.groups)
    blocked = {problem.node: problem for problem in obstacles}
    figures = {id(ratings.groups[position]): figure for position, figure in ratings.worst.items()}
    found: list[Problem | Outlier] = []
    for node in (node for node in nodes if node not in evidence.proven):
        against, obstacle = evidence.against(node), blocked.get(node)
        # A node that went down in its first group can be tried with no second partner.
        if len(against) >= (1 if obstacle and obstacle.kind == "unavailable" else PROOFS):
            found.append(_accusation(node, against, [figures.get(id(group)) for group in against]))
        elif evidence.of_node[node]:
            found.append(_undecided(node, evidence.of_node[node]))
        elif not obstacle:
            found.append(Problem(node, "absent", "had no partner that could run with it", accuses=False))
    accused = sum(isinstance(each, Outlier) or each.accuses for each in found)
    if affects_most(accused, len({node for group in evidence.groups for node in group.nodes})):
        found = [_shared(each) for each in found]
    problems = [each for each in found if isinstance(each, Problem)]
    problems += (
        problem
        for problem in blocked.values()
        if every_group or problem.kind == "unavailable" or problem.node not in evidence.proven
    )
    notes = []
    for runs in evidence.unexplained():
        if [run.status for run in runs] in (["slow", "passed"], ["unclear", "passed"]):
            notes.append(f"{runs[0].title} was slow once, and passed when it was measured again.")
        else:
            problems += _of_link(runs)
    problems += {problem.node: problem for problem in ratings.doubts}.values()
    if len(evidence.of_members) > 1:  # a lone group, like a lone node, needs no peers
        reason = "its group passed, but no other had figures to compare it with"
        has_figures = {node for group in evidence.groups if group.figures for node in group.nodes}
        alone = sorted(evidence.proven & has_figures - ratings.compared)
        problems += (Problem(node, "uncompared", reason, accuses=False) for node in alone)
    return Assessment(
        outliers=tuple(each for each in found if isinstance(each, Outlier)),
        problems=tuple(problems),
        notes=tuple(notes),
        series=tuple(ratings.series),
        groups=tuple(ratings.groups),
    )


def _accusation(
    node: str, against: Sequence[GroupRun], figures: Sequence[Outlier | None]
) -> Problem | Outlier:
    if failed := [group for group in against if group.status == "failed"]:
        partners = len({partner for group in against for partner in group.nodes}) - 1
        with_whom = "a proven partner" if partners == 1 else f"{partners} proven partners"
        return Problem(node, "failed", f"did not pass with {with_whom}: {failed[-1].reason}")
    # The best of its figures is the one least affected by its partners.
    return replace(max(filter(None, figures), key=lambda figure: figure.change_percent), node=node)


def _undecided(node: str, groups: Sequence[GroupRun]) -> Problem:
    failed = [group for group in groups if group.status == "failed"]
    reason = f"no group with it passed, which may be its partners' fault: {(failed or groups)[-1].reason}"
    return Problem(node, "failed" if failed else "inconclusive", reason, accuses=False)


def _shared(finding: Problem | Outlier) -> Problem:
    """Returns the finding as one that accuses no node, for a fault that most of them have."""
    if isinstance(finding, Problem):
        return replace(finding, accuses=False)
    reason = f"{finding.case}: it is slow like most nodes, so the few fast ones may differ from the rest"
    return Problem(finding.node, "inconclusive", reason, accuses=False)


def _of_link(runs: Sequence[GroupRun]) -> Iterator[Problem]:
    """Yields a problem for each member of a group that did badly, although each passed with others."""
    bad = [run for run in runs if run.status != "passed"]
    is_link = sum(run.status != "unclear" for run in bad) > 1
    how = "did badly twice" if is_link else "did badly once"
    reason = f"{runs[0].title} {how}, although each of these nodes has passed: {bad[-1].reason}"
    for node in runs[0].nodes:
        yield Problem(node, "link" if is_link else "inconclusive", reason, accuses=False)
