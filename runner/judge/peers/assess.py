"""From gathered figures to the verdict on a fleet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.judge.peers import problems
from runner.judge.peers.figures import Figures
from runner.judge.peers.outliers import compare
from runner.judge.peers.records import Assessment, Node, Problem, Rule
from runner.model import Run


def assess(
    figures: Figures, rule: Rule, known: Sequence[Problem] = (), allotted: Mapping[str, int] | None = None
) -> Assessment:
    """`known` are the problems of nodes whose results are not whole."""
    comparison = compare(figures, rule)
    lost = {problem.node for problem in known if problem.kind == "lost"}
    if problems.befalls_most(len(lost), len(lost | figures.statuses.keys())):
        known = [replace(problem, accuses=False) for problem in known]
    devices: dict[str, dict[str, str]] = defaultdict(dict)
    alone: dict[str, set[str]] = defaultdict(set)
    measured = {
        number for group in figures.groups.values() if not group.whole_node for number in group.passed
    }
    for number, member in enumerate(figures.members):
        devices[member.node][member.id] = member.model
        if number in measured and number not in comparison.compared:
            alone[member.model].add(member.node)
    return Assessment(
        rule=rule,
        outliers=tuple(comparison.outliers),
        problems=(
            *known,
            *problems.of_cases(figures),
            *problems.of_equipment(figures.members, allotted or {}),
        ),
        notes=tuple(
            f"Not compared: the {model} in {', '.join(sorted(nodes)[:10])}. "
            "No other device of that model passed the same cases, measured the same way."
            for model, nodes in alone.items()
        ),
        nodes=tuple(
            Node(name, devices[name], tuple(figures.sources[name]), dict(statuses))
            for name, statuses in sorted(figures.statuses.items())
        ),
        series=tuple(comparison.series),
    )


def of_run(run: Run) -> Assessment | None:
    """One run's devices against each other. None unless some two are alike."""
    figures = Figures()
    figures.add(run.id, run)
    assessment = assess(figures, Rule())
    return assessment if assessment.series else None
