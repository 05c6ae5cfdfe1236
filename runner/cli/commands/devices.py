"""List this machine's devices, and the back ends that can drive each."""

import json
import sys
from argparse import ArgumentParser, Namespace

from runner.cli import listing, output
from runner.workflow.inventory import inventory
from runner.workflow.machine import Machine


def configure(parser: ArgumentParser) -> None:
    listing.add_format(parser)


def execute(arguments: Namespace) -> int:
    machine = Machine()
    devices = inventory(machine)
    if not machine.survey.gpus:
        print(machine.survey.trouble or "No GPU was found.", file=sys.stderr)
    if arguments.format == "json":
        output.write(json.dumps({"devices": devices}) + "\n")
        return 0
    rows = [
        {key: device[key] for key in ("index", "name", "id")}
        | {"families": list(device["families"])}
        | {"GB": round(device["memory_bytes"] / 1e9) if device["memory_bytes"] else None}
        | {"driver": device["driver"], "back ends": list(device["backends"])}
        for device in devices
    ]
    reasons = dict.fromkeys(reason for device in devices for reason in device["unavailable"].values())
    output.write(listing.table("", rows) + "".join(f"{reason}\n" for reason in reasons))
    return 0
