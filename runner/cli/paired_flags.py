"""The flags that `ab` and `bisect` share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from runner.cli import options, run_flags
from runner.cli.messages import say

if TYPE_CHECKING:
    from runner.workflow.ab.comparison import Options


def add_comparison(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--build", metavar="COMMAND", help="a shell command that builds a revision, in its worktree")
    add(
        "--budget",
        metavar="TIME",
        type=options.duration,
        help="the time limit for measuring (default: 50s, or ten times the first round if that is longer)",
    )
    add(
        "--tolerance",
        metavar="PERCENT",
        type=options.percent,
        help="a smaller change counts as the same (default: the suite's tolerance_percent, or 2)",
    )
    add("--allow-missing", metavar="GLOB", action="append", help="a case that B may lack, skip or fail")
    options.add_selection(parser)
    options.add_results(parser)
    run_flags.add_labels(parser, "a note on the run, as in pr=1234")


def comparison_from(arguments: Namespace) -> "Options":
    from runner.workflow.ab.comparison import Options

    return Options(
        arguments.results,
        say,
        arguments.budget,
        arguments.tolerance,
        arguments.allow_missing or (),
        run_flags.labels_from(arguments),
    )
