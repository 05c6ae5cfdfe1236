"""Explains why series have no baseline although their config has a history."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from runner.errors import first_few
from runner.judge import baselines
from runner.judge.baselines import FAILED, counts
from runner.judge.summary import differing, in_words
from runner.judge.upgrades import lineage, restart_reason, users_setup
from runner.judge.verdicts import CEILING_PERCENT, Judge
from runner.store.history import Entry, History
from runner.store.series import Series, Setup


@dataclass(frozen=True)
class Restart:
    """A series that continues one which an earlier release of runner measured differently."""

    reason: str
    judge: Judge  # against the earlier series, and only for a loss that the upgrade cannot explain


def by_upgrade(
    history: History, entries: Sequence[Entry], tolerances: Mapping[Series, float | None]
) -> dict[Series, Restart]:
    """Returns those of the new series in `tolerances` that an upgrade of runner has restarted."""
    related: dict[tuple[Setup, str], list[Setup]] = {}
    for setup, config in product(history.setups(), {series.measure.config for series in tolerances}):
        related.setdefault((users_setup(setup, config), config), []).append(setup)
    former = {
        Series(setup, series.measure): series
        for series in tolerances
        for setup in related.get((lineage(series).setup, series.measure.config), ())
        if setup != series.setup
    }
    found = baselines.find(history, entries, list(former), [tolerances[each] for each in former.values()])
    restarts = {}
    for (old, new), baseline in zip(former.items(), found, strict=True):
        if baseline:
            judge = Judge(baseline, new.measure.better, max(CEILING_PERCENT, tolerances[new] or 0))
            restarts[new] = Restart(restart_reason(old.setup, new.setup, new.measure.config), judge)
    return restarts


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
    """Returns the config's last run that has figures, on the same machine if possible, and their series."""
    config = like.measure.config
    usable = [entry for entry in entries if config in entry.configs and counts(entry)]
    usable.sort(key=lambda entry: entry.run.machine_name == like.setup.machine)
    for entry in reversed(usable):
        trends = history.trends([entry]) if entry.statuses.get("passed") else []
        if before := [
            t.series for t in trends if t.series.measure.config == config and t.states[0] != FAILED
        ]:
            return entry, before
    return None


def mismatch(history: History, entries: Sequence[Entry], series: Sequence[Series]) -> str | None:
    """Returns why none of a config's series has a baseline, or None if the config has no history."""
    last = _last_series(history, entries, series[0])
    return last and f"against run {last[0].run.id}, {_what_differs(last[1], series)}"


def notes(history: History, entries: Sequence[Entry], series: Sequence[Series]) -> list[str]:
    """Returns a note on those of a config's new series whose cases are not new."""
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
