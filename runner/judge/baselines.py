"""Finds each series' baseline in the history."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from runner.judge import levels
from runner.judge.levels import MEMORY, WINDOW, Past
from runner.judge.verdicts import Baseline
from runner.store.history import Entry, History, Scan
from runner.store.series import STATES, Series

# Both by a figure's state.
ALARM = np.array([state in ("regressed", "unconfirmed") for state in STATES])
GOOD = ~ALARM & (np.array(STATES) != "failed")
_UNCHECKED, _SAME, _FAILED = map(STATES.index, ("unchecked", "same", "failed"))


def counts(entry: Entry) -> bool:
    """A run that was cut off before its check may hold anything."""
    return bool(entry.run.finished or entry.run.check or entry.marks)


class _Decisions:
    """For each series, the latest of `runner baseline`'s decisions."""

    def __init__(self, series: Sequence[Series], scan: Scan) -> None:
        self.run = np.full(len(series), "", object)
        self.pinned = np.full(len(series), np.nan)
        marks = [(mark, entry, rows, found) for entry, rows, found in scan for mark in entry.marks]
        for mark, entry, rows, figures in sorted(marks, key=lambda item: item[0].time):
            chosen = figures["state"] != _FAILED
            if mark.cases is not None:
                chosen &= np.array([series[row].measure.case in mark.cases for row in rows], bool)
            if mark.action == "accept":  # one figure is a worse baseline than the many that it agrees with
                chosen &= figures["state"] != _SAME
            self.run[rows[chosen]] = entry.run.id
            self.pinned[rows[chosen]] = figures["value"][chosen] if mark.action == "pin" else np.nan


def _gather(
    series: Sequence[Series],
    tolerances: Sequence[float | None],
    decisions: _Decisions,
    depth: int,
    scan: Scan,
) -> Past:
    values = np.full((depth, len(series)), np.nan)
    unchecked = np.zeros(values.shape, bool)
    count, since = np.zeros(len(series), np.intp), np.full(len(series), depth)
    vouched = count.copy()  # the count at the last figure that a check or the user has passed
    for entry, rows, figures in scan:
        states = figures["state"]
        good, unseen = GOOD[states], states == _UNCHECKED
        if entry.marks:
            decided = decisions.run[rows] == entry.run.id
            good, unseen = good | decided, unseen & ~decided
            accepted = rows[decided & np.isnan(decisions.pinned[rows])]
            since[accepted] = count[accepted] + 1
        # Plain runs made while a series stood regressed, as to look into that, must not become its level.
        alarmed = rows[ALARM[states] & ~good]
        count[alarmed] = vouched[alarmed]
        good &= count[rows] < depth
        rows, unseen = rows[good], unseen[good]
        places = count[rows] * len(series) + rows
        values.put(places, figures["value"][good])
        unchecked.put(places, unseen)
        count[rows] += 1
        vouched[rows[~unseen]] = count[rows[~unseen]]
        if count.min(initial=depth) == depth:
            break
    values[np.arange(depth)[:, None] >= count] = np.nan
    higher = np.array([each.measure.better == "higher" for each in series], bool)
    return Past(values.T, unchecked.T, np.minimum(since, count), higher, np.array(tolerances, float))


def find(
    history: History, entries: Sequence[Entry], series: Sequence[Series], tolerances: Sequence[float | None]
) -> list[Baseline | None]:
    """The baseline that `entries`, oldest first, give each series."""
    machines, configs = {s.setup.machine for s in series}, {s.measure.config for s in series}
    usable = [
        entry
        for entry in reversed(entries)
        if counts(entry) and entry.run.machine_name in machines and not configs.isdisjoint(entry.configs)
    ]
    depth = max(WINDOW, min(len(usable), MEMORY))
    decisions = history.scan([entry for entry in usable if entry.marks], series, partial(_Decisions, series))
    past = history.scan(usable, series, partial(_gather, series, tolerances, decisions, depth))
    return list(map(_decided, levels.baselines(past), decisions.run, decisions.pinned.tolist()))


def _decided(baseline: Baseline | None, run: str, pinned: float) -> Baseline | None:
    if not run:
        return baseline
    if np.isnan(pinned):
        return baseline and replace(baseline, source=f"the history since accepted run {run}")
    return fixed_at(pinned, pinned_source(run), baseline)


def pinned_source(run_id: str) -> str:
    return f"pinned run {run_id}"


def fixed_at(value: float, source: str, history: Baseline | None) -> Baseline:
    """A level that is given from outside. The history still tells the series' noise."""
    return replace(history or Baseline(value), value=value, runs=1, drift=None, source=source)
