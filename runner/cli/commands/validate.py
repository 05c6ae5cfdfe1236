"""Check configs under every GPU family that they name."""

from argparse import ArgumentParser, Namespace

from runner.cli import options, output
from runner.workflow.selection import validate


def configure(parser: ArgumentParser) -> None:
    options.add_configs(parser)


def execute(arguments: Namespace) -> int:
    counts = validate(options.selection_from(arguments))
    by_family = ", ".join(f"{family}: {count}" for family, count in counts.items() if family)
    output.write(f"Valid: {counts['']} cases" + (f" ({by_family})\n" if by_family else "\n"))
    return 0
