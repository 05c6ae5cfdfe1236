"""Lays out the forest plot of a paired comparison: each change as a point on its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from runner.exports.links import fragment
from runner.exports.paired import interval_text, signed, worst_first
from runner.exports.series import device_labels
from runner.exports.text import category_text
from runner.model import Run

_MAX_ROWS = 200
# The axis reaches the first of these that holds every change, in percent. Intervals may run off it.
_REACHES = (4, 10, 20, 50, 100)
_STATES = {"regressed": "bad", "too noisy": "slow", "improved": "good"}


@dataclass(frozen=True)
class ForestRow:
    """Positions are percentages of the plot's width."""

    name: str
    state: str  # a class of the style sheet
    text: str
    point: float
    interval: tuple[float, float]
    tolerance: tuple[float, float]
    link: str = ""  # to its case; a suite's mean has none


@dataclass(frozen=True)
class Forest:
    rows: Sequence[ForestRow]
    ticks: Sequence[tuple[float, str]]
    left_out: int


def forest_of(run: Run) -> Forest:
    changes, devices = worst_first(run), device_labels(run)
    widest = max(
        (max(abs(c.verdict.change_percent or 0), c.verdict.threshold_percent or 0) for c in changes),
        default=0,
    )
    reach = next((each for each in _REACHES if each >= 1.2 * widest), _REACHES[-1])

    def place(percent: float) -> float:
        return round(50 + 48 * max(-1, min(percent / reach, 1)), 2)

    def row(
        name: str,
        state: str,
        change: float,
        interval: tuple[float, float] | None,
        tolerance: float,
        word: str,
        link: str = "",
    ) -> ForestRow:
        low, high = interval or (-math.inf, math.inf)
        text = f"{signed(change)} ({interval_text(interval)}) {word}"
        band = place(-tolerance), place(tolerance)
        return ForestRow(name, state, text, place(change), (place(low), place(high)), band, link)

    rows, tolerances = [], {}
    for change in changes:
        result, verdict = change.result, change.verdict
        tolerance = tolerances[result.config, result.averaged_as] = verdict.threshold_percent or 0
        name = f"{result.id} {change.metric.title}" + f" on {devices[result.device]}" * (len(devices) > 1)
        state, word = _STATES.get(verdict.category, "idle"), category_text(change.metric)
        link = fragment(run, result.id, result.device, change.metric.title)
        rows.append(
            row(name, state, verdict.change_percent or 0, verdict.interval_percent, tolerance, word, link)
        )
    means = [
        row(
            f"{suite.config}/{suite.suite}: mean of {suite.cases}"
            + f" on {devices[suite.device]}" * (len(devices) > 1),
            "bad" if suite.regressed else "idle",
            suite.change_percent,
            suite.interval_percent,
            tolerances[suite.config, suite.suite],
            "REGRESSED" if suite.regressed else "",
        )
        for suite in (run.check.suites if run.check else ())
        if suite.cases > 1
    ]
    ticks = [
        (place(share * reach), f"{share * reach:+g}%" if share else "0") for share in (-1, -0.5, 0, 0.5, 1)
    ]
    return Forest([*rows[:_MAX_ROWS], *means], ticks, max(0, len(rows) - _MAX_ROWS))
