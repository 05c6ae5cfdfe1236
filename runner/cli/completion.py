"""Answers a shell that asks what the word under the cursor could be."""

import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter


def _configs(prefix: str, **more: Any) -> list[str]:
    from runner.config.load import shipped_configs

    return [*shipped_configs(), *FilesCompleter(("yaml", "yml", "json"))(prefix, **more)]


def _stored(prefix: str, parsed_args: Namespace, action: Action, **more: Any) -> list[str]:
    from runner.fleet.folder import fleet_folders
    from runner.store.folders import run_folders

    if "/" in prefix:
        return list(DirectoriesCompleter()(prefix, **more))
    find = fleet_folders if action.metavar == "FLEET" else run_folders
    return ["latest", *(folder.name for folder in find(getattr(parsed_args, "results", Path("results"))))]


# By the word that stands for the value in `--help`. Anything else is a choice or a file.
_COMPLETERS: dict[object, Callable[..., Any]] = {
    "CONFIG": _configs,
    "RUN": _stored,
    "FLEET": _stored,
    "DIR": DirectoriesCompleter(),
}


def _parsers(parser: ArgumentParser) -> Iterator[ArgumentParser]:
    yield parser
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                yield from _parsers(command)


def complete(build_parser: Callable[[str | None], ArgumentParser]) -> None:
    """Ends the process."""
    words = os.environ.get("COMP_LINE", "").split(maxsplit=1)[-1].split(" ")
    parser = build_parser(words[0] if len(words) > 1 else None)
    for action in (action for command in _parsers(parser) for action in command._actions):
        if action.metavar in _COMPLETERS:
            vars(action)["completer"] = _COMPLETERS[action.metavar]
    argcomplete.autocomplete(parser, always_complete_options=False)
