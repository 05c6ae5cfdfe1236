"""Show how the second of two runs differs from the first."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output
from runner.cli.messages import say
from runner.store.folders import find_run


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "before",
        metavar="RUN",
        help="the baseline: a run's id, its folder, a label such as commit=4f2a, or latest",
    )
    add("after", metavar="RUN", help="the run to judge")
    add(
        "--tolerance",
        metavar="PERCENT",
        type=options.percent,
        help="a smaller change counts as the same (default: the tolerance that --check uses)",
    )
    add(
        "--filter",
        dest="filters",
        metavar="GLOB",
        action="append",
        help="compare only the cases whose id, suite or a key=value matches",
    )
    options.add_results(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    from runner.workflow.compare import compare

    before, after = (find_run(name, arguments.results) for name in (arguments.before, arguments.after))
    outputs = output.Outputs(arguments)
    judged = compare(before, after, arguments.results, arguments.tolerance, say, arguments.filters or ())
    outputs.publish(judged)
    return judged.exit_status
