"""Adds and removes a nightly's line in the user's crontab."""

import os
import re
import shlex
import shutil

from runner.errors import UsageError
from runner.workflow.install.entry import ScheduledCommand, call

# Vixie cron and Debian's cut a command here.
_MAX_COMMAND_BYTES = 998


def _quote(word: str) -> str:
    r"""Quotes a word for any cron. A bare % ends a command, and crons differ on what \% and \\ become."""
    pieces = [piece for piece in re.split(r"(%|\\)", word) if piece]
    return "".join(r"\%" if piece == "%" else shlex.quote(piece) for piece in pieces) or "''"


def text(entry: ScheduledCommand) -> str:
    line = entry.render("crontab.j2", _quote)
    if (length := len(os.fsencode(line.split(maxsplit=5)[5]))) > _MAX_COMMAND_BYTES:
        raise UsageError(
            f"the command has {length} characters, and cron takes {_MAX_COMMAND_BYTES}; "
            "move flags into the config, or use --systemd"
        )
    return line


def _rewrite(name: str, line: str) -> bool:
    """Replaces our line with `line`, and returns whether there was one. Every other byte stays."""
    before = call("crontab", "-l", harmless="no crontab for")
    lines = [each + b"\n" for each in before.removesuffix(b"\n").split(b"\n")] if before else []
    ours = [each.rstrip().endswith(f" # runner-nightly:{name}".encode()) for each in lines]
    kept = [each for each, own in zip(lines, ours, strict=True) if not own]
    kept.insert(ours.index(True) if any(ours) else len(kept), os.fsencode(line))
    if (line or any(ours)) and (after := b"".join(kept)) != before:
        call("crontab", "-", given=after)
    return any(ours)


def install(entry: ScheduledCommand) -> str:
    return f"{'Updated' if _rewrite(entry.name, text(entry)) else 'Added'} the crontab entry {entry.name}"


def remove(name: str) -> bool:
    return bool(shutil.which("crontab")) and _rewrite(name, "")
