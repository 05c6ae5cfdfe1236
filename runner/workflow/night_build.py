"""Builds what a night measures, and labels the night with the commit that was built."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from runner.errors import UsageError
from runner.model.facts import RequestFacts
from runner.secrets import Redactor, variables_in
from runner.workflow.ab.revisions import Repository, git, run_build
from runner.workflow.deadline import DeadlineReached, until
from runner.workflow.run import RunOptions

_LOG = "build.log"


def build(command: str, results: Path, options: RunOptions, say: Callable[[str], None]) -> RunOptions:
    """Runs the command in the working directory. Returns the options with the labels of what it built."""
    say(f"Building; the output goes to {results / _LOG}")
    try:
        with until(options.measure_until):
            run_build(command, Path.cwd(), results / _LOG, str(Path.cwd()))
    except DeadlineReached:
        raise UsageError("the deadline came before the build had finished") from None
    request = RequestFacts(
        build=Redactor.for_suites(variables_in([command]), ())(command), build_directory=str(Path.cwd())
    )
    labels = {}
    try:  # only now, as the command may have pulled
        repository = Repository.here()
        labels["commit"], request["repository"] = repository.commit("HEAD"), str(repository.root)
        if git(repository.root, "diff", "--name-only", "HEAD", "--"):
            labels["uncommitted_changes"] = "yes"
    except UsageError as error:
        say(f"The night gets no commit from its build: {error}")
    return replace(options, labels={**labels, **options.labels}, request={**options.request, **request})
