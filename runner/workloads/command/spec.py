"""Any program, as a `command` suite describes it."""

from collections.abc import Iterator, Sequence

from runner.errors import CaseFailed
from runner.model import Case, Params
from runner.programs.log import Log
from runner.programs.numbers import decimal_mark
from runner.programs.section import Quantity, Section, check_count, identity
from runner.programs.templates import render_words
from runner.programs.tool import Command, Tool
from runner.workloads.command.parsers import Row, parser_named, patterns_of

_TIME_UNITS = ("ns", "us", "µs", "ms", "s", "sec", "seconds")


def _parser_name(settings: Params) -> str:
    has_patterns = "pattern" in settings or any("pattern" in each for each in settings["metrics"].values())
    return str(settings.get("parse", "regex" if has_patterns else "csv"))


def _quantity(column: str, metric: Params) -> Quantity:
    unit, better = metric.get("unit", ""), metric["better"]
    # No rate or duration is zero, but a count of errors may well be.
    allow_zero = metric.get("allow_zero", better == "lower" and unit not in _TIME_UNITS)
    return Quantity(metric.get("name", column), unit, better, metric.get("scale", 1), allow_zero)


def check_reading(settings: Params) -> None:
    """Raises ValueError if the keys that say how to read the output do not fit together."""
    if not settings.get("metrics"):
        if given := settings.keys() & {"parse", "pattern", "labels"}:
            raise ValueError(f"'{min(given)}' needs 'metrics', which names the figures to keep")
        return
    names = [metric.get("name", column) for column, metric in settings["metrics"].items()]
    for column, metric in settings["metrics"].items():
        if "better" not in metric:
            raise ValueError(f"metric '{column}' needs 'better': higher or lower")
        if not column.strip():
            raise ValueError("a metric's column needs a name")
        if column in settings.get("labels", ()) or names.count(metric.get("name", column)) > 1:
            raise ValueError(f"'{column}' is used twice among the metrics and labels")
    parser_named(_parser_name(settings))
    groups = {column for _, columns in patterns_of(settings) for column in columns}
    if _parser_name(settings).lower() != "regex":
        if groups:
            raise ValueError("a pattern has no effect unless 'parse' is regex")
    elif missing := [
        name for name in (*settings["metrics"], *settings.get("labels", ())) if name not in groups
    ]:
        raise ValueError(f"no pattern gives '{missing[0]}'; add a group (?P<{missing[0]}>...) to 'pattern'")


class UserCommand(Tool):
    def command(self, case: Case, vendor: str) -> Command:
        words = render_words(case.settings.get("command", ()), case.params)
        if not words or not words[0]:
            raise ValueError("the command is empty")
        return Command(words[:1], words[1:])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        settings, section = cases[0].settings, Section()
        if not settings.get("metrics"):
            return
        rows: list[Row] = []
        try:
            for row in parser_named(_parser_name(settings))(log, settings, section):
                rows.append(row)
                check_count(len(rows))
        except CaseFailed as failure:
            section.fail(str(failure))
        _add_rows(section, rows, settings)
        yield section


def _add_rows(section: Section, rows: Sequence[Row], settings: Params) -> None:
    metrics = settings["metrics"]
    quantities = {column: _quantity(column, metric) for column, metric in metrics.items()}
    decimal = settings.get("decimal") or decimal_mark(row.get(key) for row in rows for key in metrics)
    by_groups = _parser_name(settings).lower() == "regex" and "labels" not in settings
    for row in rows:
        names = [name for name in row if name not in metrics] if by_groups else settings.get("labels", ())
        labels = {name: str(row[name]) for name in names if name in row}
        for column in metrics:
            if column in row:
                value = row[column]
                mark = decimal if isinstance(value, str) else "."
                section.add(quantities[column], value, labels=labels, decimal=mark)
    for column in (*metrics, *settings.get("labels", ())):
        if not any(column in row for row in rows):
            section.fail(f"the output has no value for '{column}'")
    headline = quantities[next(iter(metrics))].name
    first = next((index for index, metric in enumerate(section.metrics) if metric.name == headline), 0)
    section.metrics[: first + 1] = [*section.metrics[first : first + 1], *section.metrics[:first]]
    if len(set(map(identity, section.metrics))) < len(section.metrics):
        section.notes.append("rows are told apart by position; 'labels' can name the columns that do so")


TOOL = UserCommand()
