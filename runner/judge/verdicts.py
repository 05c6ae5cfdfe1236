"""The verdict on one series' figures, and whether it needs more of them.

A figure that is near or past the threshold is measured again, and the median decides. The threshold is the
tolerance, widened to the series' noise but never past the ceiling. A loss as large as the ceiling that can
be neither confirmed nor ruled out is too noisy to judge.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.model import Better, Metric, Outcome, Verdict

TOLERANCE_PERCENT = 2.0
# A few runs say little about a series' noise.
YOUNG_RUNS = 5
YOUNG_TOLERANCE_PERCENT = 5.0
# No noise excuses a loss this large. Only a wider tolerance raises it.
CEILING_PERCENT = 15.0
# Odd, so that the median is a figure that was measured.
MIN_FIGURES = 3
MAX_FIGURES = 7
# A change within this share of the threshold is close to it. So a real regression whose first figure was
# lucky is still measured again.
_CLOSE = 0.25
# The share of a series' noise (about 3.5 standard deviations) that 95% of its figures stay within.
_LIKELY = 0.6
HISTORY = "the history"  # the source of a baseline that nobody has pinned


@dataclass(frozen=True, slots=True)
class Baseline:
    value: float
    runs: int = 1  # how many runs the value rests on
    age: int = 1  # how many good runs the series has
    noise_percent: float = 0.0  # the most that chance moves one figure
    best_case: float | None = None  # the best that the true level may be, given the history's scatter
    recent: float | None = None  # the median of the latest runs, if the value is an earlier, better level
    source: str = HISTORY  # in words that follow "compared with"


def change_percent(value: float, base: float, better: Better) -> float:
    """Returns the change from `base`, positive if better.

    A time is read as a rate, so that both give one answer for one timing. Any change from zero is 100%.
    """
    if value > 0 and base > 0:
        share = (value / base if better == "higher" else base / value) - 1
    else:
        share = (value - base) / (abs(base) or abs(value) or 1) * (1 if better == "higher" else -1)
    # Rounded, so that 98 against 100 is not past 2%; bounded, so that it can be stored.
    return round(max(-1e12, min(100 * share, 1e12)), 6) + 0.0


def median_of(measured: Sequence[Metric]) -> Metric:
    """Returns the middle measurement, or the better of the middle two."""
    worst_first = sorted(measured, key=lambda metric: metric.value, reverse=measured[0].better == "lower")
    return worst_first[len(measured) // 2]


class Judge:
    """Judges the figures of one series."""

    def __init__(self, baseline: Baseline, better: Better, tolerance_percent: float | None = None) -> None:
        self.baseline, self.better = baseline, better
        default = TOLERANCE_PERCENT if baseline.age >= YOUNG_RUNS else YOUNG_TOLERANCE_PERCENT
        self.tolerance_percent = default if tolerance_percent is None else tolerance_percent
        self.ceiling_percent = max(CEILING_PERCENT, self.tolerance_percent)
        # A level that rests on fewer runs than the series has, as a pinned one does, is itself noisy.
        self._noise = baseline.noise_percent * math.sqrt(1 + 1 / baseline.runs - 1 / baseline.age)
        self.threshold_percent = min(max(self.tolerance_percent, self._noise), self.ceiling_percent)

    def change(self, value: float) -> float:
        return change_percent(value, self.baseline.value, self.better)

    def reaches_ceiling(self, change: float) -> bool:
        return change <= -CEILING_PERCENT and change < -self.tolerance_percent

    def is_loss(self, change: float) -> bool:
        return change < -self.threshold_percent or self.reaches_ceiling(change)

    def _worst_change(self, value: float) -> float:
        """Returns the change from the best level that the baseline may stand for."""
        baseline = self.baseline
        # The noise shows how loose a median of few runs is, but says little once it is past the ceiling.
        doubt = _LIKELY * min(baseline.noise_percent, self.ceiling_percent) / math.sqrt(baseline.runs)
        best = baseline.value if baseline.best_case is None else baseline.best_case
        return min(self.change(value) - doubt, change_percent(value, best, self.better))

    def may_reach_ceiling(self, metric: Metric) -> bool:
        """Whether one measurement, with its interval and the series' noise, leaves such a loss possible."""
        changes = [self._worst_change(metric.value) - _LIKELY * self._noise]
        return self.reaches_ceiling(min(changes + [self.change(end) for end in metric.interval or ()]))

    def verdict(self, value: float) -> Verdict:
        """Returns the verdict on a figure that is taken at face value."""
        baseline, change, threshold = self.baseline, self.change(value), self.threshold_percent
        outcome: Outcome = "same"
        reason = None
        if self.is_loss(change):
            outcome, recent = "regressed", baseline.recent
            if recent is not None and not self.is_loss(change_percent(value, recent, self.better)):
                reason = "has drifted or fallen back from the best level that it held"
        elif change > threshold:
            outcome = "improved"
        elif abs(change) > self.tolerance_percent:
            outcome, reason = "inconclusive", f"within the series' noise of {threshold:.1f}%"
        return Verdict(outcome, baseline.value, change, reason, round(threshold, 3), baseline.runs)

    def too_noisy(self, verdict: Verdict) -> Verdict:
        reason = f"too noisy to judge: a loss of {self.ceiling_percent:g}% cannot be ruled out"
        return replace(verdict, outcome="inconclusive", reason=reason, too_noisy=True)

    def wants_more(self, measured: Sequence[Metric]) -> bool:
        """Whether further measurements could change the verdict."""
        middle, threshold = median_of(measured), self.threshold_percent
        change = self.change(middle.value)
        if len(measured) == 1:
            return not -threshold * (1 - _CLOSE) <= change <= threshold or self.may_reach_ceiling(middle)
        if not MIN_FIGURES <= len(measured) < MAX_FIGURES:
            return len(measured) < MIN_FIGURES
        # The first figure was picked for being unusual, so only the repeats tell tonight's scatter.
        repeats = [self.change(metric.value) for metric in measured[1:]]
        margin = max(max(repeats) - min(repeats), self._noise / math.sqrt(len(measured)), _CLOSE * threshold)
        if self.is_loss(change):
            return not self.is_loss(change + margin)
        return self.is_loss(change - margin) or self.reaches_ceiling(
            self._worst_change(middle.value) - margin
        )

    def decide(self, measured: Sequence[Metric]) -> Metric:
        """Returns the median of a metric's measurements, with its verdict."""
        middle = median_of(measured)
        verdict = self.verdict(middle.value)
        if len(measured) > 1:
            verdict = replace(verdict, figures=tuple(metric.value for metric in measured))
        if len(measured) < MIN_FIGURES:
            return replace(middle, verdict=self._unconfirmed(middle, verdict))
        # One stray figure on either side decides nothing.
        ranked = sorted(verdict.figures, key=self.change)
        worst, best = ranked[1], ranked[-2]
        if verdict.outcome == "regressed" and self.change(best) < -self.tolerance_percent:
            return replace(middle, verdict=verdict)
        if self.reaches_ceiling(self._worst_change(worst)):
            verdict = self.too_noisy(verdict)
        elif verdict.outcome == "regressed" or (
            verdict.outcome == "improved" and self.change(worst) <= self.tolerance_percent
        ):
            reason = "repeat measurements vary by more than the change"
            verdict = replace(verdict, outcome="inconclusive", reason=reason)
        return replace(middle, verdict=verdict)

    def _unconfirmed(self, metric: Metric, verdict: Verdict) -> Verdict:
        is_worse = self.change(metric.value) < -self.tolerance_percent
        if verdict.outcome == "regressed" or (is_worse and self.may_reach_ceiling(metric)):
            reason = "looks regressed, but was not measured again"
            return replace(verdict, outcome="inconclusive", reason=reason, unconfirmed=True)
        if verdict.outcome == "improved":
            return replace(
                verdict, outcome="inconclusive", reason="looks improved, but was not measured again"
            )
        return verdict
