"""List the cases that a run would measure."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter

from prettytable import PrettyTable, TableStyle

from runner.cli import options, output
from runner.model import Case
from runner.publish.text import printable
from runner.workflow.placement import plan


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--format", type=str.lower, choices=["table", "json"], default="table")


def _table(cases: list[Case]) -> str:
    table = PrettyTable(["config", "suite", "runs", "cases"], align="l")
    table.set_style(TableStyle.SINGLE_BORDER)
    counts = Counter((case.config, case.suite, case.workload) for case in cases)
    table.add_rows([[*map(printable, suite), count] for suite, count in counts.items()])
    return "\n".join([*(printable(case.id) for case in cases), str(table), f"{len(cases)} cases"])


def execute(arguments: Namespace) -> int:
    cases = plan(options.selection_from(arguments))
    if arguments.format == "json":
        text = json.dumps({"cases": [{"id": c.id, "suite": c.suite, "params": c.params} for c in cases]})
    else:
        text = _table(cases)
    output.write(text + "\n")
    return 0
