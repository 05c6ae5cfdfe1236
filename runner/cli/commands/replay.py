"""Make a config from a log of an application's BLAS calls."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.cli import output
from runner.errors import UsageError
from runner.exports.files import check_writable, write_file
from runner.exports.text import printable
from runner.workloads.blas import replay


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        metavar="LOG",
        nargs="+",
        type=Path,
        help="a log of rocBLAS, hipBLASLt, cuBLAS or cuBLASLt, or a YAML problem file",
    )
    parser.add_argument("--output", metavar="FILE", type=Path, help="a new file (default: standard output)")
    parser.add_argument(
        "--top", metavar="N", type=int, help="keep the N cases with the largest estimated total time"
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="also keep a rocBLAS bench log's other routines, for rocblas-bench to run",
    )


def execute(arguments: Namespace) -> int:
    target: Path | None = arguments.output
    if arguments.top is not None and arguments.top < 1:
        raise UsageError(f"--top {arguments.top}: expected at least 1")
    if target and target.exists():
        raise UsageError(f"{target}: already exists; remove it, or name another file")
    if target and target.suffix.lower() == ".json":
        raise UsageError(f"{target}: the config is YAML; name it {target.stem}.yaml")
    if target:
        check_writable(target)
    found = replay.read(arguments.logs, arguments.all)
    if arguments.top:
        found.keep_heaviest(arguments.top)
    if target:
        write_file(target, found.config())
    else:
        output.write(found.config())
    print(*map(printable, found.summary()), sep="\n", file=sys.stderr)
    return 0
