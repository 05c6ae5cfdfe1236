"""Any program, as a `command` suite describes it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from unicodedata import normalize

from runner.errors import CaseFailed
from runner.model import Case, Params
from runner.programs.log import Log, Reading
from runner.programs.numbers import decimal_mark
from runner.programs.section import TIME, Quantity, Section, check_count, identity
from runner.programs.templates import render, render_words
from runner.programs.tool import Command, Hardware, Tool
from runner.spec.workload import NoParams
from runner.workloads.command.parsers import Row, parser_named, patterns_of, prefix_test
from runner.workloads.command.settings import CommandSettings, MetricSettings
from runner.workloads.command.units import conversion

_ABSENT = ("", "-", "n/a", "na", "none", "null")  # what programs print for a figure that they do not have
_TIME_WORD = re.compile(
    r"(?:[pnuμm]|pico|nano|micro|milli)?(?:s|secs?|seconds?)|m|mins?|minutes?|h|hrs?|hours?|days?"
    r"|cycles?|clocks?|ticks?|\w*time|latency|duration|elapsed"
)


def _is_time(unit: str) -> bool:
    """Whether a unit, or the name of a metric without one, is a span of time: ms/iter is, errors/s is not."""
    numerator = re.split(r"/|(?<![a-z])per(?![a-z])", normalize("NFKC", unit).lower())[0]
    return any(map(_TIME_WORD.fullmatch, re.findall(r"[^\W\d_]+", numerator)))


def _parser_name(settings: CommandSettings) -> str:
    has_patterns = settings.pattern or any("pattern" in each for each in settings.metrics.values())
    return settings.parse or ("regex" if has_patterns else "csv")


def _quantity(column: str, metric: MetricSettings, printed_unit: str | None) -> Quantity:
    """Raises ValueError if the printed unit does not fit the metric's."""
    unit, better, factor = metric.get("unit", ""), metric["better"], 1.0
    if printed_unit is not None:
        unit, factor = conversion(printed_unit, unit)
    name = metric.get("name", column)
    # No rate or duration is zero, but a count of errors may well be.
    allow_zero = metric.get("allow_zero", better != "higher" and not _is_time(unit or f"{column} {name}"))
    return Quantity(name, unit, better, metric.get("scale", 1) * factor, allow_zero)


def _filled_in(case: Case) -> CommandSettings:
    """Returns the settings, with the templates in the names of columns filled in. May raise ValueError."""
    settings = case.settings_as(CommandSettings)
    names = [*settings.metrics, *(settings.labels or ()), *settings.unit_columns]
    names += [metric["name"] for metric in settings.metrics.values() if "name" in metric]
    if not any("{" in name for name in names):
        return settings
    render_words(names, case.params)  # for the limit on their length
    metrics: dict[str, MetricSettings] = {}
    for column, metric in settings.metrics.items():
        filled = metric.copy()
        if "name" in metric:
            filled["name"] = render(metric["name"], case.params)
        if "unit_from" in metric:
            filled["unit_from"] = render(metric["unit_from"], case.params)
        if metrics.setdefault(path := render(column, case.params), filled) is not filled:
            raise ValueError(f"'{path}' is used twice among the metrics and labels")
    return replace(
        settings, metrics=metrics, labels=settings.labels and render_words(settings.labels, case.params)
    )


