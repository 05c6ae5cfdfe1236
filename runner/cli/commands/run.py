"""Run configs and store the results."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from runner.cli import filing, options, output
from runner.cli.progress import Progress
from runner.errors import UsageError
from runner.store.folders import find_run
from runner.store.journal import read_contents
from runner.workflow.run import run, selection_of

# How long a dead server may hold a run up.
_PATIENCE_SECONDS = 8


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser, required=False)
    options.add_results(parser)
    add = parser.add_argument
    add("--resume", metavar="RUN", help="finish a run that was cut off")
    add("--check", action="store_true", help="judge the run against its history; exit 3 on a regression")
    add("--upload", action="store_true", help="send the run to the servers that the environment names")
    filing.add_filing(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    resume = find_run(arguments.resume, arguments.results) if arguments.resume else None
    if not resume and not arguments.configs:
        raise UsageError("name a config to run, or a run to --resume")
    selection = options.selection_from(arguments, selection_of(resume) if resume else None)
    uploading = arguments.upload or (resume and read_contents(resume).run.get("request", {}).get("upload"))
    outputs = output.Outputs(arguments)
    with Progress() as progress:
        uploads = None
        if uploading or arguments.baseline == "therock":
            from runner.workflow.uploads import Uploads

            uploads = Uploads(arguments.results, progress.say, _PATIENCE_SECONDS)
        conduct = filing.conduct_from(arguments, uploads)
        if uploads and arguments.upload:
            uploads.require()
        if uploads and uploading:
            conduct = replace(conduct, post=uploads.post)
        try:
            finished = run(selection, arguments.results, progress, resume, conduct)
        except (KeyboardInterrupt, OSError):
            if progress.run:
                progress.say(f"Stopped. Finished cases are kept; go on with --resume {progress.run.folder}")
            raise
    outputs.publish(finished)
    if uploads and uploading:
        uploads.deliver()
    return finished.exit_status
