"""Print a JSON Schema for an editor or a validator, or the table of suite settings."""

import json
from argparse import ArgumentParser, Namespace

from runner.cli import output
from runner.config.schema import config_schema, override_schema
from runner.config.settings_table import settings_table
from runner.resources import SCHEMAS

_BUILT = {"config": config_schema, "override": override_schema}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=[*_BUILT, "results", "settings"])


def execute(arguments: Namespace) -> int:
    if build := _BUILT.get(arguments.kind):
        output.write(json.dumps(build(), indent=1) + "\n")
    elif arguments.kind == "settings":
        output.write(settings_table())
    else:
        output.write((SCHEMAS / "results.schema.json").read_text())
    return 0
