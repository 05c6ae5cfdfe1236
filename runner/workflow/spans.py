"""Sorts cases by the number of nodes that each runs across."""

from collections.abc import Iterable

from runner.errors import UsageError
from runner.model import Case
from runner.spec.registry import nodes_of


def job_sizes(cases: Iterable[Case]) -> list[int]:
    """Returns the node counts of the jobs that the cases need. No job is made only to skip cases."""
    return sorted({nodes_of(case) for case in cases if not case.settings.skip}) or [1]


def cases_for_job(cases: list[Case], nodes: int | None) -> list[Case]:
    """Returns the cases for a fleet's job on that many nodes. `nodes` is None outside a fleet run."""
    if nodes is not None:
        return [case for case in cases if case.settings.skip or nodes_of(case) == nodes]
    for case in cases:
        if nodes_of(case) > 1 and not case.settings.skip:
            raise UsageError(
                f"{case.config}/{case.suite} runs across {nodes_of(case)} nodes, so it needs "
                "`runner fleet run` on a Slurm login node. To run other suites here, use --filter"
            )
    return cases
