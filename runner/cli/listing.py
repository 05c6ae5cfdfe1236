"""Prints lists other than results, such as runs or devices, as a table or JSON."""

import json
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from typing import Any

from runner.cli import output

_LOG_WIDTH = 120  # where the output goes to no terminal


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", type=str.lower, choices=["table", "json"], default="table")


def _cell(value: Any) -> str:
    from runner.exports.text import figure, pairs

    if isinstance(value, Mapping):
        return pairs(value)
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)


def table(title: str, rows: Sequence[Mapping[str, Any]]) -> str:
    from runner.exports.table import table_of
    from runner.exports.terminal import draw, terminal_width

    numbers = {key for row in rows for key, value in row.items() if isinstance(value, int | float)}
    cells = [{key.replace("_percent", " %"): _cell(value) for key, value in row.items()} for row in rows]
    words = [key for key in rows[0] if key not in numbers] if rows else []
    return draw(table_of(title, cells, words), terminal_width() or _LOG_WIDTH) if rows else ""


def show(form: str, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    output.write(json.dumps({name: rows}) + "\n" if form == "json" else table("", rows) or f"No {name}.\n")
