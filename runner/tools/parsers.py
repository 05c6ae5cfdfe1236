"""The parsers that a `command` suite chooses from. Each gives rows: mappings from columns to values."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any

from runner.errors import CaseFailed, suggest
from runner.model import Params
from runner.tools.documents import JSON_LINE, documents, values_at
from runner.tools.log import Log
from runner.tools.numbers import NUMBER
from runner.tools.section import Section
from runner.tools.table import Table, column_key

Row = Mapping[str, Any]
Parser = Callable[[Log, Params, Section], Iterable[Row]]

ENTRY_POINT_GROUP = "runner.parsers"
_is_number = re.compile(NUMBER).fullmatch


def _csv(log: Log, settings: Params, section: Section) -> Iterator[Row]:
    figures, labels = list(settings["metrics"]), settings.get("labels", [])
    table, keys = Table(figures, labels), {name: column_key(name) for name in (*figures, *labels)}
    numeric: set[str] | None = None
    for row in table.rows(log):
        # Where the first row has a number and this one has words, it is a total or a remark.
        numbers = {key for key, cell in row.items() if _is_number(cell)}
        numeric = numbers - set(keys.values()) if numeric is None else numeric
        if any(" " in row.get(key, "") for key in numeric - numbers):
            table.notes[:] = [f"passed over '{','.join(row.values()):.60}', which is unlike the first row"]
            continue
        yield row | {name: row[key] for name, key in keys.items()}
    section.notes += table.notes


def _json(log: Log, settings: Params, _: Section) -> Iterator[Row]:
    paths, labels = list(settings["metrics"]), {path: path for path in settings.get("labels", ())}
    for document in documents(log.lines(JSON_LINE), [path.partition(".")[0] for path in paths]):
        for path in paths:
            try:
                yield from ({path: value, **found} for value, found in values_at(document, path, labels))
            except RecursionError as error:
                raise CaseFailed("the JSON output is nested too deeply") from error


def patterns_of(settings: Params) -> list[tuple[re.Pattern[str], dict[str, int]]]:
    """A suite's patterns, each with the number of the group that gives each column."""
    patterns = [(found := re.compile(text), dict(found.groupindex)) for text in settings.get("pattern", ())]
    for column, metric in settings["metrics"].items():
        if "pattern" in metric:
            found = re.compile(metric["pattern"])
            if column not in found.groupindex and found.groups != 1:
                raise ValueError(f"the pattern of '{column}' needs exactly one group, around the number")
            patterns.append((found, dict(found.groupindex) if column in found.groupindex else {column: 1}))
    return patterns


def _check_whole(match: re.Match[str], group: int) -> None:
    """A pattern for digits and points would read 1.2e+03 as 1.2, or as 3."""
    marks = "." if "," in match.re.pattern else ".,"
    start, end = match.span(group)
    before, after = match.string[max(0, start - 20) : start], match.string[end : end + 20]
    if re.search(rf"(\d[{marks}]?|\d[eE][-+]?|(?<![\w-])-)$", before) or re.match(
        rf"([{marks}]|[eE][-+]?)?\d", after
    ):
        raise CaseFailed(
            f"the pattern takes only '{match[group]}' of the number in '{before}{match[group]}{after}'"
        )


def _regex(log: Log, settings: Params, _: Section) -> Iterator[Row]:
    patterns = patterns_of(settings)
    for lines in log.runs():
        matches = (
            (match, groups)
            for pattern, groups in patterns
            for line in filter(pattern.search, lines)
            for match in pattern.finditer(line)
        )
        for match, groups in matches:
            row = {column: match[group] for column, group in groups.items() if match[group] is not None}
            for column in row.keys() & settings["metrics"].keys():
                _check_whole(match, groups[column])
            yield row


_BUILT_IN: dict[str, Parser] = {"csv": _csv, "json": _json, "regex": _regex}


@cache
def parser_named(name: str) -> Parser:
    """Raises ValueError for a name that is neither built in nor installed."""
    if name.lower() in _BUILT_IN:
        return _BUILT_IN[name.lower()]
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise ValueError(f"unknown parser '{name}'; {suggest(name, chain(_BUILT_IN, installed.names))}")
    try:
        function = installed[name].load()
    except Exception as error:
        raise ValueError(f"the parser '{name}' cannot be loaded: {error}") from error

    def plugged_in(log: Log, _settings: Params, _section: Section) -> Iterator[Row]:
        try:
            yield from map(dict, function(log.lines()))
        except Exception as error:
            raise CaseFailed(f"the parser '{name}' raised {type(error).__name__}: {error}") from error

    return plugged_in
