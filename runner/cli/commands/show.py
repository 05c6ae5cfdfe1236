"""Print a stored run."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output
from runner.errors import UsageError
from runner.store.folders import find_run
from runner.store.journal import read_run


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, its folder, or latest")
    options.add_results(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    try:
        folder = find_run(arguments.run, arguments.results)
    except UsageError:
        from runner.fleet.folder import fleet_named

        if fleet := fleet_named(arguments.run, arguments.results):
            advice = (
                f"see it with `runner fleet judge {fleet.id}`, or name a run in {fleet.node_folder('NODE')}"
            )
            raise UsageError(f"{arguments.run} is a fleet run; {advice}") from None
        raise
    output.Outputs(arguments).publish(read_run(folder))
    return 0
