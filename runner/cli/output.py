"""Standard output, and the `--format` flag of the commands that print results."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from runner.cli.messages import say
from runner.errors import UsageError, suggest
from runner.exports import formats
from runner.exports.files import append_file, check_writable, write_file
from runner.model import Run

# GitHub drops the whole summary of a step that writes more.
_SUMMARY_BYTES = 2**20


def write(text: str) -> None:
    """Prints text. A reader that has gone, such as `head`, changes no exit status."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _format(names: Sequence[str], request: str) -> str:
    name, equals, file = request.partition("=")
    if name.lower() not in names:
        raise ArgumentTypeError(f"unknown format {name!r}; {suggest(name, names)}")
    if equals and not file:
        raise ArgumentTypeError(f"{request!r} names no file")
    return name.lower() + equals + file


def add_format(parser: ArgumentParser, names: Sequence[str] = (), default: str = "table") -> None:
    """Adds `--format`, with the formats of a run unless others are named."""
    names = names or formats.names()
    action = parser.add_argument(
        "--format",
        type=partial(_format, names),
        action="append",
        metavar="FORMAT[=FILE]",
        help=f"{', '.join(names)}; repeat it to write several files (default: {default})",
    )
    vars(action)["completer"] = lambda **_: names


def _inputs(arguments: Namespace) -> Iterator[str | Path]:
    """Yields the files that the rest of the command line names."""
    for value in vars(arguments).values():
        for word in value if isinstance(value, list) else [value]:
            if isinstance(word, str | Path) and os.path.isfile(word):  # noqa: PTH113
                yield word


class Outputs:
    """The requested output formats and files. Create it before measuring, so that a bad one fails early."""

    def __init__(self, arguments: Namespace, default: str = "table") -> None:
        requests = [request.partition("=")[::2] for request in dict.fromkeys(arguments.format or ())]
        printed = [name for name, file in requests if not file]
        if len(printed) > 1:
            raise UsageError(
                f"{' and '.join(printed)} cannot share standard output; write --format {printed[-1]}=FILE"
            )
        self._printed = printed[0] if printed else default
        summary = os.environ.get("GITHUB_STEP_SUMMARY") if "markdown" in dict(requests) else None
        self._summary = Path(summary) if summary else None
        files = [(name, file) for name, file in requests if file and (name, file) != ("markdown", summary)]
        self._files = [(name, Path(os.path.expanduser(file))) for name, file in files]  # noqa: PTH111
        self._check(arguments)

    def _check(self, arguments: Namespace) -> None:
        taken = {os.path.realpath(file): "this command reads it" for file in _inputs(arguments)}
        for name, path in [*self._files, *([("markdown", self._summary)] if self._summary else [])]:
            if reason := taken.get(os.path.realpath(path)):
                raise UsageError(f"cannot write {name} to {path}: {reason}")
            taken[os.path.realpath(path)] = f"{name} goes there"
            if path.parent == getattr(arguments, "results", None):  # a first run has yet to make it
                path.parent.mkdir(parents=True, exist_ok=True)
            check_writable(path)

    def publish(self, run: Run) -> None:
        self.emit(lambda name: formats.render(name, run), partial(_markdown_within, run))

    def emit(self, render: Callable[[str], str], markdown_within: Callable[[int], str] | None = None) -> None:
        """Writes each requested format, using `render`. If one output fails, the others are still written."""

        def save(name: str, path: Path) -> None:
            write_file(path, render(name))

        steps: list[Callable[[], None]] = [partial(save, name, path) for name, path in self._files]
        if self._summary and markdown_within:
            steps.append(partial(_summarise, markdown_within, self._summary))
        steps.append(lambda: write(render(self._printed)))
        failure = None
        for step in steps:
            try:
                step()
            except OSError as error:
                failure = failure or error
        if failure:
            raise failure


def _markdown_within(run: Run, limit_bytes: int) -> str:
    from runner.exports.formats import markdown

    return markdown.render(run, limit_bytes)


def _summarise(markdown_within: Callable[[int], str], path: Path) -> None:
    used = path.stat().st_size if path.exists() else 0
    gap = "\n\n" if used else ""
    if text := markdown_within(_SUMMARY_BYTES - used - len(gap)):
        append_file(path, gap + text)
    else:
        say("GITHUB_STEP_SUMMARY is full, so these results are not in it")
