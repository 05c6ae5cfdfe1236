"""For github-action-benchmark, with `tool: customBiggerIsBetter`."""

from runner.exports.formats._github import entries
from runner.model import Run


def render(run: Run) -> str:
    return entries(run, "higher")
