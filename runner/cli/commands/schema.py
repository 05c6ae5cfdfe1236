"""Print a JSON Schema, for an editor or a validator."""

import json
from argparse import ArgumentParser, Namespace

from runner.cli import output
from runner.config.schema import config_schema, override_schema
from runner.resources import SCHEMAS

_BUILT = {"config": config_schema, "override": override_schema}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=[*_BUILT, "results"])


def execute(arguments: Namespace) -> int:
    if build := _BUILT.get(arguments.kind):
        output.write(json.dumps(build(), indent=1) + "\n")
    else:
        output.write((SCHEMAS / "results.schema.json").read_text())
    return 0