def check_reading(settings: CommandSettings) -> None:
    """Raises ValueError if the keys that say how to read the output do not fit together."""
    if not settings.metrics:
        if keys := [
            key for key in ("decimal", "labels", "parse", "pattern", "results_file") if getattr(settings, key)
        ]:
            raise ValueError(f"'{keys[0]}' needs 'metrics', which names the figures to keep")
        return
    names = [metric.get("name", column) for column, metric in settings.metrics.items()]
    if next(iter(settings.metrics.values())).get("optional"):
        raise ValueError("the first metric is the headline, and cannot be optional")
    for column, metric in settings.metrics.items():
        if "better" not in metric:
            raise ValueError(f"metric '{column}' needs 'better': higher or lower")
        if not column.strip():
            raise ValueError("a metric's column needs a name")
        if column in (settings.labels or ()) or names.count(metric.get("name", column)) > 1:
            raise ValueError(f"'{column}' is used twice among the metrics and labels")
    parser_named(_parser_name(settings))
    groups = {column for _, columns in patterns_of(settings) for column in columns}
    if _parser_name(settings).lower() != "regex":
        if groups:
            raise ValueError("a pattern has no effect unless 'parse' is regex")
    elif missing := [
        name
        for name in (*settings.metrics, *(settings.labels or ()), *settings.unit_columns)
        if name not in groups
    ]:
        raise ValueError(f"no pattern gives '{missing[0]}'; add a group (?P<{missing[0]}>...) to 'pattern'")


class UserCommand(Tool):
    params_type = NoParams
    device_params = ()

    def values(self, case: Case) -> Params:
        return case.params

    def check(self, case: Case) -> None:
        super().check(case)
        check_reading(_filled_in(case))

    def for_saved_log(self, case: Case) -> list[Case]:
        settings = _filled_in(case)
        if not settings.metrics:
            raise ValueError("it has no metrics to read")
        check_reading(settings)
        return [case]

    def own_time(self, case: Case) -> Quantity | None:
        settings = case.settings_as(CommandSettings)
        if settings.metrics:
            return None
        # A program that is watched for messages is a pass/fail check, whose speed says nothing of the node.
        return replace(TIME, better="none") if settings.require or settings.fail_on else TIME

    def command(self, case: Case, hardware: Hardware) -> Command:
        settings = case.settings_as(CommandSettings)
        words = render_words(settings.command, case.params)
        if not words or not words[0]:
            raise ValueError("the command is empty")
        return Command(words[:1], words[1:], results_file=render(settings.results_file or "", case.params))

    def reading(self, cases: Sequence[Case]) -> Reading:
        settings = _filled_in(cases[0])
        if not settings.metrics:
            return Reading(ranks_apart=False)
        return Reading(needs_prefixes=prefix_test(_parser_name(settings), settings))

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        settings, section = _filled_in(cases[0]), Section()
        if not settings.metrics:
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


def _add_rows(section: Section, rows: Sequence[Row], settings: CommandSettings) -> None:
    metrics = settings.metrics
    decimal = settings.decimal or decimal_mark(row.get(key) for row in rows for key in metrics)
    by_groups = _parser_name(settings).lower() == "regex" and settings.labels is None
    no_labels = {*metrics, *settings.unit_columns}
    quantity_of = cache(lambda column, unit: _quantity(column, metrics[column], unit))
    for row in rows:
        names = [name for name in row if name not in no_labels] if by_groups else (settings.labels or ())
        labels = {name: str(row[name]) for name in names if name in row}
        for column, metric in metrics.items():
            if column not in row or (metric.get("optional") and str(row[column]).strip().lower() in _ABSENT):
                continue
            try:
                quantity = quantity_of(
                    column, str(row.get(metric["unit_from"], "")) if "unit_from" in metric else None
                )
            except ValueError as error:
                section.fail(f"{column} is {error}")
                continue
            section.add(
                quantity, row[column], labels=labels, decimal=decimal if isinstance(row[column], str) else "."
            )
    required = [column for column, metric in metrics.items() if not metric.get("optional")]
    for column in (*required, *(settings.labels or ())):
        if not any(column in row for row in rows):
            section.fail(f"the output has no value for '{column}'")
    headline = metrics[required[0]].get("name", required[0])
    first = next((index for index, metric in enumerate(section.metrics) if metric.name == headline), 0)
    section.metrics[: first + 1] = [*section.metrics[first : first + 1], *section.metrics[:first]]
    if len(set(map(identity, section.metrics))) < len(section.metrics):
        section.notes.append("rows are told apart by position; 'labels' can name the columns that do so")
