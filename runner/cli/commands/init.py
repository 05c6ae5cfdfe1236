"""Write a starter config."""

import json
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.cli import output
from runner.errors import UsageError
from runner.exports.text import printable
from runner.resources import TEMPLATES

_NAME = "benchmarks.yaml"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", type=Path, default=_NAME, help=f"default: {_NAME}")


def execute(arguments: Namespace) -> int:
    path: Path = arguments.file / _NAME if arguments.file.is_dir() else arguments.file
    text = (TEMPLATES / "starter.yaml").read_text(encoding="utf-8")
    if path.suffix.lower() == ".json":
        import yaml

        text = json.dumps(yaml.safe_load(text), indent=2) + "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        raise UsageError(
            f"{error.filename} exists already, and is left as it is; name another file"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    name = printable(shlex.quote(str(path)))
    output.write(f"Wrote {name}. Next:\n  runner plan {name}\n  runner run {name}\n  runner report\n")
    return 0
