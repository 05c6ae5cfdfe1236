"""Deliver the uploads that are waiting, and any runs named; exit 1 while any is undelivered."""

from argparse import ArgumentParser, Namespace
from typing import Any

from runner.cli import listing, options, run_flags
from runner.errors import UsageError, suggest
from runner.store.folders import find_run
from runner.store.journal import read_run
from runner.store.outbox import UNDELIVERED, Outbox, State

_PATIENCE_SECONDS = 30


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", nargs="*", help="a stored run to send: its id, its folder, or latest")
    options.add_results(parser)
    add("--again", action="store_true", help="send the runs even if they were delivered or rejected")
    run_flags.add_env_files(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--retry-rejected", action="store_true", help="send rejected payloads once more, as they are")
    add("--discard", metavar="KEY", action="append", help="give up on an upload; its run stays")
    add("--list", action="store_true", help="show what is undelivered, and send nothing")
    listing.add_format(parser)


def _row(outbox: Outbox, state: State, key: str) -> dict[str, Any]:
    row: dict[str, Any] = {"key": key, "state": state, "attempts": None, "status": None}
    if state == "owed":
        return row | {"answer": "could not be queued"}
    try:
        request = outbox.read(state, key)
    except UsageError as error:
        return row | {"answer": str(error)}
    return row | {"attempts": request.attempts, "status": request.status, "answer": request.answer[:1000]}


def execute(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.workflow import env_file
    from runner.workflow.uploads import Uploads

    if not arguments.results.is_dir() and not arguments.runs:
        raise UsageError(f"there is no results folder {arguments.results}")
    outbox = Outbox(arguments.results)
    waiting = {key: state for state in UNDELIVERED for key in outbox.keys(state)}
    if arguments.list:
        listing.show(
            arguments.format, "uploads", [_row(outbox, state, key) for key, state in waiting.items()]
        )
        return int(bool(waiting))
    if arguments.discard:
        for key in set(arguments.discard) - waiting.keys():
            raise UsageError(f"no upload '{key}' is waiting; {suggest(key, waiting)}")
        for key in set(arguments.discard):
            outbox.path(waiting.pop(key), key).unlink()
        return int(bool(waiting))
    env_file.load(arguments.env_files or ())
    uploads = Uploads(arguments.results, say, _PATIENCE_SECONDS)
    if arguments.runs:
        uploads.require()
    for folder in [find_run(name, arguments.results) for name in arguments.runs]:
        for request in uploads.requests_of(read_run(folder)):
            if not outbox.add(request, arguments.again) and request.key not in waiting:
                say(f"{request.key} was delivered before; --again repeats it")
    for key in outbox.keys("rejected") if arguments.retry_rejected else ():
        outbox.revive(key)
    uploads.deliver()
    left = sum(len(outbox.keys(state)) for state in UNDELIVERED)
    say(f"{left} upload(s) undelivered" if left else "Nothing is waiting")
    return int(bool(left))
