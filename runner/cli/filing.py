"""Flags that say under what a run is filed in the history."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace


def label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ArgumentTypeError(f"expected KEY=VALUE, found {text!r:.60}")
    return key.strip(), value.strip()


def add_filing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--machine", metavar="NAME", help="the history's name for this host (default: RUNNER_MACHINE)")
    add("--label", dest="labels", metavar="KEY=VALUE", type=label, action="append", help="as in commit=4f2a")


def machine_from(arguments: Namespace) -> str | None:
    return (arguments.machine or os.environ.get("RUNNER_MACHINE", "")).strip() or None


def labels_from(arguments: Namespace) -> dict[str, str]:
    return dict(arguments.labels or ())
