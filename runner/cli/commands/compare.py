"""Show how the second of two runs differs from the first."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from runner.cli import options, output
from runner.cli.messages import say
from runner.store.folders import find_run


def percent(text: str) -> float:
    if not 0 <= (value := float(text.strip().removesuffix("%"))) < 100:
        raise ArgumentTypeError(f"expected a percentage from 0 to below 100, found {text}")
    return value


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("before", metavar="RUN", help="the baseline: a run's id, its folder, or latest")
    add("after", metavar="RUN", help="the run to judge")
    add("--tolerance", metavar="PERCENT", type=percent, help="default: as --check has it")
    options.add_results(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    from runner.workflow.compare import compare

    before, after = (find_run(name, arguments.results) for name in (arguments.before, arguments.after))
    outputs = output.Outputs(arguments)
    judged = compare(before, after, arguments.results, arguments.tolerance, say)
    outputs.publish(judged)
    return judged.exit_status
