"""Standard output, and the `--format` flag of the commands that print results."""

import os
import sys
from argparse import ArgumentParser, Namespace

from runner.model import Run
from runner.publish import formats


def write(text: str) -> None:
    """A reader that has gone, such as `head`, changes no exit status."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", type=str.lower, choices=formats.names(), default="table")


class Outputs:
    """Where results go. Make it before measuring, so that a bad request costs nothing."""

    def __init__(self, arguments: Namespace) -> None:
        self._format = arguments.format

    def publish(self, run: Run) -> None:
        write(formats.render(self._format, run))
