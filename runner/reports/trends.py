"""Packs the past of each series that the page shows, with its gaps, decisions and changes of environment."""

import base64
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.exports.digest import change_texts
from runner.exports.table import grouped
from runner.exports.text import pairs
from runner.judge.missing import cases_matching
from runner.judge.summary import differences
from runner.model import Run
from runner.reports.counts import alarms
from runner.reports.decisions import acceptance, covers
from runner.reports.latest import could_not_start
from runner.store.history import Entry, History, Trend
from runner.store.series import STATES, Series, device_key

MAX_RUNS = 400  # a year of nights, with some run twice
# At 5.3 bytes each. A year of 1,000 cases with three metrics fits.
MAX_FIGURES = 1_250_000
_FEWEST_RUNS = 30
_FAILED, _REGRESSED, _SAME, _NOISY, _UNCONFIRMED = map(
    STATES.index, ("failed", "regressed", "same", "too noisy", "unconfirmed")
)
# Among packed figures, this stands for a run that should have had one. NaN stands for a run that need not.
GAP = -np.inf


class CaseKey(NamedTuple):
    machine: str
    device: str  # as the history knows it
    case: str


@dataclass
class Trends:
    positions: dict[Series, int] = field(default_factory=dict)  # in `packed`
    last_series: dict[CaseKey, Series] = field(default_factory=dict)  # of cases that have no figure now
    packed: list[dict[str, Any]] = field(default_factory=list)
    timelines: list[dict[str, Any]] = field(default_factory=list)
    notice: str | None = None  # what was left out to keep the file small


def on_device(run: Run, device_id: str) -> Run:
    """Returns the run's header, as if it had used this one device."""
    facts = run.environment.get("devices", {}).get(device_id, {})
    return replace(run, results=(), environment={**run.environment, "devices": {device_id: facts}})


class _Timeline:
    """The runs of one config on one device and back end, and the nights that measured nothing at all."""

    def __init__(self, entries: Sequence[Entry], device: str, found: Sequence[Trend]) -> None:
        measured = np.bincount(np.concatenate([trend.runs for trend in found]), minlength=len(entries))
        self._entries: list[Entry] = []
        self._headers: dict[int, Run] = {}
        self._places = np.full(len(entries), -1)  # each entry's position on the timeline
        for index, entry in enumerate(entries):
            run = entry.run
            key = next((k for k in run.environment.get("devices", {}) if device_key(run, k) == device), None)
            is_lost = run.is_night and not entry.statuses.get("passed") and (key or could_not_start(run))
            if measured[index] or is_lost:
                self._places[index] = at = len(self._entries)
                self._entries.append(entry)
                # Labels name a commit or a build, and so differ every night. They are shown on hover.
                self._headers |= {at: replace(on_device(run, key), labels={})} if key else {}
        self._cases = [trend.series.measure.case for trend in found if trend.headline]
        self._is_whole = np.array(
            [e.run.is_night and not e.run.request.get("filters") for e in self._entries]
        )
        self._selected = dict(self._selections())
        self._accepts = [
            (at, mark) for at, e in enumerate(self._entries) for mark in e.marks if mark.action == "accept"
        ]

    def _selections(self) -> Iterator[tuple[int, set[str]]]:
        """Yields the cases that each red night with a --filter set out to run."""
        known: dict[tuple[str, ...], set[str]] = {}
        for at, entry in enumerate(self._entries):
            filters = tuple(entry.run.request.get("filters") or ())
            if filters and entry.run.is_night and entry.is_red:
                if filters not in known:
                    known[filters] = cases_matching(self._cases, filters)
                yield at, known[filters]

    def data(self) -> dict[str, Any]:
        runs = [entry.run for entry in self._entries]
        changes = (
            (at, change_texts(differences(before, after)))
            for (_, before), (at, after) in pairwise(self._headers.items())
        )
        return {
            "runs": [run.id for run in runs],
            "times": [run.started[:23] for run in runs],
            "labels": [pairs(run.labels, ", ") for run in runs],
            "alarms": [", ".join(alarms(entry)) for entry in self._entries],
            "marks": [(at, found) for at, found in changes if found],
        }

    def _is_due(self, case: str) -> NDArray[np.bool_]:
        due = self._is_whole.copy()
        due[[at for at, cases in self._selected.items() if case in cases]] = True
        return due

    def pack(self, trend: Trend) -> dict[str, Any] | None:
        """Returns a series' figures and marks, or None if there is too little for a trend."""
        at, states, case = self._places[trend.runs], trend.states, trend.series.measure.case
        passed = states != _FAILED
        values = np.where(self._is_due(case), GAP, np.nan).astype("<f4")
        values[: at[0]] = np.nan
        with np.errstate(over="ignore"):
            values[at] = np.where(passed, trend.values, GAP)
        if not passed.any() or np.count_nonzero(~np.isnan(values)) < 2:
            return None
        marks = {
            "regressed": at[states == _REGRESSED].tolist(),
            "doubtful": at[(states == _NOISY) | (states == _UNCONFIRMED)].tolist(),
            "accepted": [
                (place, acceptance(mark))
                for place, mark in self._accepts
                if covers(mark, case) and place in at[passed & (states != _SAME)]
            ],
        }
        return {"values": base64.b64encode(values.tobytes()).decode()} | {k: v for k, v in marks.items() if v}


