"""The past of each series that the page shows, packed small, with marks where its environment changed."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from runner.exports.digest import change_texts
from runner.exports.table import grouped
from runner.exports.text import pairs
from runner.judge.summary import differences
from runner.model import Run
from runner.store.history import Entry, History, Trend
from runner.store.series import STATES, Series, device_key

MAX_RUNS = 400  # a year of nights, with some run twice
# At 5.3 bytes each. A year of 1,000 cases with three metrics fits.
MAX_FIGURES = 1_250_000
_FEWEST_RUNS = 30
_FAILED, _REGRESSED = STATES.index("failed"), STATES.index("regressed")


@dataclass
class Trends:
    positions: dict[Series, int] = field(default_factory=dict)  # in `packed`
    packed: list[dict[str, Any]] = field(default_factory=list)
    timelines: list[dict[str, Any]] = field(default_factory=list)
    notice: str | None = None  # what was left out to keep the file small


def on_device(run: Run, device_id: str) -> Run:
    """Returns the run's header, as if it had used this one device."""
    facts = run.environment.get("devices", {}).get(device_id, {})
    return replace(run, results=(), environment={**run.environment, "devices": {device_id: facts}})


def _timeline(runs: Sequence[Run]) -> dict[str, Any]:
    # Labels name a commit or a build, and so differ every night; they are told on hover instead.
    bare = [replace(run, labels={}) for run in runs]
    changes = ((at, change_texts(differences(*pair))) for at, pair in enumerate(pairwise(bare), start=1))
    return {
        "runs": [run.id for run in runs],
        "times": [run.started[:23] for run in runs],
        "labels": [pairs(run.labels, ", ") for run in runs],
        "marks": [(at, found) for at, found in changes if found],
    }


def _pack(trend: Trend, places: Any, length: int) -> dict[str, Any] | None:
    """`places` gives each entry's position on the timeline, or -1."""
    at = places[trend.runs]
    kept = (at >= 0) & (trend.states != _FAILED)
    if kept.sum() < 2:
        return None
    values = np.full(length, np.nan, "<f4")
    with np.errstate(over="ignore"):
        values[at[kept]] = trend.values[kept]
    regressed = at[kept & (trend.states == _REGRESSED)].tolist()
    return {"values": base64.b64encode(values.tobytes()).decode(), "regressed": regressed}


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


def gather(history: History, wanted: Mapping[Series, bool]) -> Trends:
    """Collects trends. `wanted` says of each series whether it is the one shown for its case."""
    homes = grouped(((series.setup.machine, series.measure.config), series) for series in wanted)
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
        found = [
            t for t in history.trends(entries) if t.series.measure.config == config and t.series in shown
        ]
        places = (((trend.series.setup.device, trend.series.setup.backend), trend) for trend in found)
        for (device, _), own in grouped(places).items():
            _add(trends, entries, device, own)
    return trends


def _add(trends: Trends, entries: Sequence[Entry], device: str, found: Sequence[Trend]) -> None:
    """Adds one device's trends, with a timeline of the runs that measured any of them."""
    runs = {
        index: on_device(entries[index].run, key)
        for index in np.flatnonzero(np.bincount(np.concatenate([trend.runs for trend in found]))).tolist()
        for key in entries[index].run.environment.get("devices", {})
        if device_key(entries[index].run, key) == device
    }
    places = np.full(len(entries), -1)
    places[list(runs)] = range(len(runs))
    for trend in found:
        if packed := _pack(trend, places, len(runs)):
            trends.positions[trend.series] = len(trends.packed)
            trends.packed.append(packed | {"timeline": len(trends.timelines)})
    trends.timelines.append(_timeline(list(runs.values())))
