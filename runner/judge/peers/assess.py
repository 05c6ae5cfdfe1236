"""Turns a fleet's gathered figures into its assessment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.judge.peers import coverage, problems
from runner.judge.peers.figures import Figures
from runner.judge.peers.outliers import compare
from runner.judge.peers.records import Assessment, Node, Problem, Rule
from runner.model import Run


def assess(
    figures: Figures,
    rule: Rule,
    known: Sequence[Problem] = (),
    allotted: Mapping[str, int] | None = None,
    needs_peers: bool = True,
) -> Assessment:
    """Compares the devices, and lists everything else that is wrong with their nodes.

    `known` holds the problems of nodes whose results are missing or incomplete. With `needs_peers`, a
    device that could be compared with no other is a problem too.
    """
    comparison = compare(figures, rule)
    lost = {problem.node for problem in known if problem.kind == "lost"}
    if problems.affects_most(len(lost), len(lost | figures.statuses.keys())):
        known = [replace(problem, accuses=False) for problem in known]
    found = [
        *known,
        *problems.summarize(figures, problems.of_cases(figures)),
        *problems.of_equipment(figures.members, allotted or {}),
    ]
    gaps = list(problems.summarize(figures, coverage.gaps(figures)))
    alone = list(coverage.without_peers(figures, comparison.compared)) if needs_peers else []
    # A node's first problem explains why it lacks figures, so that is not reported a second time.
    for unchecked in (gaps, alone):
        explained = {problem.node for problem in found}
        found += (problem for problem in unchecked if problem.node not in explained)
    devices: dict[str, dict[str, str]] = defaultdict(dict)
    for member in figures.members:
        devices[member.node][member.id] = member.model
    return Assessment(
        rule=rule,
        outliers=tuple(comparison.outliers),
        problems=(*found, *problems.summarize(figures, comparison.inconclusive)),
        nodes=tuple(
            Node(name, devices[name], tuple(figures.sources[name]), dict(statuses))
            for name, statuses in sorted(figures.statuses.items())
        ),
        series=tuple(comparison.series),
    )


def of_run(run: Run) -> Assessment | None:
    """Compares one run's devices with each other. Returns None if no two are alike."""
    figures = Figures()
    figures.add(run.id, run)
    assessment = assess(figures, Rule())
    return assessment if assessment.series else None
