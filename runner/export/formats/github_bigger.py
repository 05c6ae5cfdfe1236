"""For github-action-benchmark, with `tool: customBiggerIsBetter`."""

from runner.export.formats._github import entries
from runner.model import Run


def render(run: Run) -> str:
    return entries(run, "higher")
