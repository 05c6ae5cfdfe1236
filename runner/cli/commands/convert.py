"""Write one of TheRock's configs in runner's own format, with the same case ids."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.cli import output
from runner.errors import UsageError
from runner.exports.files import check_writable, write_file
from runner.therock.configs.convert import converted


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", type=Path, help="the config to convert, such as rocblas.json"
    )
    parser.add_argument(
        "--output", metavar="FILE", type=Path, help="a new .yaml or .json file (default: standard output)"
    )


def execute(arguments: Namespace) -> int:
    target: Path | None = arguments.output
    if target and target.exists():
        raise UsageError(f"{target}: already exists; remove it, or name another file")
    if target:
        check_writable(target)
    text = converted(arguments.config, as_json=bool(target and target.suffix.lower() == ".json"))
    if target:
        write_file(target, text)
    else:
        output.write(text)
    return 0
