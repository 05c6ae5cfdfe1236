"""Compare two builds in alternating turns; exit 3 if B is slower."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output, paired_flags
from runner.cli.messages import say


def configure(parser: ArgumentParser) -> None:
    keys = "KEY is bin-dir, library, env.NAME, set or rev; repeat the flag for several"
    parser.add_argument("--a", metavar="KEY=VALUE", action="append", help=f"the baseline. {keys}")
    parser.add_argument("--b", metavar="KEY=VALUE", action="append", help="the side to judge, as for --a")
    paired_flags.add_comparison(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    from runner.workflow.ab.comparison import built, compare
    from runner.workflow.ab.sides import side_of

    selection = options.selection_from(arguments)
    a, b = side_of("--a", arguments.a or (), selection), side_of("--b", arguments.b or (), selection)
    outputs = output.Outputs(arguments)
    with built(a, b, arguments.build, say) as sides:
        run = compare(*sides, paired_flags.comparison_from(arguments))
    outputs.publish(run)
    return run.exit_status
