"""The absolute limits of a suite's `expect` key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from runner.config.document import Place
from runner.config.values import Reader
from runner.errors import UsageError, first_few, suggest
from runner.model import Case, Params, Result
from runner.model.settings import Limit
from runner.plan.ids import format_value
from runner.spec import registry
from runner.units import quantity

_NO_PEAK = "not held to a floor, as its peak is not known"


class _Entry(NamedTuple):
    metric: str
    position: int  # in the metric's list
    limit: Limit
    when: dict[str, set[str]]  # the spellings that match, by parameter


def _spelling(value: Any) -> str:
    return format_value(quantity(value))


class SuiteLimits:
    """The limits of one suite. Mistakes in them are added to `problems`."""

    def __init__(self, cases: Sequence[Case], problems: list[str]) -> None:
        first = cases[0]
        workload = registry.workload_of(first)
        self._schemas, self._implied = workload.params, workload.implied
        self._known = set(self._schemas).union(*(case.params for case in cases))
        self._readers: dict[str, Reader] = {}
        # A generated file has a limit for every case, so those are looked up and not searched.
        self._exact: dict[tuple[str, ...], dict[tuple[str, ...], list[_Entry]]] = {}
        self._others: list[_Entry] = []
        for metric, limits in (first.settings.expect or {}).items():
            place = Place(f"suite {first.config}/{first.suite}: expect.{metric}", problems)
            for position, limit in enumerate(limits):
                self._add(metric, position, limit, place)

    def _add(self, metric: str, position: int, limit: Limit, place: Place) -> None:
        if not limit.keys() & {"min", "max", "min_peak_percent"}:
            place.report("a limit needs min or max, or min_peak_percent")
        elif "min_peak_percent" in limit and metric.lower() not in ("gflops", "bandwidth"):
            place.report("min_peak_percent is for gflops and bandwidth, which have peaks")
        elif limit.get("min", -float("inf")) > limit.get("max", float("inf")):
            place.report(f"min {limit['min']} is above max {limit['max']}, so no case could pass")
        when = {key: self._values(key, given, place) for key, given in sorted(limit.get("when", {}).items())}
        if all(len(values) == 1 for values in when.values()):
            table = self._exact.setdefault(tuple(when), {})
            table.setdefault(tuple(map(min, when.values())), []).append(_Entry(metric, position, limit, when))
        else:
            self._others.append(_Entry(metric, position, limit, when))

    def _values(self, key: str, given: Any, place: Place) -> set[str]:
        values = given if isinstance(given, list) else [given]
        if key not in self._known:
            place.report(f"no case has the parameter '{key}'; {suggest(key, sorted(self._known))}")
        elif key in self._schemas:
            read = self._readers.get(key) or self._readers.setdefault(key, Reader(self._schemas[key]))
            values = [read(value, place) for value in values]
        return set(map(_spelling, values))

    def of(self, params: Params) -> Iterator[_Entry]:
        """Yields the limits that apply to a case."""
        spelt = {key: _spelling(value) for key, value in {**self._implied, **params}.items()}
        for keys, table in self._exact.items():
            yield from table.get(tuple(spelt.get(key, "") for key in keys), ())
        for entry in self._others:
            if all(spelt.get(key) in values for key, values in entry.when.items()):
                yield entry


class Expectations:
    """The limits of some cases. Raises UsageError for one that is mistyped."""

    def __init__(self, cases: Sequence[Case]) -> None:
        problems: list[str] = []
        limited = (case for case in cases if case.settings.expect)
        self._suites = {
            suite: SuiteLimits(list(group), problems)
            for suite, group in groupby(limited, key=lambda case: (case.config, case.suite))
        }
        if problems:
            raise UsageError(*problems)

    def enforce(self, result: Result) -> Result:
        """Fails a case that breaches a limit. It keeps its figures."""
        suite = self._suites.get((result.config, result.suite))
        if suite is None or result.status != "passed":
            return result
        entries = list(suite.of(result.params))
        breaches = [text for entry in entries for text in _breaches(result, entry.metric, entry.limit)]
        floored = [entry.metric for entry in entries if "min_peak_percent" in entry.limit]
        if _NO_PEAK not in result.notes and any(_peak(result, name) is None for name in floored):
            result = replace(result, notes=(*result.notes, _NO_PEAK))
        if not breaches:
            return result
        return replace(result, status="failed", reason=first_few(breaches, separator="; "))


def _peak(result: Result, name: str) -> float | None:
    """Returns the most that the device could reach in a metric, in that metric's unit."""
    if name.lower() == "gflops":
        return result.details.get("peak_gflops")
    return (
        result.details["peak"]["value"] if name.lower() == "bandwidth" and "peak" in result.details else None
    )


def _breaches(result: Result, name: str, limit: Limit) -> Iterator[str]:
    labels = limit.get("labels", {})
    named = [metric for metric in result.metrics if metric.name.lower() == name.lower()]
    metrics = [metric for metric in named if labels.items() <= metric.labels.items()]
    if not named:  # a mistyped limit must not pass for ever
        hint = suggest(name, (metric.name for metric in result.metrics))
        yield f"expect names the metric '{name}', which the case does not report; {hint}"
    elif not metrics:
        yield f"expect names labels {labels} that no '{name}' has; there is {named[0].title}"
    for metric in metrics:
        found = f"{metric.title} is {metric.value:.7g} {metric.unit}".rstrip()
        if metric.value < limit.get("min", metric.value):
            yield f"{found}, below the expected minimum of {limit['min']:.7g}"
        if (peak := _peak(result, name)) and metric.value < peak * limit.get("min_peak_percent", 0) / 100:
            share = f"{100 * metric.value / peak:.1f}% of the device's peak of {peak:,.0f}"
            yield f"{found}, {share}, below the floor of {limit['min_peak_percent']:g}%"
        if metric.value > limit.get("max", metric.value):
            yield f"{found}, above the expected maximum of {limit['max']:.7g}"
