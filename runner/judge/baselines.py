"""Finds each series' baseline in the history."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from runner.judge import levels
from runner.judge.levels import MEMORY, WINDOW, Counts, Past
from runner.judge.verdicts import HISTORY, YOUNG_TOLERANCE_PERCENT, Baseline
from runner.model.runs import time_order
from runner.store.history import Entry, History, Scan
from runner.store.series import STATES, Series

# Both are indexed by a figure's state.
ALARM = np.array([state in ("regressed", "unconfirmed", "too noisy") for state in STATES])
GOOD = ~ALARM & (np.array(STATES) != "failed")
UNCHECKED, _SAME, FAILED = map(STATES.index, ("unchecked", "same", "failed"))


def counts(entry: Entry) -> bool:
    """Whether a run's figures may be used. One that was cut off before its check may hold anything."""
    return bool(entry.run.finished or entry.run.check or entry.marks)


def without_experiments(entries: Sequence[Entry], sets: Sequence[str]) -> list[Entry]:
    """Leaves out each `runner run` with a --set other than `sets`, if its configs have had a night.

    Such a run may have measured anything, and three of them would make a level that the nights never held.
    """
    nightly = {(e.run.machine_name, name) for e in entries if e.run.is_night for name in e.configs}

    def is_experiment(entry: Entry) -> bool:
        differs = list(entry.run.request.get("sets") or ()) not in ([], list(sets))
        has_nights = all((entry.run.machine_name, name) in nightly for name in entry.configs)
        return differs and has_nights and not entry.run.is_night and not entry.marks

    return [entry for entry in entries if not is_experiment(entry)]


def relevant(entries: Sequence[Entry], series: Sequence[Series]) -> list[Entry]:
    """Returns the runs that may hold figures of these series, newest first."""
    machines, configs = {s.setup.machine for s in series}, {s.measure.config for s in series}
    return [
        entry
        for entry in reversed(entries)
        if counts(entry) and entry.run.machine_name in machines and not configs.isdisjoint(entry.configs)
    ]


class _Decisions:
    """For each series, the latest run that was accepted or pinned."""

    def __init__(self, series: Sequence[Series], scan: Scan) -> None:
        self.run = np.full(len(series), "", object)
        self.pinned = np.full(len(series), np.nan)
        marks = [(mark, entry, rows, found) for entry, rows, found in scan for mark in entry.marks]
        for mark, entry, rows, figures in sorted(marks, key=lambda item: time_order(item[0].time)):
            chosen = (figures["state"] != FAILED) & (mark.action != "known")
            if mark.cases is not None:
                chosen &= np.array([series[row].measure.case in mark.cases for row in rows], bool)
            if mark.action == "accept":  # one figure is a worse baseline than the many that it agrees with
                chosen &= figures["state"] != _SAME
            self.run[rows[chosen]] = entry.run.id
            self.pinned[rows[chosen]] = figures["value"][chosen] if mark.action == "pin" else np.nan


class GoodRuns:
    """Collects the good figures of many series, from runs that are added newest first."""

    def __init__(self, series: int, runs: int) -> None:
        self._depth = max(WINDOW, min(runs, MEMORY))
        self._values, self._firsts = np.full((2, self._depth, series), np.nan)
        self._unchecked = np.zeros(self._values.shape, bool)
        self._count, self._since = np.zeros(series, np.intp), np.full(series, self._depth)
        self._checked = self._count.copy()  # the count at the last figure that a check or the user passed

    @property
    def is_full(self) -> bool:
        return bool(self._count.min(initial=self._depth) == self._depth)

    def start_afresh(self, rows: Counts) -> None:
        """Makes the run that is added next the first that counts towards these series' levels."""
        self._since[rows] = self._count[rows] + 1

    def add(self, rows: Counts, values: levels.Floats, firsts: levels.Floats, states: Counts) -> None:
        count, good, alarm = self._count, GOOD[states], ALARM[states]
        if alarm.any():
            # Unchecked runs made while a series stood regressed, as to look into that, do not count.
            count[rows[alarm]] = self._checked[rows[alarm]]
            # A small loss that went away again shows how far the series moves by itself.
            newest = np.where(count[rows] > 0, self._values[0, rows], np.nan)
            good |= alarm & (np.abs(values - newest) < np.abs(newest) * YOUNG_TOLERANCE_PERCENT / 100)
        good &= count[rows] < self._depth
        rows, unchecked = rows[good], states[good] == UNCHECKED
        places = count[rows] * len(count) + rows
        self._values.put(places, values[good])
        self._firsts.put(places, firsts[good])
        self._unchecked.put(places, unchecked)
        count[rows] += 1
        self._checked[rows[~unchecked]] = count[rows[~unchecked]]

    def baselines(self, higher: Sequence[bool], tolerances: Sequence[float | None]) -> list[Baseline | None]:
        unused = np.arange(self._depth)[:, None] >= self._count
        self._values[unused] = self._firsts[unused] = np.nan
        tables = self._values.T, self._firsts.T, self._unchecked.T, np.minimum(self._since, self._count)
        return levels.baselines(Past(*tables, np.array(higher, bool), np.array(tolerances, float)))


def _good_runs(series: int, runs: int, decisions: _Decisions, scan: Scan) -> GoodRuns:
    found = GoodRuns(series, runs)
    for entry, rows, figures in scan:
        states = figures["state"]
        if entry.marks:
            decided = decisions.run[rows] == entry.run.id
            states = np.where(decided, _SAME, states)
            found.start_afresh(rows[decided & np.isnan(decisions.pinned[rows])])
        found.add(rows, figures["value"], figures["first"], states)
        if found.is_full:
            break
    return found


def find(
    history: History, entries: Sequence[Entry], series: Sequence[Series], tolerances: Sequence[float | None]
) -> list[Baseline | None]:
    """Returns the baseline that `entries`, oldest first, give each series."""
    usable = relevant(entries, series)
    decisions = history.scan([entry for entry in usable if entry.marks], series, partial(_Decisions, series))
    good = history.scan(usable, series, partial(_good_runs, len(series), len(usable), decisions))
    found = good.baselines([each.measure.better == "higher" for each in series], tolerances)
    decided = map(_decided, found, decisions.run, decisions.pinned.tolist())
    return [
        None if each.measure.better == "none" else base for each, base in zip(series, decided, strict=True)
    ]


def _decided(baseline: Baseline | None, run: str, pinned: float) -> Baseline | None:
    if not run:
        return baseline
    if np.isnan(pinned):
        return baseline and replace(baseline, source=f"{HISTORY} since accepted run {run}")
    return fixed_at(pinned, pinned_source(run), baseline)


def describe_sources(sources: Collection[str]) -> str:
    """Says what a run was compared with. Histories that start at different runs are all "the history"."""
    histories = [source for source in sources if source.startswith(HISTORY)]
    others = [source for source in sources if source not in histories]
    return " and ".join([HISTORY, *others] if len(histories) > 1 else sources) or "nothing"


def pinned_source(run_id: str) -> str:
    return f"pinned run {run_id}"


def fixed_at(value: float, source: str, history: Baseline | None) -> Baseline:
    """Returns a baseline at a given level, with the noise that the series' history shows."""
    return replace(
        history or Baseline(value), value=value, runs=1, best_case=None, recent=None, source=source
    )
