"""Run configs and store the results."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from pathlib import Path

from runner.cli import options, output, run_flags
from runner.cli.progress import Progress
from runner.errors import UsageError
from runner.store.folders import find_run, results_of
from runner.store.journal import read_header
from runner.workflow.run import running, selection_of

# How long a dead server may hold a run up.
_PATIENCE_SECONDS = 8


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser, required=False)
    options.add_results(parser)
    add = parser.add_argument
    add("--resume", metavar="RUN", help="finish a run that was cut off")
    add("--check", action="store_true", help="judge the run against its history; exit 3 on a regression")
    add(
        "--upload",
        action=BooleanOptionalAction,
        help="send the run to the servers that the environment names",
    )
    run_flags.add_history_options(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    resume = find_run(arguments.resume, arguments.results) if arguments.resume else None
    if not resume and not arguments.configs:
        raise UsageError("name a config to run, or a run to --resume")
    selection = options.selection_from(arguments, selection_of(resume) if resume else None)
    results = arguments.results
    if resume:
        results, request = results_of(resume, results), read_header(resume).request
        arguments.baseline = arguments.baseline or request.get("baseline")
        arguments.upload = request.get("upload") if arguments.upload is None else arguments.upload
        # If one is gone, its variables may be set some other way. The resume checks their values.
        stored_files = [file for file in request.get("env_files", ()) if Path(file).exists()]
        arguments.env_files = [*stored_files, *(arguments.env_files or ())]
    variables = []
    if arguments.env_files:
        from runner.workflow import env_file

        variables = env_file.load(arguments.env_files)
    outputs = output.Outputs(arguments)
    with Progress() as progress:
        uploads = None
        if arguments.upload or arguments.baseline == "therock":
            from runner.workflow.uploads import Uploads

            uploads = Uploads(results, progress.say, _PATIENCE_SECONDS)
        run_options = run_flags.run_options_from(arguments, uploads, variables)
        if uploads and arguments.upload:
            uploads.require()
            run_options = replace(run_options, request={**run_options.request, "upload": True})
        try:
            with running(selection, results, progress, resume, run_options) as finished:
                if uploads and arguments.upload:
                    uploads.post(finished)
        except (KeyboardInterrupt, OSError):
            if progress.run:
                progress.say(f"Stopped. Finished cases are kept; go on with --resume {progress.run.folder}")
            raise
    outputs.publish(finished)
    run_flags.advise(finished, results)
    if uploads and arguments.upload:
        uploads.deliver()
    return finished.exit_status
