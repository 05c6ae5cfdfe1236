"""Problems that the user has marked as known, which are listed but do not fail the check."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from runner.judge.baselines import ALARM, FAILED
from runner.judge.verdicts import Judge, change_percent
from runner.model import FAILING, Known, Metric, Run
from runner.store.history import Entry, History
from runner.store.lines import Mark
from runner.store.series import Series


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def has_expired(mark: Mark) -> bool:
    return mark.action == "known" and (mark.until or "") < today()


class KnownProblems:
    """The decisions of `runner baseline known` that hold for a run's machine."""

    def __init__(self, history: History, entries: Sequence[Entry], run: Run) -> None:
        self._by_case: dict[str, tuple[Mark, Entry]] = {}
        own = (entry for entry in entries if entry.run.machine_name == run.machine_name)
        marks = [(mark, entry) for entry in own for mark in entry.marks if mark.action == "known"]
        for mark, entry in sorted(marks, key=lambda pair: pair[0].time):
            self._by_case |= dict.fromkeys(mark.cases or (), (mark, entry))
        marked = {entry.name: entry for mark, entry in self._by_case.values() if not has_expired(mark)}
        # Each series' figure in the marked run, and whether a check failed it there.
        self._figures = {
            (name, trend.series): (float(trend.values[0]), bool(ALARM[trend.states[0]]))
            for name, entry in marked.items()
            for trend in history.trends([entry])
            if trend.states[0] != FAILED
        }

    def of_case(self, case_id: str) -> Known | None:
        mark, _ = self._by_case.get(case_id, (None, None))
        return Known(mark.until or "", mark.reason or "") if mark and not has_expired(mark) else None

    def applied(self, series: Series, judge: Judge, metric: Metric) -> Metric:
        """Marks a failing metric as known, unless its time is up or it has lost more since it was marked."""
        verdict = metric.verdict
        if not verdict or verdict.category not in FAILING or series.measure.case not in self._by_case:
            return metric
        mark, entry = self._by_case[series.measure.case]
        then, was_red = self._figures.get((entry.name, series), (judge.baseline.value, False))
        was_lost = was_red or judge.is_loss(judge.change(then))
        if has_expired(mark):
            remark = f"was known until {mark.until}: {mark.reason}"
        elif (
            was_lost
            and not verdict.too_noisy
            and judge.is_loss(change_percent(metric.value, then, judge.better))
        ):
            remark = f"is worse than the {then:g} that was marked as known"
        else:
            return replace(metric, verdict=replace(verdict, known=self.of_case(series.measure.case)))
        return replace(
            metric, verdict=replace(verdict, reason="; ".join(filter(None, [verdict.reason, remark])))
        )
