"""Run, check and upload within a deadline; `nightly install` schedules that with cron or systemd."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli import options, output, run_flags
from runner.errors import UsageError

if TYPE_CHECKING:
    from runner.workflow.run import RunOptions
    from runner.workflow.selection import Selection
    from runner.workflow.uploads import Uploads

_INSTALL_FLAGS = ("at", "name", "print", "scheduler")


def clock(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3])[:.]([0-5]\d)", text.strip())):
        raise ArgumentTypeError(f"expected a time of day from 00:00 to 23:59, found {text}")
    return int(match[1]), int(match[2])


def name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ArgumentTypeError("expected up to 64 letters, digits, hyphens and underscores")
    return text


def configure(parser: ArgumentParser) -> None:
    parser.usage = "runner nightly [install | uninstall] CONFIG... [options]"
    add = parser.add_argument
    add("first", metavar="CONFIG", help="a config, or the word install or uninstall")
    options.add_selection(parser)
    # Flags may stand between the verb and the configs, which a positional that can be empty would not allow.
    next(action for action in parser._actions if action.dest == "configs").required = False
    options.add_results(parser)
    run_flags.add_history_options(parser)
    add(
        "--deadline",
        metavar="TIME",
        type=options.duration,
        default="4h",
        help="the time limit for the whole night (default: 4h)",
    )
    add(
        "--build",
        metavar="COMMAND",
        help="a shell command to run first; the run is labelled with the commit that it built",
    )
    add(
        "--upload",
        action=BooleanOptionalAction,
        help="send the run to the servers that the environment names (the default)",
    )
    add("--backends", metavar="A,B", help="fail unless the run uses exactly these back ends")
    add("--check", action="store_true", default=True, help="has no effect, as a night is always checked")
    output.add_format(parser, default="summary")
    add = parser.add_argument_group("install").add_argument
    add("--at", metavar="HH:MM", type=clock, help="when to start, in local time (default: 02:00)")
    add(
        "--cron",
        dest="scheduler",
        action="store_const",
        const="cron",
        help="install a crontab entry (the default)",
    )
    add(
        "--systemd",
        dest="scheduler",
        action="store_const",
        const="systemd",
        help="install a systemd user timer",
    )
    add("--print", action="store_true", help="print the entry, and change nothing")
    add("--name", type=name, help="the entry's name (default: made from the configs and the results folder)")


def execute(arguments: Namespace) -> int:
    if arguments.first == "uninstall":
        return _uninstall(arguments)
    if arguments.first == "install":
        return _install(arguments)
    arguments.configs = [arguments.first, *(arguments.configs or ())]
    if any(getattr(arguments, flag) for flag in _INSTALL_FLAGS):
        raise UsageError("--at, --cron, --systemd, --print and --name belong to `runner nightly install`")
    return _run_night(arguments)


def _prepare(arguments: Namespace, say: Callable[[str], None]) -> tuple["Uploads", "RunOptions", list[str]]:
    """Loads the env files and checks the upload settings. Also returns the names that the files set."""
    from runner.workflow import env_file
    from runner.workflow.nightly import PATIENCE_SECONDS
    from runner.workflow.uploads import Uploads

    in_files = env_file.load(arguments.env_files or ())
    uploads = Uploads(arguments.results, say, PATIENCE_SECONDS)
    if arguments.upload:
        uploads.require()
    return uploads, run_flags.run_options_from(arguments, uploads, in_files), in_files


def _run_night(arguments: Namespace) -> int:
    from runner.cli.progress import Progress
    from runner.workflow.nightly import Night
    from runner.workflow.run import RunOptions

    selection = options.selection_from(arguments)
    as_given = RunOptions(
        arguments.machine,
        run_flags.labels_from(arguments),
        trial=arguments.trial,
        request={"env_files": arguments.env_files or ()},
    )
    with Progress(quiet=True) as progress:
        night = Night(arguments.results, progress, arguments.deadline, arguments.upload is not False)
        with night.reporting_errors(selection, as_given, begun=lambda: progress.run):
            uploads, run_options, _ = _prepare(arguments, progress.say)
            backends = re.findall(r"[^,\s]+", (arguments.backends or "").lower())
            outputs = output.Outputs(arguments, default="summary")
            finished = night.measure(
                selection, replace(run_options, backends=backends), uploads, arguments.build
            )
            progress.close()
            outputs.publish(finished)
            run_flags.advise(finished, arguments.results)
        night.finish(finished, uploads)
    return finished.exit_status


def _flags(
    arguments: Namespace, selection: "Selection", run_options: "RunOptions", backends: list[str]
) -> list[str]:
    """Returns the flags of the scheduled night."""
    repeated = {
        "override": selection.overrides,
        "set": selection.sets,
        "filter": selection.filters,
        "label": [f"{key}={value}" for key, value in run_options.labels.items()],
        "format": arguments.format or (),
        "env-file": arguments.env_files or (),
    }
    single = {
        "family": selection.family,
        "device": selection.device,
        "backend": selection.backend != "auto" and selection.backend,
        "backends": len(backends) > 1 and ",".join(backends),
        "bin-dir": selection.bin_dir,
        "library": selection.library,
        "timing": selection.timing,
        "build": arguments.build,
        "machine": run_options.machine,
        "baseline": arguments.baseline,
        "results": arguments.results,
        "deadline": f"{arguments.deadline:.10g}s",
    }
    pairs = [*single.items(), *((flag, value) for flag, values in repeated.items() for value in values)]
    words = [
        word
        for flag, value in pairs
        if value
        for word in ([f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)])
    ]
    switches = {"upload": arguments.upload, "trial": arguments.trial}
    return words + [f"--{flag}" if on else f"--no-{flag}" for flag, on in switches.items() if on is not None]


def _install(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.workflow import install
    from runner.workflow.install import cron, systemd, variables
    from runner.workflow.install.entry import ScheduledCommand

    if not arguments.configs:
        raise UsageError("name the config to run each night")
    _, run_options, in_files = _prepare(arguments, say)
    scheduler = systemd if arguments.scheduler == "systemd" else cron
    called = arguments.name or install.default_name(arguments.configs, arguments.results)
    pinned = install.pin(options.selection_from(arguments))
    # The variables come first, so that the user's own files win.
    saved = [] if arguments.print else ["--env-file", str(variables.file_of(called))]
    flags = [*saved, *_flags(arguments, pinned.selection, run_options, pinned.backends)]
    hour, minute = arguments.at or (2, 0)
    entry = ScheduledCommand(
        called,
        hour,
        minute,
        directory=str(Path.cwd()),
        command=[*install.launcher(), "nightly", *pinned.selection.configs, *flags],
        environment=variables.in_entry(bool(saved), pinned.secrets),
        results=str(arguments.results),
        deadline_seconds=arguments.deadline,
    )
    text = scheduler.text(entry)
    say(f"Pinned to device {pinned.selection.device} and back end {', '.join(pinned.backends)}")
    if arguments.print:
        output.write(text)
        if private := sorted(variables.private(pinned.secrets).keys() - set(in_files)):
            say(f"The entry does not hold {', '.join(private)}. Put those in a private --env-file")
    else:
        if dropped := variables.save(called, pinned.secrets, in_files):
            say(f"No longer saved, because they are not set now: {', '.join(dropped)}")
        say(f"Addresses, keys and paths are in {variables.file_of(called)}")
        say(f"{scheduler.install(entry)}, for {hour:02}:{minute:02} each day")
        if (cron if scheduler is systemd else systemd).remove(called):
            say("Removed the entry of that name from the other scheduler")
    return 0


def _uninstall(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.workflow import install

    if not arguments.name and not arguments.configs:
        raise UsageError("name the entry's configs, or give its --name")
    called = arguments.name or install.default_name(arguments.configs, arguments.results)
    say(f"Removed {called}" if install.remove(called) else f"No nightly called {called} is installed")
    return 0
