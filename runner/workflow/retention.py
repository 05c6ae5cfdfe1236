"""The user's decisions about the history: which run is the baseline, and which runs may go."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from runner.errors import UsageError
from runner.exports.table import grouped
from runner.judge import baselines
from runner.judge.levels import WINDOW
from runner.judge.verdicts import Baseline, Judge
from runner.model import Case, Result, Run, timestamp
from runner.plan.expand import select
from runner.store.history import Entry, History
from runner.store.journal import Busy, Journal, read_run
from runner.store.plans import tolerances_of
from runner.store.series import STATES, Series, device_key, series_of

_UNJUDGED = np.array([state in ("unchecked", "failed") for state in STATES])


def _chosen(run: Run, filters: Sequence[str]) -> list[Result]:
    passed = [result for result in run.results if result.status == "passed"]
    if not passed:
        raise UsageError(f"no case passed in run {run.id}")
    cases = select([Case(r.id, r.config, r.suite, r.workload, r.params) for r in passed], filters)
    ids = {case.id for case in cases}
    return [result for result in passed if result.id in ids]


def mark(
    folder: Path, results: Path, action: Literal["accept", "pin"], filters: Sequence[str]
) -> list[Result]:
    """Writes the decision in the run's journal, and so it travels with the run. Gives the cases concerned."""
    run = read_run(folder)
    with History(results) as history:
        entry = next((entry for entry in history.entries() if entry.run.id == run.id), None)
    if entry is None:
        raise UsageError(f"{folder} is no part of the history in {results}; copy it there, or pass --results")
    chosen = _chosen(run, filters)
    cases = {"cases": sorted({result.id for result in chosen})} if filters else {}
    with Journal(results / entry.name) as journal:
        journal.append("baseline", action=action, time=timestamp(), **cases)
    return chosen


def unmark(results: Path, entries: Sequence[Entry], actions: Sequence[str]) -> list[Entry]:
    """Takes back these kinds of decision. Gives the runs that had one."""
    marked = [entry for entry in entries if any(mark.action in actions for mark in entry.marks)]
    for entry in marked:
        with Journal(results / entry.name) as journal:
            journal.append("baseline", action="clear", time=timestamp(), of=actions)
    return marked


@dataclass(frozen=True)
class SeriesBaseline:
    series: Series
    baseline: Baseline | None
    threshold_percent: float | None


def series_baselines(folder: Path, history: History, filters: Sequence[str]) -> list[SeriesBaseline]:
    """What the next run of this run's cases would be judged against."""
    run = read_run(folder)
    tolerance = tolerances_of(run)
    pairs = [(each, tolerance(result)) for result in _chosen(run, filters) for each in series_of(run, result)]
    found = baselines.find(
        history, history.entries(), [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    )
    return [
        SeriesBaseline(
            series, base, Judge(base, series.measure.better, allowed).threshold_percent if base else None
        )
        for (series, allowed), base in zip(pairs, found, strict=True)
    ]


def _needed(history: History, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Without its alarm and its last good runs, a series that stands regressed would start afresh, slow."""
    red = [e for e in entries if e.run.check and (e.outcomes.get("regressed") or e.run.check.problems)]
    alarmed = {trend.series.measure for trend in history.trends(red) if baselines.ALARM[trend.states].any()}
    for trend in history.trends(entries, wanted=alarmed.__contains__) if alarmed else ():
        judged = np.flatnonzero(~_UNJUDGED[trend.states])
        if judged.size and baselines.ALARM[trend.states[judged[-1]]]:
            passed = judged[~baselines.ALARM[trend.states[judged]]].max(initial=-1)
            first = judged[judged > passed][0]  # of the alarms, which bars the plain runs after it
            good = np.flatnonzero(baselines.GOOD[trend.states[:first]])[-WINDOW:]
            yield from (entries[run] for run in trend.runs[[*good, first]])


def _kind(entry: Entry) -> str:
    """A few quick looks, or runs that broke off, must not push the nights out."""
    run = entry.run
    devices = sorted(device_key(run, key) for key in run.environment["devices"])
    how = [run.request.get(key) or None for key in ("filters", "timing")]
    usable = baselines.counts(entry) and "passed" in entry.statuses
    return repr((run.machine_name, sorted(entry.configs), devices, how, usable))


def expendable(
    history: History, entries: Sequence[Entry], keep: int | None, days: float | None
) -> list[Entry]:
    """Those that are neither among the last `keep` of their kind, nor younger than `days`."""
    cutoff = "~" if days is None else (datetime.now(UTC) - timedelta(days=days)).isoformat()
    groups = grouped((_kind(entry), entry) for entry in entries)
    old = {entry.name for group in groups.values() for entry in group[: max(0, len(group) - (keep or 0))]}
    old &= {entry.name for entry in entries if entry.run.started < cutoff and not entry.marks}
    everything = history.entries()
    for machine in {entry.run.machine_name for entry in entries if entry.name in old}:
        own = [entry for entry in everything if entry.run.machine_name == machine]
        old -= {entry.name for entry in _needed(history, own)}
    return [entry for entry in entries if entry.name in old]


def remove(results: Path, entries: Sequence[Entry], say: Callable[[str], None]) -> list[Entry]:
    removed = []
    for entry in entries:
        folder = results / entry.name
        try:
            with Journal(folder):  # refuses a run that is still going
                # Out of sight first, so that a kill leaves no half of a run.
                doomed = folder.rename(folder.with_name(f".pruned-{folder.name}"))
        except Busy as error:
            say(f"Kept {error}")
            continue
        if doomed.is_symlink():
            doomed.unlink()
        else:
            shutil.rmtree(doomed)
        removed.append(entry)
    return removed
