"""For github-action-benchmark, with `tool: customSmallerIsBetter`."""

from runner.exports.formats._github import entries
from runner.model import Run


def render(run: Run) -> str:
    return entries(run, "lower")
