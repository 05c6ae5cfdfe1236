"""Reads YAML or JSON into plain data that remembers its lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from runner.errors import UsageError

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_PROBLEMS = 100
MAX_VALUES = 500_000  # an alias counts as all that it stands for

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Place:
    """A spot in a document, for messages. Problems gather in a list that all places share."""

    source: str
    problems: list[str]
    lines: dict[KeyPath, int] = field(default_factory=dict)
    path: KeyPath = ()
    pinned: bool = False  # what lies below was translated, so its keys are not the file's

    def at(self, *keys: str | int) -> "Place":
        return self if self.pinned else Place(self.source, self.problems, self.lines, self.path + keys)

    def pin(self) -> "Place":
        return Place(self.source, self.problems, self.lines, self.path, pinned=True)

    def report(self, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            raise UsageError(*self.problems, f"stopped looking after {MAX_PROBLEMS} problems")
        self.problems.append(f"{self}: {message}")

    def __str__(self) -> str:
        prefixes = (self.path[:end] for end in range(len(self.path), -1, -1))
        line = next((f":{self.lines[prefix]}" for prefix in prefixes if prefix in self.lines), "")
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return f"{self.source}{line}" + (f": {keys.removeprefix('.')}" if keys else "")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """No message quotes the file."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise UsageError(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from error


def read_document(path: Path, problems: list[str]) -> tuple[Any, Place]:
    text, place = read_text(path), Place(str(path), problems)
    if path.suffix.lower() == ".json":
        return _Builder(_json_events(text, place), place).document(), place
    return parse_yaml(text, place), place


def parse_yaml(text: str, place: Place, path: KeyPath = ()) -> Any:
    try:
        return _Builder(iter(yaml.parse(text, Loader=yaml.CSafeLoader)), place).document(path)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines, cause = text.split("\n")[: line + 1], f"not valid YAML: {error.problem}"
        if "nesting depth" in cause:  # the parser looks ahead, and may meet its own limit before ours
            cause = f"nested deeper than the limit of {MAX_DEPTH}"
        elif re.match(r" *\t", lines[-1]):
            cause = "YAML is indented with spaces, and this line has a tab"
        elif hard := [number for number, content in enumerate(lines) if re.search(r"(^ *|:)\xa0", content)]:
            line, cause = hard[0], "a no-break space stands where YAML needs a plain one"
        raise UsageError(f"{place.source}:{line + 1}: {cause}") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise UsageError(f"{place.source}:{line}: {error.reason}") from error


_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]+')
_JSON_BRACKETS: dict[str, Any] = {
    "{": lambda mark: yaml.MappingStartEvent(None, None, True, mark, mark),
    "[": lambda mark: yaml.SequenceStartEvent(None, None, True, mark, mark),
    "}": yaml.MappingEndEvent,
    "]": yaml.SequenceEndEvent,
}


def _json_events(text: str, place: Place) -> Iterator[Any]:
    """JSON as YAML's events: the json module checks the syntax, but tells no positions."""
    try:
        json.loads(text, parse_int=str)
    except RecursionError:
        raise UsageError(f"{place.source}: nested deeper than the limit of {MAX_DEPTH}") from None
    except json.JSONDecodeError as error:
        cause, rest = f"not valid JSON: {error.msg}", text[error.pos :]
        if rest.startswith(("//", "/*", "#")):
            cause = "JSON has no comments; remove this one, or use YAML"
        elif rest.startswith(("]", "}")) and (before := text[: error.pos].rstrip()).endswith(","):
            cause, error.lineno = "JSON allows no trailing comma", before.count("\n") + 1
        raise UsageError(f"{place.source}:{error.lineno}: {cause}") from error
    # Most tokens recur, so they share their events. The one mark moves on, as no reader looks back.
    mark: Any = SimpleNamespace(line=0)
    event_of = lru_cache(maxsize=4096)(partial(_json_event, mark))
    for line, content in enumerate(text.split("\n")):
        mark.line = line
        yield from map(event_of, _JSON_TOKEN.findall(content))


