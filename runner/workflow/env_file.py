"""Files of environment variables, which keep keys out of crontabs and units."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from runner.config.document import read_text
from runner.errors import UsageError
from runner.store.durable import write_whole

_MAX_BYTES = 2**20


def read(path: Path) -> dict[str, str]:
    """Returns a file's variables. Its errors never quote it, as it may hold secrets."""
    variables = {}
    for key, value, (source, line), broken in parse_stream(io.StringIO(read_text(path, _MAX_BYTES))):
        if broken or (key and (value is None or not key.isidentifier() or "\0" in value)):
            line += source[: len(source) - len(source.lstrip())].count("\n")
            raise UsageError(f"{path}:{line}: expected NAME=VALUE")
        if key and value is not None:
            variables[key] = value
    return variables


def load(files: Iterable[str]) -> list[str]:
    """Sets the files' variables, over any that are set, and gives their names."""
    given = {name: value for file in files for name, value in read(Path(file)).items()}
    os.environ.update(given)
    return list(given)


def write(path: Path, variables: Mapping[str, str]) -> None:
    """Writes variables to a file that only its owner can ever read."""
    for name, value in variables.items():
        if re.search("[\ud800-\udfff]", value):
            raise UsageError(f"{name}: holds bytes that are not UTF-8 text, and cannot be saved")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    escaped = {name: re.sub(r"(['\\])", r"\\\1", value) for name, value in sorted(variables.items())}
    write_whole(path, "".join(f"{name}='{value}'\n" for name, value in escaped.items()), mode=0o600)
