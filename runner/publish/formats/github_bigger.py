"""For github-action-benchmark, with `tool: customBiggerIsBetter`."""

from runner.model import Run
from runner.publish.formats._github import entries


def render(run: Run) -> str:
    return entries(run, "higher")
