"""List this machine's devices, and the back ends that can drive each."""

import json
import sys
from argparse import ArgumentParser, Namespace

from prettytable import PrettyTable, TableStyle

from runner.cli import listing, output
from runner.workflow.machine import Machine, inventory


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
    table = PrettyTable(["index", "name", "id", "families", "GB", "driver", "back ends"], align="l")
    table.set_style(TableStyle.SINGLE_BORDER)
    for device in devices:
        memory = f"{device['memory_bytes'] / 1e9:.0f}" if device["memory_bytes"] else ""
        names = [device["index"], device["name"], device["id"], ", ".join(device["families"])]
        table.add_row([*names, memory, device["driver"] or "", ", ".join(device["backends"])])
    reasons = dict.fromkeys(reason for device in devices for reason in device["unavailable"].values())
    output.write("\n".join([str(table), *reasons, ""]))
    return 0
