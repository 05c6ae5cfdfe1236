"""Read the figures in a program's saved log."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.cli import output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tool", metavar="TOOL", help="a known tool's name, or a file that defines a tool")
    parser.add_argument("file", metavar="FILE", type=Path, help="the log; - for standard input")
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    from runner.workflow.parse import parse_log

    outputs = output.Outputs(arguments)
    run = parse_log(arguments.tool, arguments.file)
    outputs.publish(run)
    return run.exit_status
