"""Write an HTML report: what broke, what changed, charts and trends."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.cli import options
from runner.cli.messages import say


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        metavar="RUN",
        nargs="*",
        help="of two, the second is compared with the first (default: the latest of each config)",
    )
    options.add_results(parser)
    add("--output", metavar="FILE", type=Path, help="default: report.html in the results folder")


def execute(arguments: Namespace) -> int:
    from runner.workflow.report import write_report

    say(f"Wrote {write_report(arguments.results, arguments.output, arguments.runs, say)}")
    return 0
