"""Writes the `runner bisect` command that would find the commit behind a run's regression."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from runner.exports.table import grouped
from runner.model import Result, Run

_COMMANDS, _CASES = 3, 5
# A night's build may begin by updating the checkout, which would move a worktree off its commit.
_UPDATE = re.compile(r"^(?:\s*git\s+(?:pull|fetch|checkout|switch|reset|merge)\b[^&;|]*(?:&&|;)\s*)+")


def _commits(result: Result) -> Iterator[tuple[str, str]]:
    """Yields the good and the bad commit of each regressed metric, where the runs' labels name two."""
    for metric in result.metrics:
        verdict = metric.verdict
        if verdict and verdict.category == "regressed" and (onset := verdict.onset) and onset.last_good:
            good, bad = (run.labels.get("commit") for run in (onset.last_good, onset.first_bad))
            if good and bad and good != bad:
                yield good, bad


def _build(run: Run, root: Path) -> str:
    if not (command := run.request.get("build")):
        return "COMMAND"
    folder = _within(run.request.get("build_directory"), root)
    return (f"cd {shlex.quote(folder)} && " if folder and folder != "." else "") + _UPDATE.sub("", command)


def _within(path: str | None, root: Path) -> str | None:
    """Returns a path in the repository as a relative one, which then starts at each commit's worktree."""
    return str(Path(path).relative_to(root)) if path and Path(path).is_relative_to(root) else path


def _command(run: Run, good: str, bad: str, results: list[Result]) -> str:
    request, cases = run.request, list(dict.fromkeys(result.id for result in results))
    root = Path(request.get("repository") or Path.cwd())
    suites = dict.fromkeys(f"{result.config}/{result.suite}" for result in results)
    flags = [
        *(("good", good), ("bad", bad), ("build", _build(run, root))),
        *(
            ("bin-dir", _within(request.get("bin_dir"), root)),
            ("library", _within(request.get("library"), root)),
        ),
        *(("family", request.get("family")), ("timing", request.get("timing"))),
        ("backend", request.get("backend") if request.get("backend") != "auto" else None),
        ("device", results[0].device if request.get("device") else None),
        *(("override", file) for file in request.get("overrides", ())),
        *(("set", assignment) for assignment in request.get("sets", ())),
        *(("filter", name) for name in (cases if len(cases) <= _CASES else suites)),
    ]
    words = ["runner", "bisect", *request.get("configs", ())]
    for flag, value in flags:
        if value:
            words += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
    return (f"cd {shlex.quote(str(root))} && " if "repository" in request else "") + shlex.join(words)


def bisect_commands(run: Run) -> list[str]:
    """Returns a command for each pair of commits between which some of the run's regressions began."""
    found = grouped((commits, result) for result in run.results for commits in _commits(result))
    return [_command(run, *commits, results) for commits, results in list(found.items())[:_COMMANDS]]


def bisect_lines(run: Run) -> list[str]:
    return [f"To find the commit: {command}" for command in bisect_commands(run)]
