"""The flags that `run` and `nightly` share: how a run enters the history, and what it is judged against."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli.messages import say
from runner.exports.bisect_command import bisect_lines
from runner.model import Run
from runner.model.facts import RequestFacts

if TYPE_CHECKING:
    from runner.workflow.run import RunOptions
    from runner.workflow.uploads import Uploads


def label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ArgumentTypeError(f"expected KEY=VALUE, found {text!r:.60}")
    return key.strip(), value.strip()


def add_labels(parser: ArgumentParser, purpose: str | None = None) -> None:
    parser.add_argument(
        "--label", dest="labels", metavar="KEY=VALUE", type=label, action="append", help=purpose
    )


def add_env_files(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--env-file",
        dest="env_files",
        metavar="FILE",
        action="append",
        help="read environment variables, such as upload keys, from NAME=VALUE lines",
    )


def add_history_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--machine",
        metavar="NAME",
        help="the name under which the history is kept (default: RUNNER_MACHINE, or the host name)",
    )
    add_labels(parser, "label the run, as in commit=4f2a")
    add(
        "--baseline",
        type=str.lower,
        choices=["history", "therock"],
        help="check against the history (the default), or TheRock's last-known-good scores",
    )
    add(
        "--trial",
        action=BooleanOptionalAction,
        help="judge the run, but do not add it to the history (the default in a pull request)",
    )
    add_env_files(parser)


def labels_from(arguments: Namespace) -> dict[str, str]:
    return dict(arguments.labels or ())


def run_options_from(
    arguments: Namespace, uploads: "Uploads | None", variables: Iterable[str] = ()
) -> "RunOptions":
    """Returns the run's options. `variables` are the names that the --env-file flags have set."""
    from runner.workflow.resuming import digests
    from runner.workflow.run import RunOptions, machine_label

    machine = machine_label(arguments.machine)
    scores = None
    if uploads and arguments.baseline == "therock":
        uploads.require(["therock"])
        scores = uploads.scores
    check, request = (
        bool(arguments.check or arguments.baseline or arguments.trial),
        RequestFacts(baseline=arguments.baseline),
    )
    if arguments.env_files:
        request["env_files"] = [str(Path(file).absolute()) for file in arguments.env_files]
        request["variables"] = digests(variables)
    return RunOptions(machine, labels_from(arguments), check, scores, arguments.trial, request)


def advise(run: Run, results: Path) -> None:
    """Prints what to do next. The commands work from any folder, as they may be read in a mail."""
    where = f"{run.id} --results {shlex.quote(str(results.absolute()))}"
    if not run.finished or any(result.unconfirmed for result in run.results):
        say(f"To finish it: runner run --resume {where}")
    elif run.has_changes_to_accept:
        say(f"If the change is meant: runner baseline accept {where}")
    for line in bisect_lines(run):
        say(line)
