"""Runs a suite's `setup` before a start of its program, and its `teardown` after."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from runner.errors import CaseFailed
from runner.execute.launch import Finder, Invocation
from runner.execute.processes import Aborted, Ending, Processes, last_line_of
from runner.model import Case
from runner.programs.patterns import pattern_of
from runner.programs.setup import SetupSettings
from runner.programs.templates import render_words
from runner.spec.registry import tool_of

_TEARDOWN_SECONDS = 60
_TEARDOWN_SECONDS_IF_INTERRUPTED = 5
_POLL_SECONDS = 0.02


def setup_commands(case: Case, program: Invocation, finder: Finder) -> dict[str, Invocation]:
    """Returns the case's `setup` and `teardown`, if it has them. Raises UsageError for a missing program."""
    settings = case.settings
    if not isinstance(settings, SetupSettings):
        return {}
    keys = {"setup": settings.setup, "teardown": settings.teardown}
    commands = {key: render_words(words, tool_of(case).values(case)) for key, words in keys.items() if words}
    return {
        key: replace(program, argv=[finder.program(words[:1], case), *words[1:]], stdin=None)
        for key, words in commands.items()
        if words
    }


class Setup:
    """Surrounds the programs of one device. It has its own guardian, so that a server outlives them."""

    def __init__(self, finder: Finder, secrets: Sequence[str]) -> None:
        self._finder, self._secrets = finder, secrets
        self._processes = Processes(secrets)
        self.abort = self._processes.abort

    @contextmanager
    def around(
        self, case: Case, program: Invocation, deadline: float, new_log: Callable[[str], Path]
    ) -> Iterator[list[str]]:
        """Raises CaseFailed if setup fails. The list that it gives gains the reason if teardown fails."""
        commands, problems = setup_commands(case, program, self._finder), list[str]()
        allowed = _TEARDOWN_SECONDS
        try:
            if "setup" in commands:
                ready = case.settings_as(SetupSettings).setup_ready
                self._set_up(commands["setup"], ready, new_log("setup"), deadline)
            yield problems
        except Aborted:
            allowed = _TEARDOWN_SECONDS_IF_INTERRUPTED
            raise
        finally:
            with closing(self._processes):
                if "teardown" in commands:
                    problems += self._tear_down(commands["teardown"], new_log("teardown"), allowed)

    def _set_up(self, command: Invocation, ready: str | None, log: Path, deadline: float) -> None:
        processes = self._processes
        processes.start(command, log, deadline, keep_descendants=True)
        if not ready:
            ending = processes.wait()
            if ending and ending.problem:
                hint = "; a server that stays in the foreground needs setup_ready" if ending.timed_out else ""
                raise CaseFailed(_reason("setup", ending, log) + hint)
            return
        with log.open(encoding="utf-8", errors="replace") as file:
            while not pattern_of(ready).matches(file.read()):  # the log grows by whole lines
                ending = processes.wait(_POLL_SECONDS)
                if time.monotonic() >= deadline:
                    raise CaseFailed(
                        f"setup printed no line that matches '{ready}' in time (see {_name(log)})"
                    )
                if ending and ending.problem:
                    raise CaseFailed(_reason("setup", ending, log))
                if ending:  # something that it started may still print the line
                    processes.pause(_POLL_SECONDS)

    def _tear_down(self, command: Invocation, log: Path, seconds: float) -> list[str]:
        with closing(Processes(self._secrets)) as processes:
            processes.start(command, log, time.monotonic() + seconds)
            ending = processes.wait()
        return [_reason("teardown", ending, log)] if ending and ending.problem else []


def _name(log: Path) -> str:
    return f"{log.parent.name}/{log.name}"


def _reason(key: str, ending: Ending, log: Path) -> str:
    said = last_line_of(log)
    return f"{key} {ending.problem}{f': {said:.300}' if said else ''} (see {_name(log)})"
