"""Run configs and store the results."""

from argparse import ArgumentParser, Namespace

from runner.cli import filing, options, output
from runner.cli.progress import Progress
from runner.errors import UsageError
from runner.store.folders import find_run
from runner.workflow.run import Conduct, run, selection_of


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser, required=False)
    options.add_results(parser)
    parser.add_argument("--resume", metavar="RUN", help="finish a run that was cut off")
    filing.add_filing(parser)
    parser.add_argument("--check", action="store_true", help="judge against the history; exit 3 if regressed")
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    resume = find_run(arguments.resume, arguments.results) if arguments.resume else None
    if not resume and not arguments.configs:
        raise UsageError("name a config to run, or a run to --resume")
    selection = options.selection_from(arguments, selection_of(resume) if resume else None)
    conduct = Conduct(filing.machine_from(arguments), filing.labels_from(arguments), arguments.check)
    outputs = output.Outputs(arguments)
    with Progress() as progress:
        try:
            finished = run(selection, arguments.results, progress, resume, conduct)
        except (KeyboardInterrupt, OSError):
            if progress.run:
                progress.say(f"Stopped. Finished cases are kept; go on with --resume {progress.run.folder}")
            raise
    outputs.publish(finished)
    return finished.exit_status
