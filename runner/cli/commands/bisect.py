"""Find the first slow commit between two revisions, and print its hash."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output, paired_flags
from runner.cli.messages import say
from runner.exports import formats


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--good", metavar="REV", required=True, help="a revision from before the loss")
    parser.add_argument("--bad", metavar="REV", required=True, help="a later revision that has it")
    paired_flags.add_comparison(parser)


def execute(arguments: Namespace) -> int:
    from runner.workflow.ab.bisection import bisect

    selection, comparison = options.selection_from(arguments), paired_flags.comparison_from(arguments)
    found = bisect(selection, arguments.good, arguments.bad, arguments.build, comparison)
    for line in [*(formats.render("table", found.run).splitlines() if found.run else ()), *found.lines]:
        say(line)
    if found.culprit:
        output.write(f"{found.culprit}\n")
    return 0 if found.culprit else 1
