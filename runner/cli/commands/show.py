"""Print a stored run."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output
from runner.store.folders import find_run
from runner.store.journal import read_run


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, its folder, or latest")
    options.add_results(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    run = read_run(find_run(arguments.run, arguments.results))
    output.Outputs(arguments).publish(run)
    return 0
