"""The `runner` command. Each module in `commands` has `configure(parser)` and `execute(arguments) -> int`."""

import argparse
import atexit
import gc
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from runner import __version__
from runner.cli import commands
from runner.cli.actions import add_debug
from runner.errors import UsageError, cut_short
from runner.workflow.deadline import Terminated

_SHOWN_PROBLEMS = 200


def _terminate(number: int, _frame: FrameType | None) -> None:
    raise Terminated(number)


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """Returns the command line's parser. With `only`, it imports no other command's module."""
    parser = argparse.ArgumentParser(prog="runner", description="A declarative GPU benchmark runner.")
    parser.add_argument("--version", action="version", version=f"runner {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in [] if only == "--version" else [only] if only in names else names:
        module = import_module(f"{commands.__name__}.{name}")
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        add_debug(command)
        command.set_defaults(execute=module.execute)
    return parser


def _complain(*messages: str) -> None:
    from runner.cli.messages import say

    for line in cut_short([f"error: {message}" for message in messages], _SHOWN_PROBLEMS):
        say(line)


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.set_inheritable(descriptor, True)


def main(argv: Sequence[str] | None = None) -> int:
    # Results hold no reference cycles. By default, searching them for some takes a third of the time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # spares a last search through every object
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # closed, so the journal would get its number and its output
            _silence(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "r+"))
        if descriptor and (reconfigure := getattr(getattr(sys, name), "reconfigure", None)):
            reconfigure(errors="backslashreplace")
    status = _execute(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it ends, and make the status 120
            _silence(stream.fileno())
    return status


def _execute(argv: Sequence[str]) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _terminate)
    try:
        if "_ARGCOMPLETE" in os.environ:  # a shell asks what Tab should offer
            from runner.cli.completion import complete

            complete(build_parser)
        arguments = build_parser(argv[0] if argv else None).parse_args(argv)
        status: int = arguments.execute(arguments)
        return status
    except KeyboardInterrupt as interrupt:
        return 128 + int(interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT)
    except Exception as error:
        if "--debug" in argv:
            raise
        if isinstance(error, UsageError):
            _complain(*error.problems)
            return 2
        if isinstance(error, OSError):
            _complain(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
        else:
            _complain(f"{type(error).__name__}: {error} (a bug in runner; --debug shows where)")
        return 1