def _json_event(mark: Any, token: str) -> Any:
    if token in _JSON_BRACKETS:
        return _JSON_BRACKETS[token](mark)
    quoted = token[0] == '"'
    value = token[1:-1] if quoted else token
    if "\\" in value:
        value = json.loads(token).encode(errors="replace").decode()  # half a surrogate pair
    return yaml.ScalarEvent(None, None, (not quoted, quoted), value, mark, mark)


# YAML 1.2's plain scalars. YAML 1.1 would read 1:5 as 65, 010 as 8 and `no` as false.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_is_integer = re.compile(r"[-+]?(?:0|[1-9](?:_?[0-9]){0,30})").fullmatch
_FLOAT = re.compile(r"[-+]?([0-9]{1,30}\.[0-9]*|\.[0-9]+|[0-9]{1,30}(?=[eE]))([eE][-+]?[0-9]{1,2})?")


@lru_cache(maxsize=4096)
def _plain(text: str) -> Any:
    if _is_integer(text):
        return int(text)
    if match := _FLOAT.fullmatch(text):
        value = float(text)
        return int(value) if match[2] and value.is_integer() and abs(value) < 2**53 else value
    return _WORDS.get(text.lower(), text)


def _holds_words(path: KeyPath) -> bool:
    """A program's arguments and environment are text as typed: 1.10 is not 1.1 there."""
    return bool(path) and path[-1] in ("command", "launcher", "env") and path[-2:-1] != ("matrix",)


class _Builder:
    """Builds data from events, within the limits. PyYAML's own loader hides duplicate keys."""

    def __init__(self, events: Iterator[Any], place: Place) -> None:
        self._events, self._place = events, place
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def document(self, path: KeyPath = ()) -> Any:
        roots = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        first = next(roots, None)
        data = first and self._value(first, path, _holds_words(path[:-1]))
        for extra in roots:
            if self._value(extra, ()) is not None:
                raise self._refuse(extra, "a second YAML document starts here; a file holds one")
        return data

    def _refuse(self, event: Any, message: str) -> UsageError:
        return UsageError(f"{self._place.source}:{event.start_mark.line + 1}: {message}")

    def _children(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _value(self, event: Any, path: KeyPath, is_word: bool = False) -> Any:
        before, self._values = self._values, self._values + 1
        value: Any
        if (kind := type(event)) is yaml.ScalarEvent:
            value = _plain(event.value) if event.implicit[0] else event.value
            if is_word and isinstance(value, int | float):
                value = event.value
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"no anchor '{event.anchor}' ends before this alias")
            value, size = self._anchors[event.anchor]
            self._values = before + size
        elif len(path) >= MAX_DEPTH:
            raise self._refuse(event, f"nested deeper than the limit of {MAX_DEPTH}")
        else:
            self._place.lines.setdefault(path, event.start_mark.line + 1)
            value = self._sequence(path) if kind is yaml.SequenceStartEvent else self._mapping(path)
        if self._values > MAX_VALUES:
            cause = "aliases expand" if kind is yaml.AliasEvent else "the file goes"
            raise self._refuse(event, f"{cause} past the limit of {MAX_VALUES:,} values")
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _sequence(self, path: KeyPath) -> list[Any]:
        items, lines, words = [], self._place.lines, _holds_words(path)
        own_line = lines[path]
        for index, event in enumerate(self._children()):
            child = (*path, index)
            if (line := event.start_mark.line + 1) != own_line:
                lines[child] = line
            items.append(self._value(event, child, words))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        words = _holds_words(path)
        for key in self._children():
            if not hasattr(key, "value"):
                raise self._refuse(key, 'a key must be plain text; quote a template, as in "{{ n }}"')
            child, lines = (*path, key.value), self._place.lines
            first, lines[child] = lines.get(child), key.start_mark.line + 1
            if key.value in own:
                self._place.at(*child).report(f"duplicate key, first given on line {first}")
            own[key.value] = self._value(next(self._events), child, words)
        merged = own.pop("<<", [])
        inherited: dict[str, Any] = {}
        for source in reversed(merged if isinstance(merged, list) else [merged]):
            if isinstance(source, dict):
                inherited.update(source)
            else:
                self._place.at(*path, "<<").report("only mappings can be merged")
        return inherited | own
