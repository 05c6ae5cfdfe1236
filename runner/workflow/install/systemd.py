"""Adds and removes a nightly's systemd user service and timer."""

import getpass
import re
from pathlib import Path

from runner.exports.files import write_file
from runner.workflow.install.entry import ScheduledCommand, call, config_home

_KINDS = ("service", "timer")


def _quote(word: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", word).replace("%", "%%") + '"'


def _unit(name: str, kind: str) -> Path:
    return config_home() / "systemd/user" / f"runner-nightly-{name}.{kind}"


def text(entry: ScheduledCommand) -> str:
    return "\n".join(
        f"# {_unit(entry.name, kind).name}\n{entry.render(f'{kind}.j2', _quote)}" for kind in _KINDS
    )


def install(entry: ScheduledCommand) -> str:
    # Otherwise the user's timers stop when the user logs out.
    call("loginctl", "enable-linger", getpass.getuser())
    timer = _unit(entry.name, "timer")
    timer.parent.mkdir(parents=True, exist_ok=True)
    for kind in _KINDS:
        write_file(_unit(entry.name, kind), entry.render(f"{kind}.j2", _quote))
    call("systemctl", "--user", "daemon-reload")
    call("systemctl", "--user", "enable", "--now", timer.name)
    return f"Enabled {timer}"


def remove(name: str) -> bool:
    if not (timer := _unit(name, "timer")).exists():
        return False
    call("systemctl", "--user", "disable", "--now", timer.name)
    for kind in _KINDS:
        _unit(name, kind).unlink(missing_ok=True)
    call("systemctl", "--user", "daemon-reload")
    return True
