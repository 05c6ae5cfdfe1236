"""The parsers that a `command` suite chooses from. Each gives rows: mappings from columns to values."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from runner.errors import CaseFailed, suggest
from runner.programs.documents import JSON_LINE, documents, values_at
from runner.programs.log import Log
from runner.programs.patterns import Match, Pattern, pattern_of
from runner.programs.section import Section
from runner.programs.table import CsvTable, column_key
from runner.workloads.command.settings import CommandSettings

Row = Mapping[str, Any]
Parser = Callable[[Log, CommandSettings, Section], Iterable[Row]]

_LINES_TRIED = 100  # of each block, to tell whether a pattern needs the prefixes
ENTRY_POINT_GROUP = "runner.parsers"
_NOT_FINITE = re.compile(r"-?(?<![a-z])(?:inf(?:inity)?|nan)(?![a-z])", re.IGNORECASE)
# Each opens with plain letters, which makes it quick to look for in a whole log.
_NOT_FINITE_WORDS = [re.compile(rf"{word}(?![a-z])") for word in ("inf(?:inity)?", "nan")]
_is_failed_status = re.compile(r"fail(?:ed|ure)?|error|oom|timeout|timed out", re.IGNORECASE).fullmatch


def _table(settings: CommandSettings) -> CsvTable:
    required = {column: metric for column, metric in settings.metrics.items() if not metric.get("optional")}
    units = [metric["unit_from"] for metric in required.values() if "unit_from" in metric]
    return CsvTable(list(required), [*(settings.labels or ()), *units])


def _csv(log: Log, settings: CommandSettings, section: Section) -> Iterator[Row]:
    table = _table(settings)
    keys = {
        name: column_key(name)
        for name in (*settings.metrics, *(settings.labels or ()), *settings.unit_columns)
    }
    try:
        for row in table.rows(log):
            for column in row.keys() - keys.values():
                if _is_failed_status(row[column]):
                    section.fail(f"the row '{','.join(row.values()):.80}' reports a failure")
            yield {name: row[key] for name, key in keys.items() if key in row}
    finally:
        section.notes += filter(None, [table.note])


def _json(log: Log, settings: CommandSettings, _: Section) -> Iterator[Row]:
    labels = {path: path for path in (*(settings.labels or ()), *settings.unit_columns)}
    for document in documents(log.lines(JSON_LINE), [path.partition(".")[0] for path in settings.metrics]):
        for path, metric in settings.metrics.items():
            try:
                found = values_at(document, path, labels, metric.get("optional", False))
                yield from ({path: value, **others} for value, others in found)
            except RecursionError as error:
                raise CaseFailed("the JSON output is nested too deeply") from error


def patterns_of(settings: CommandSettings) -> list[tuple[Pattern, dict[str, int]]]:
    """Returns a suite's patterns, each with the number of the group that gives each column."""
    patterns = [(found, found.names) for found in map(pattern_of, settings.pattern)]
    for column, metric in settings.metrics.items():
        if "pattern" in metric:
            found = pattern_of(metric["pattern"])
            if column not in found.names and found.groups != 1:
                raise ValueError(f"the pattern of '{column}' needs exactly one group, around the number")
            patterns.append((found, found.names if column in found.names else {column: 1}))
    return patterns


def _check_whole(match: Match, group: int) -> None:
    """Raises CaseFailed if a pattern took only part of a number, such as the 1.2 of 1.2e+03."""
    marks = "." if "," in match.re.pattern else ".,"
    start, end = match.span(group)
    before, after = match.string[max(0, start - 20) : start], match.string[end : end + 20]
    if re.search(rf"(\d[{marks}]?|\d[eE][-+]?|(?<![\w-])-)$", before) or re.match(
        rf"([{marks}]|[eE][-+]?)?\d", after
    ):
        raise CaseFailed(
            f"the pattern takes only '{match[group]}' of the number in '{before}{match[group]}{after}'"
        )


def _row_of(match: Match, groups: Mapping[str, int]) -> Row:
    return {column: match[group] for column, group in groups.items() if match[group] is not None}


def _missed_figures(line: str, pattern: Pattern, groups: Mapping[str, int]) -> Iterator[Row]:
    """Gives the row of a line whose figure is inf or nan, which a pattern for digits does not match."""
    for digits in ("9173", "9173.5"):
        for match in pattern.matches(_NOT_FINITE.sub(digits, line)):
            if digits in (row := _row_of(match, groups)).values():
                word = _NOT_FINITE.findall(line)[0]
                yield {column: word if cell == digits else cell for column, cell in row.items()}
                return


def _regex(log: Log, settings: CommandSettings, _: Section) -> Iterator[Row]:
    patterns = patterns_of(settings)
    for block in log.blocks:
        lowered = block.lower()
        suspect = any(word.search(lowered) for word in _NOT_FINITE_WORDS)
        for pattern, groups in patterns:
            for line in pattern.candidates(block):
                matches = pattern.matches(line)
                for match in matches:
                    row = _row_of(match, groups)
                    for column in row.keys() & settings.metrics.keys():
                        _check_whole(match, groups[column])
                    yield row
                if suspect and not matches and _NOT_FINITE.search(line):
                    yield from _missed_figures(line, pattern, groups)


def prefix_test(name: str, settings: CommandSettings) -> Callable[[str], bool]:
    """Returns a test of whether a block shows that the program itself prints what looks like a prefix.

    That is so if the CSV header has none, or if a pattern matches a line only as it was printed.
    """
    if name.lower() == "csv":
        return partial(_first_header_is_plain, _table(settings), [])
    patterns = [pattern for pattern, _ in patterns_of(settings)]
    return lambda block: any(_needs_prefix(pattern, block) for pattern in patterns)


def _first_header_is_plain(table: CsvTable, headers: list[str], block: str) -> bool:
    from runner.programs.prefixes import without_prefix

    if not headers:
        headers += islice(
            (line for line in table.header_lines(block) if table.is_header(without_prefix(line))), 1
        )
    return any(without_prefix(line) == line and not line.startswith("\t") for line in headers)


def _needs_prefix(pattern: Pattern, block: str) -> bool:
    from runner.programs.prefixes import without_prefix

    matched = islice(filter(pattern.matches, pattern.candidates(block)), _LINES_TRIED)
    return any(not pattern.matches(without_prefix(line).lstrip()) for line in matched)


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

    def plugged_in(log: Log, _settings: CommandSettings, _section: Section) -> Iterator[Row]:
        try:
            yield from map(dict, function(log.lines()))
        except Exception as error:
            raise CaseFailed(f"the parser '{name}' raised {type(error).__name__}: {error}") from error

    return plugged_in