def _affordable(wanted: Mapping[Series, bool], length: int) -> tuple[Collection[Series], int, str | None]:
    """Returns the series and number of runs that fit the file. Secondary metrics are dropped first."""
    if len(wanted) * length <= MAX_FIGURES:
        return wanted, length, None
    chief = [series for series, is_chief in wanted.items() if is_chief][: MAX_FIGURES // _FEWEST_RUNS]
    length = min(length, MAX_FIGURES // max(1, len(chief)))
    return (
        set(chief),
        length,
        f"To keep this file small, trends show one metric of each case, over {length} runs.",
    )


def _last_series(found: Sequence[Trend], lost: Collection[CaseKey]) -> dict[CaseKey, Series]:
    """Returns for each lost case the headline series in which it last passed."""
    passed = (t for t in found if lost and t.headline and (t.states != _FAILED).any())
    last = {}
    for trend in sorted(passed, key=lambda trend: trend.runs[trend.states != _FAILED][-1]):
        setup, measure = trend.series
        if (key := CaseKey(setup.machine, setup.device, measure.case)) in lost:
            last[key] = trend.series
    return last


def gather(history: History, wanted: Mapping[Series, bool], lost: Collection[CaseKey] = ()) -> Trends:
    """Collects the trends of the `wanted` series, and one of each case that is `lost`: failed or missing.

    `wanted` says of each series whether it is the one shown for its case.
    """
    homes = {(series.setup.machine, series.measure.config): None for series in wanted}
    homes |= {(key.machine, key.case.partition("/")[0]): None for key in sorted(lost)}
    # A run dated in the future would stretch the time axis until nothing else could be seen.
    pasts = {
        (machine, config): [
            e for e in history.entries(config, machine, last=MAX_RUNS) if not e.run.is_misdated
        ]
        for machine, config in homes
    }
    shown, length, notice = _affordable(wanted, max(map(len, pasts.values()), default=0))
    trends = Trends(notice=notice)
    for (_, config), past in pasts.items():
        entries = past[-length:]
        found = [trend for trend in history.trends(entries) if trend.series.measure.config == config]
        trends.last_series |= _last_series(found, lost)
        last = set(trends.last_series.values())
        places = (((trend.series.setup.device, trend.series.setup.backend), trend) for trend in found)
        for (device, _), own in grouped(places).items():
            if drawn := [trend for trend in own if trend.series in shown or trend.series in last]:
                _add(trends, _Timeline(entries, device, own), drawn)
    return trends


def _add(trends: Trends, timeline: _Timeline, found: Sequence[Trend]) -> None:
    for trend in found:
        if packed := timeline.pack(trend):
            trends.positions[trend.series] = len(trends.packed)
            trends.packed.append(packed | {"timeline": len(trends.timelines)})
    trends.timelines.append(timeline.data())
