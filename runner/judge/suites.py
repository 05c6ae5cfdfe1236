"""Judges each suite as a whole, to catch cases that all slow down a little."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from runner.judge.verdicts import TOLERANCE_PERCENT, Baseline, Judge, change_percent, median_of
from runner.model import Metric, Result, SuiteChange, Verdict

# With fewer cases, their mean is hardly steadier than each of them.
MIN_CASES = 8
SuiteKey = tuple[str, str, str]


def suite_of(result: Result) -> SuiteKey:
    return result.config, result.averaged_as, result.device


def _mean_log(changes: Iterable[float | None]) -> float | None:
    # A figure that fell to nothing has no logarithm.
    logs = [math.log1p(change / 100) for change in changes if change is not None and change > -100]
    return fmean(logs) if logs else None


def suite_changes(results: Iterable[Result], regressed: Iterable[SuiteKey] = ()) -> tuple[SuiteChange, ...]:
    suites: dict[SuiteKey, list[float]] = {}
    for result in results:
        if (log := _mean_log(m.verdict.change_percent for m in result.metrics if m.verdict)) is not None:
            suites.setdefault(suite_of(result), []).append(log)
    red = set(regressed)
    return tuple(
        SuiteChange(*suite, round(100 * math.expm1(fmean(logs)), 4), len(logs), suite in red or None)
        for suite, logs in suites.items()
    )


def headline_changes(result: Result) -> list[tuple[Metric, Verdict]]:
    """Returns the case's first compared metric, and the others of that name, with their verdicts."""
    compared = [(m, m.verdict) for m in result.metrics if m.verdict and m.verdict.change_percent is not None]
    return [pair for pair in compared if pair[0].name == compared[0][0].name]


def _change_in_round(metric: Metric, verdict: Verdict, number: int, rounds: int) -> float | None:
    if verdict.outcome == "regressed" or verdict.unconfirmed:
        return 0  # it is reported on its own, and must not bring its suite down with it
    if len(verdict.figures) != rounds or verdict.baseline is None:
        return verdict.change_percent
    return change_percent(verdict.figures[number], verdict.baseline, metric.better)


class SuiteJudge:
    """Judges the geometric mean of a suite's cases like one more series, with a figure for each round."""

    def __init__(self, judged: Sequence[Result], tolerance_percent: float | None) -> None:
        """`judged` are the results of one suite on one device, with their own verdicts."""
        tolerance = TOLERANCE_PERCENT if tolerance_percent is None else tolerance_percent
        self._judge = Judge(Baseline(1.0), "higher", tolerance)
        cases = [changes for result in judged if (changes := headline_changes(result))]
        self.rounds = min((len(verdict.figures) or 1 for case in cases for _, verdict in case), default=1)
        self._means = []
        for number in range(self.rounds if len(cases) >= MIN_CASES else 0):
            logs = (
                _mean_log(_change_in_round(*pair, number, self.rounds) for pair in case) for case in cases
            )
            self._means.append(Metric("mean", math.exp(fmean(log or 0 for log in logs)), "", "higher"))

    def wants_more(self) -> bool:
        return bool(self._means) and median_of(self._means).value < 1 and self._judge.wants_more(self._means)

    def loss(self, confirm: bool = True) -> Verdict | None:
        """Returns the suite's verdict if it regressed, or looks so. Without `confirm`, one round decides."""
        if not self._means:
            return None
        judge, means = self._judge, self._means
        verdict = judge.decide(means).verdict if confirm else judge.verdict(median_of(means).value)
        return verdict if verdict and (verdict.outcome == "regressed" or verdict.unconfirmed) else None


def with_suite_loss(result: Result, loss: Verdict) -> Result:
    """Gives the suite's verdict to the metrics that share in its loss, which keeps them out of baselines."""
    threshold = loss.threshold_percent or 0
    mean = f"its suite as a whole is {-(loss.change_percent or 0):.1f}% worse"

    def judged(metric: Metric) -> Metric:
        own = metric.verdict
        if not own or own.outcome == "regressed" or (own.change_percent or 0) >= -threshold:
            return metric
        verdict = replace(
            own,
            outcome=loss.outcome,
            reason=f"{mean}, but was not measured again" if loss.unconfirmed else mean,
            threshold_percent=threshold,
            unconfirmed=own.unconfirmed or loss.unconfirmed,
            too_noisy=None,
        )
        return replace(metric, verdict=verdict)

    return replace(result, metrics=tuple(map(judged, result.metrics)))
