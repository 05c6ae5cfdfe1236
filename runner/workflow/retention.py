"""Prunes the history, without changing the verdict on anything that stands red."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from runner.exports.table import grouped
from runner.judge import baselines
from runner.judge.baselines import ALARM, FAILED, GOOD, UNCHECKED
from runner.judge.known import has_expired
from runner.judge.levels import MEMORY, WINDOW
from runner.judge.upgrades import lineage
from runner.store.history import Entry, History, Trend
from runner.store.journal import Busy, Journal
from runner.store.series import device_key

_DOOMED = ".pruned-"  # starts the name of a run's folder while it is being deleted


def _first_alarm(trend: Trend, is_night: Sequence[bool]) -> int | None:
    """Returns the position of the alarm with which a standing regression began, if the series has one."""
    judged = np.flatnonzero((trend.states != UNCHECKED) & (trend.states != FAILED))
    alarm = ALARM[trend.states[judged]]
    # A look with other settings may pass while the nights still fail.
    cleared = judged[~alarm & np.take(is_night, trend.runs[judged])].max(initial=-1)
    standing = judged[alarm & (judged > cleared)]
    return int(standing[0]) if standing.size else None


def _needed_by_regressions(history: History, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yields the runs without which a series that stands regressed would start afresh at its slow level."""
    red = [entry for entry in entries if entry.is_red or entry.outcomes.get("known")]
    alarmed = {trend.series.measure for trend in history.trends(red) if ALARM[trend.states].any()}
    trends = history.trends(entries, wanted=alarmed.__contains__) if alarmed else []
    is_night = [entry.run.is_night for entry in entries]
    alarms = {trend.series: _first_alarm(trend, is_night) for trend in trends}
    standing = {lineage(series) for series, first in alarms.items() if first is not None}
    trends = [trend for trend in trends if lineage(trend.series) in standing]
    found = baselines.find(history, entries, [trend.series for trend in trends], [None] * len(trends))
    for trend, baseline in zip(trends, found, strict=True):
        first = alarms[trend.series]
        has_drifted = baseline and baseline.recent is not None
        good = np.flatnonzero(GOOD[trend.states[:first]])[-(MEMORY if has_drifted else WINDOW) :]
        # The first alarm keeps the unchecked runs after it out of the baseline.
        yield from (entries[run] for run in trend.runs[good if first is None else [*good, first]])


def _needed_by_missing_series(history: History, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yields the last night that measured each series which a latest check found missing."""
    nights = [entry for entry in entries if entry.run.is_night]
    checks = {_kind(entry): entry.run.check for entry in nights if entry.run.check}
    if cases := {each.id for check in checks.values() for each in check.missing}:
        seen = history.last_seen(nights[::-1])
        yield from (entry for series, entry in seen.items() if series.measure.case in cases)


def _kind(entry: Entry) -> str:
    """Returns the group in which `--keep` counts a run, so that looks and trials push no night out."""
    run = entry.run
    devices = sorted(device_key(run, key) for key in run.environment["devices"])
    flags = [run.request.get(key) or None for key in ("filters", "timing")]
    usable = baselines.counts(entry) and "passed" in entry.statuses
    return repr((run.machine_name, sorted(entry.configs), devices, flags, usable, run.is_night, run.is_trial))


def expendable(
    history: History, entries: Sequence[Entry], keep: int | None, days: float | None
) -> list[Entry]:
    """Returns the runs that are neither among the last `keep` of their kind nor younger than `days`."""
    cutoff = "~" if days is None else (datetime.now(UTC) - timedelta(days=days)).isoformat()
    groups = grouped((_kind(entry), entry) for entry in entries)
    old = {entry.name for group in groups.values() for entry in group[: max(0, len(group) - (keep or 0))]}
    old &= {
        entry.name for entry in entries if entry.run.started < cutoff and all(map(has_expired, entry.marks))
    }
    everything = history.entries()
    for machine in {entry.run.machine_name for entry in entries if entry.name in old}:
        own = [entry for entry in everything if entry.run.machine_name == machine]
        # The next night is judged without the experiments, so they must not take the place of its runs.
        for_nights = baselines.without_experiments(own, ())
        for needed in (
            _needed_by_regressions(history, own),
            _needed_by_regressions(history, for_nights) if len(for_nights) < len(own) else (),
            _needed_by_missing_series(history, own),
        ):
            old -= {entry.name for entry in needed}
    return [entry for entry in entries if entry.name in old]


def _delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


def remove(results: Path, entries: Sequence[Entry], say: Callable[[str], None]) -> list[Entry]:
    """Deletes the runs, and what a prune that was killed left of others. Returns the runs that it deleted."""
    for parent in {results, *((results / entry.name).parent for entry in entries)}:
        for doomed in parent.glob(f"{_DOOMED}*"):
            with suppress(OSError):  # another prune may be deleting it
                _delete(doomed)
    removed = []
    for entry in entries:
        folder = results / entry.name
        try:
            with Journal(folder):  # refuses a run that is still going
                # Out of sight first, so that a kill leaves no half of a run.
                doomed = folder.rename(folder.with_name(_DOOMED + folder.name))
        except Busy as error:
            say(f"Kept {error}")
            continue
        _delete(doomed)
        removed.append(entry)
    return removed
