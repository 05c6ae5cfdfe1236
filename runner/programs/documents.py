"""Finds JSON documents among everything else that a program prints, and values within them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from typing import Any

from runner.errors import CaseFailed
from runner.programs.log import MAX_RECORD_CHARACTERS

_STRING = r'"(?:[^"\\]++|\\.)*+"'
# A line of nothing but JSON's tokens, or any line that opens with a key, so that a broken one is reported.
JSON_LINE = (
    rf"[\s{{\[,]*+{_STRING}\s*+:"
    rf"|(?:[\s{{}}\[\],:]++|{_STRING}|-?(?:\d[\d.eE+-]*+|(?i:inf(?:inity)?|nan))|true|false|null)++$"
)
_has_bracket = re.compile(r"[{}\[\]]").search
# A string that is never closed runs to the end of its line.
_without_strings = re.compile(f"{_STRING}?").sub


def documents(lines: Iterable[str], keys: Sequence[str]) -> Iterator[Any]:
    """Gives the documents in lines of JSON that mention one of the keys."""
    mentions = re.compile("|".join(map(re.escape, keys))).search
    text, depth, size = StringIO(), 0, 0
    for line in lines:
        if not size and not line.lstrip().startswith(("{", "[")):
            continue
        size += text.write(line + "\n")
        if size > MAX_RECORD_CHARACTERS:
            raise CaseFailed(f"a JSON document is longer than the limit of {MAX_RECORD_CHARACTERS >> 20} MiB")
        if not _has_bracket(line):
            continue
        bare = _without_strings("", line)
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            if mentions(whole := text.getvalue()):
                yield _parsed(whole)
            text, depth, size = StringIO(), 0, 0
    if mentions(text.getvalue()):
        raise CaseFailed("the JSON output ends before its last bracket")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        near = " ".join(text[max(0, error.pos - 30) : error.pos + 30].split())
        raise CaseFailed(f"the JSON output is broken near '{near}': {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise CaseFailed("the JSON output is nested too deeply, or holds too long a number") from error


def _step(value: Any, path: str) -> tuple[str, Any, str] | None:
    """Returns the key that a dotted path starts with, its value, and the rest of the path."""
    key, _, rest = (path, "", "") if isinstance(value, dict) and path in value else path.partition(".")
    if isinstance(value, dict) and key in value:
        return key, value[key], rest
    if isinstance(value, list) and key.isdecimal() and len(key) < 10 and int(key) < len(value):
        return key, value[int(key)], rest
    return None


def _scalar(value: Any, path: str) -> Any:
    while path and (step := _step(value, path)):
        _, value, path = step
    return None if path or isinstance(value, dict | list) else value


def values_at(
    value: Any, path: str, labels: Mapping[str, str], optional: bool = False
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Gives every value at a dotted path, which passes through lists, with the labels found on the way."""
    if isinstance(value, list) and not path.partition(".")[0].isdecimal():
        has_it = [False] * len(value)
        for index, item in enumerate(value):
            for found in values_at(item, path, labels, optional):
                has_it[index] = True
                yield found
        if any(has_it) and not all(has_it) and not optional:
            raise CaseFailed(f"entry {has_it.index(False) + 1} of a list has no '{path}', which others have")
    elif not path:
        yield value, {}
    elif step := _step(value, path):
        key, child, rest = step
        here = {name: label for name, at in labels.items() if (label := _scalar(value, at)) is not None}
        below = {name: at[len(key) + 1 :] for name, at in labels.items() if at.startswith(f"{key}.")}
        for item, deeper in values_at(child, rest, below, optional):
            yield item, here | deeper
