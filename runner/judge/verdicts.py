"""The verdict on one figure, and when a suspect has been measured often enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner.model import Better, Metric, Outcome, Verdict

TOLERANCE_PERCENT = 2.0
# A few runs say little about a series' noise.
YOUNG_RUNS = 5
YOUNG_TOLERANCE_PERCENT = 5.0
# Odd, so that the median is a figure that was measured.
MIN_FIGURES = 3
MAX_FIGURES = 7
# A change within this share of the threshold, on either side, is close. A real regression whose first
# figure was lucky is then still measured again.
_CLOSE = 0.25
# Until a series has this many runs, a suspect's own figures tell more of its noise than its history does.
_SETTLED_RUNS = 10
# Three standard deviations of normal noise, in median absolute deviations.
_SCATTER = 4.5
# More than a GPU's dip at its power cap takes from a window that catches one: 6% on an H100.
_DIP_PERCENT = 8.0


@dataclass(frozen=True, slots=True)
class Drift:
    """A median of recent runs follows a slow slide down. The best level that the series has held does not."""

    best: float
    noise_percent: float
    recent: tuple[float, ...]  # the last few good figures


@dataclass(frozen=True, slots=True)
class Baseline:
    value: float
    runs: int = 1  # that the value rests on
    age: int = 1  # good runs of the series
    noise_percent: float = 0.0  # the most that chance moves a figure
    scale: float | None = None  # stands for 100% in a series that is not all positive
    drift: Drift | None = None
    source: str = "the history"  # in words that follow "compared with"


def change_percent(value: float, base: float, better: Better, scale: float | None = None) -> float:
    """Positive is better. A time is read as a rate, so that both give one answer for one timing."""
    if scale is None and value > 0 and base > 0:
        share = (value / base if better == "higher" else base / value) - 1
    else:
        share = (value - base) / (scale or abs(base) or abs(value) or 1) * (1 if better == "higher" else -1)
    # Rounded, so that 98 against 100 is not past 2%; bounded, so that it can be stored.
    return round(max(-1e12, min(100 * share, 1e12)), 6) + 0.0


@dataclass(frozen=True, slots=True)
class Judge:
    """Judges the figures of one series."""

    baseline: Baseline
    better: Better
    tolerance_percent: float | None = None

    @property
    def _tolerance(self) -> float:
        if self.tolerance_percent is not None:
            return self.tolerance_percent
        return TOLERANCE_PERCENT if self.baseline.age >= YOUNG_RUNS else YOUNG_TOLERANCE_PERCENT

    @property
    def threshold_percent(self) -> float:
        # A level that rests on fewer runs than the series has, as a pinned one does, is itself noisy.
        looseness = math.sqrt(1 + 1 / self.baseline.runs - 1 / self.baseline.age)
        return max(self._tolerance, self.baseline.noise_percent * looseness)

    def _change(self, value: float, base: float) -> float:
        return change_percent(value, base, self.better, self.baseline.scale)

    def verdict(self, value: float, stretch: float = 1.0) -> Verdict:
        """`stretch` scales the thresholds."""
        baseline, tolerance = self.baseline, self._tolerance
        change, threshold = self._change(value, baseline.value), self.threshold_percent
        outcome: Outcome = "same"
        reason = None
        if change < -threshold * stretch:
            outcome = "regressed"
        elif drifted := self._drifted(value, stretch):
            return drifted
        elif change > threshold * stretch:
            outcome = "improved"
        elif abs(change) > tolerance:
            outcome, reason = "inconclusive", f"within the series' noise of {threshold:.1f}%"
        return Verdict(outcome, baseline.value, change, reason, round(threshold, 3), baseline.runs)

    def _drifted(self, value: float, stretch: float) -> Verdict | None:
        if not (drift := self.baseline.drift):
            return None
        threshold, change = max(self._tolerance, drift.noise_percent), self._change(value, drift.best)
        limit = -threshold * stretch
        if change >= limit or self._change(median([value, *drift.recent]), drift.best) >= limit:
            return None
        reason = "has drifted from the best level that it held"
        return Verdict("regressed", drift.best, change, reason, round(threshold, 3))

    def _fails(self, value: float, stretch: float = 1.0) -> bool:
        return self.verdict(value, stretch).outcome == "regressed"

    def _ends_fail(self, metric: Metric) -> list[bool]:
        return [self._fails(end) for end in metric.interval or [metric.value]]

    def _may_be_dips(self, measured: Sequence[Metric], middle: float) -> bool:
        """A small change that no figure shows over its whole interval, in a series not known to be calm."""
        small = self._change(middle, self.baseline.value) > -_DIP_PERCENT
        calm = self.baseline.age >= _SETTLED_RUNS and self.baseline.noise_percent <= self._tolerance
        return small and not calm and not any(all(self._ends_fail(metric)) for metric in measured)

    def wants_more(self, measured: Sequence[Metric]) -> bool:
        figures = [metric.value for metric in measured]
        middle = figures[median_position(figures, self.better)]
        if len(figures) == 1:
            return self._fails(middle, 1 - _CLOSE)
        if len(figures) < MIN_FIGURES or len(figures) >= MAX_FIGURES:
            return len(figures) < MIN_FIGURES
        if self._fails(middle) and self._may_be_dips(measured, middle):
            return True
        # The first figure was picked for being bad, so only the others can disagree.
        split = len({self._fails(figure) for figure in figures[1:]}) > 1
        return split or self._fails(middle, 1 - _CLOSE) != self._fails(middle, 1 + _CLOSE)

    def decide(self, measured: Sequence[Metric]) -> Metric:
        """The median of a metric's measurements, with its verdict."""
        figures = tuple(metric.value for metric in measured)
        middle = measured[median_position(figures, self.better)]
        verdict = self.verdict(middle.value)
        if len(figures) > 1:
            verdict = replace(verdict, figures=figures)
        if verdict.outcome == "regressed" and len(figures) < MIN_FIGURES:
            reason = "looks regressed, but was not measured again"
            verdict = replace(verdict, outcome="inconclusive", reason=reason, unconfirmed=True)
        elif verdict.outcome == "regressed" and self._is_scatter(figures, middle.value):
            verdict = replace(verdict, outcome="inconclusive", reason="its own figures differ by as much")
        elif verdict.outcome == "regressed" and self._was_dips(measured, middle.value):
            verdict = replace(verdict, outcome="inconclusive", reason="only its unsteady figures fail")
        return replace(middle, verdict=verdict)

    def _was_dips(self, measured: Sequence[Metric], middle: float) -> bool:
        one_passed = any(not any(self._ends_fail(metric)) for metric in measured[1:])
        return one_passed and len(measured) == MAX_FIGURES and self._may_be_dips(measured, middle)

    def _is_scatter(self, figures: Sequence[float], middle: float) -> bool:
        if self.baseline.age >= _SETTLED_RUNS or all(map(self._fails, figures)):
            return False
        return abs(middle - self.baseline.value) < _SCATTER * median(abs(each - middle) for each in figures)


def median_position(figures: Sequence[float], better: Better) -> int:
    """Of an even number, the better of the middle two."""
    worst_first = sorted(range(len(figures)), key=figures.__getitem__, reverse=better == "lower")
    return worst_first[len(figures) // 2]
