"""Describes the command that a scheduler starts, and calls the scheduler's programs."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from runner.errors import UsageError
from runner.execute.environment import child_environment
from runner.resources import TEMPLATES

_PROGRAM_SECONDS = 60


@dataclass(frozen=True)
class ScheduledCommand:
    name: str
    hour: int
    minute: int
    directory: str
    command: Sequence[str]
    environment: Mapping[str, str]  # holds no secret
    results: str
    deadline_seconds: float

    def __post_init__(self) -> None:
        for word in (self.directory, *self.command, *self.environment.values()):
            if not word.isprintable():
                raise UsageError(f"{word!r:.80} holds a control character, which a schedule cannot carry")

    def render(self, template: str, quote: Callable[[str], str]) -> str:
        jinja = Environment(
            loader=FileSystemLoader(TEMPLATES / "nightly"),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        jinja.filters["quote"] = quote
        return jinja.get_template(template).render(vars(self))


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute()


def call(*command: str, given: bytes = b"", harmless: str | None = None) -> bytes:
    """Returns the program's output. A failure is an error, unless its message holds `harmless`."""
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            env=child_environment() | {"LC_ALL": "C"},
            timeout=_PROGRAM_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", "no answer")
        raise UsageError(
            f"cannot run {command[0]}: {cause}; --print shows what to install by hand"
        ) from error
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode and not (harmless and harmless in message):
        raise UsageError(f"`{' '.join(command)}` failed: {message or f'status {done.returncode}'}")
    return done.stdout
