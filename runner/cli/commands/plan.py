"""List the cases that a run would measure."""

import json
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter

from runner.cli import listing, options, output
from runner.exports.text import printable
from runner.model import Case
from runner.spec.registry import tool_of
from runner.workflow.placement import plan, plan_commands
from runner.workflow.selection import Selection


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--format", type=str.lower, choices=["table", "json", "commands"], default="table")


def _table(cases: list[Case]) -> str:
    counts = Counter((case.config, case.suite, case.workload) for case in cases)
    rows = [
        dict(zip(("config", "suite", "runs", "cases"), (*suite, count), strict=True))
        for suite, count in counts.items()
    ]
    ids = "".join(f"{printable(case.id)}\n" for case in cases)
    return f"{ids}{listing.table('', rows)}{len(cases)} cases"


def _rerun(selection: Selection) -> list[str]:
    """Returns the start of a command that runs one of the selection's cases."""
    flags = [("--override", file) for file in selection.overrides] + [
        ("--set", each) for each in selection.sets
    ]
    keys = ("family", "backend", "device", "timing", "library")
    flags += [(f"--{key}", getattr(selection, key)) for key in keys]
    given = (word for flag in flags if flag[1] not in (None, "auto") for word in flag)
    return ["runner", "run", *selection.configs, *given, "--filter"]


def _commands(selection: Selection) -> str:
    lines, piloted, rerun = [], False, _rerun(selection)
    for planned in plan_commands(selection):
        case = planned.case
        if planned.skip:
            print(printable(f"{case.id} is skipped: {planned.skip}"), file=sys.stderr)
        else:
            lines.append(planned.line or shlex.join([*rerun, case.id]))
            piloted |= bool(planned.line and tool_of(case).pilot(case))
    if piloted:
        print("A short pilot run will replace these iteration counts", file=sys.stderr)
    return "".join(f"{line}\n" for line in lines)


def execute(arguments: Namespace) -> int:
    selection = options.selection_from(arguments)
    if arguments.format == "commands":
        output.write(_commands(selection))
        return 0
    cases = plan(selection)
    if arguments.format == "json":
        text = json.dumps({"cases": [{"id": c.id, "suite": c.suite, "params": c.params} for c in cases]})
    else:
        text = _table(cases)
    output.write(text + "\n")
    return 0
