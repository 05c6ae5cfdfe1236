"""What a run lacks that the history has: cases that vanished, and series that no longer match."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from runner.errors import first_few
from runner.judge.baselines import counts
from runner.judge.summary import absence, differing, in_words
from runner.model import Missing, Run
from runner.store.history import Entry, History
from runner.store.series import STATES, Series, device_key

# A case that has gone is reported for this many runs, so that one unread log does not lose it.
_REMINDERS = 5
_FAILED = STATES.index("failed")


def missing(
    history: History, entries: Sequence[Entry], run: Run, planned: Collection[tuple[str, str]]
) -> tuple[Missing, ...]:
    """`planned` holds the case and device ids of all that the run set out to do."""
    devices = {device_key(run, key): key for key in run.environment["devices"]}
    results = {(result.id, result.device): result for result in run.results}
    found: dict[Missing, None] = {}
    for config in run.environment["configs"]:
        alike = [
            entry
            for entry in entries
            if config in entry.configs
            and entry.run.machine_name == run.machine_name
            and all(entry.run.request.get(key) == run.request.get(key) for key in ("device", "filters"))
        ][-_REMINDERS:]
        accepted = [index for index, entry in enumerate(alike) if entry.marks]
        before: dict[tuple[str, str], set[str]] = {}
        for trend in history.trends(alike[max(accepted, default=0) :]):
            if trend.series.measure.config == config and trend.states[-1] != _FAILED:
                where = trend.series.measure.case, trend.series.setup.device
                before.setdefault(where, set()).add(trend.series.measure.title)
        for (case, device), titles in before.items():
            key = case, devices.get(device, "")
            result = results.get(key)
            if result is None and key in planned:
                continue
            reason = absence(result)
            if result and result.status == "passed":
                reason = lost_metrics(titles, (metric.title for metric in result.metrics))
            if reason:
                found[Missing(case, device, reason)] = None
    return tuple(found)


def lost_metrics(before: Iterable[str], now: Iterable[str]) -> str | None:
    lost = set(before).difference(now)
    return f"no longer reports {first_few(sorted(lost))}" if lost else None


def _traits(series: Iterable[Series]) -> dict[str, Any]:
    traits: dict[str, set[str]] = {}
    for setup in {each.setup for each in series}:
        named = {"machine": setup.machine, "device": setup.device, "back end": setup.backend}
        for key, value in (named | json.loads(setup.method)).items():
            traits.setdefault(key, set()).add(str(value))
    return {key: first_few(sorted(values)) for key, values in traits.items()}


def _last_series(
    history: History, entries: Sequence[Entry], like: Series
) -> tuple[Entry, list[Series]] | None:
    """The config's last run that has figures, on the same machine if there is one, and their series."""
    config = like.measure.config
    usable = [entry for entry in entries if config in entry.configs and counts(entry)]
    usable.sort(key=lambda entry: entry.run.machine_name == like.setup.machine)
    for entry in reversed(usable):
        trends = history.trends([entry]) if entry.statuses.get("passed") else []
        if before := [
            t.series for t in trends if t.series.measure.config == config and t.states[0] != _FAILED
        ]:
            return entry, before
    return None


def mismatch(history: History, entries: Sequence[Entry], series: Sequence[Series]) -> str | None:
    """Why none of a config's series has a baseline, or None if the config has no history at all."""
    last = _last_series(history, entries, series[0])
    return last and f"against run {last[0].run.id}, {_what_differs(last[1], series)}"


def restarted(history: History, entries: Sequence[Entry], series: Sequence[Series]) -> list[str]:
    """A note on those of a config's new series whose cases are not new."""
    _, before = _last_series(history, entries, series[0]) or (None, [])
    cases = {each.measure.case for each in before} & {each.measure.case for each in series}
    old, new = ([each for each in listed if each.measure.case in cases] for listed in (before, series))
    return (
        [f"{len(cases)} case(s) were not compared, and start afresh: {_what_differs(old, new)}"]
        if cases
        else []
    )


def _what_differs(before: Sequence[Series], now: Sequence[Series]) -> str:
    old, new = _traits(before), _traits(now)
    if {each.measure.case for each in before}.isdisjoint(each.measure.case for each in now):
        old["a case"], new["a case"] = before[0].measure.case, now[0].measure.case
    elif {each.measure for each in before}.isdisjoint(each.measure for each in now):
        for traits, series in ((old, before), (new, now)):
            measures = (each.measure for each in series)
            spelt = (f"{m.title} ({m.unit}, {m.better} is better)" for m in measures)
            traits["the metric"] = first_few(sorted(spelt))
    advice = (
        ". Give hosts that stand in for each other one --machine" if old["machine"] != new["machine"] else ""
    )
    words = in_words(differing(old, new))
    return words + advice if words else "no good figure of these series is left; see `runner baseline accept`"
