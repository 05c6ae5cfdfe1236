"""Prints messages to stderr."""

import sys
from contextlib import suppress

from runner.exports.text import printable


def say(message: str) -> None:
    with suppress(OSError):  # a lost log must not cost the run
        print(printable(message) + "\n", end="", file=sys.stderr)  # one write, as threads say things too
