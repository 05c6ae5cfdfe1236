"""Measures suspect cases and suites again, in rounds, until their verdicts are clear."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from runner.judge.suites import MIN_CASES, SuiteJudge, SuiteKey, headline_changes, suite_of
from runner.judge.upgrades import users_method
from runner.judge.verdicts import MAX_FIGURES, Judge, median_of
from runner.model import Metric, Result, Verdict
from runner.store.series import measure_of

Key = tuple[str, str]  # a case's id and its device's
# Measures cases once more. It may give fewer results than cases, when time is up.
Remeasure = Callable[[Sequence[Key]], Sequence[Result]]


class MeasuredCase:
    """One passed case, with every measurement of it."""

    def __init__(
        self, result: Result, judges: Sequence[Judge | None], tolerance: float | None, partial: bool = False
    ) -> None:
        """With `partial`, a metric that has no judge gets no verdict, rather than `new`."""
        self.first, self.judges, self.tolerance, self._partial = result, judges, tolerance, partial
        self._measured = [[metric] for metric in result.metrics]
        self.repeats = 0
        self._failure: Result | None = None

    @property
    def can_repeat(self) -> bool:
        return not self._failure and self.repeats < MAX_FIGURES - 1

    def wants_more(self) -> bool:
        pairs = zip(self.judges, self._measured, strict=True)
        return any(judge.wants_more(measured) for judge, measured in pairs if judge)

    def add(self, again: Result) -> None:
        self.repeats += 1
        vars(self).pop("judged", None)
        if again.flaky:
            self.first = replace(self.first, flaky=again.flaky)
        if again.is_failure:
            self._failure = again
        elif again.status == "passed" and users_method(again.method) == users_method(self.first.method):
            found = {measure_of(again, metric): metric for metric in again.metrics}
            for measured in self._measured:
                if metric := found.get(measure_of(again, measured[0])):
                    measured.append(metric)

    def _decided(self, judge: Judge | None, measured: Sequence[Metric]) -> Metric:
        if judge:
            return judge.decide(measured)
        middle = median_of(measured)
        return middle if self._partial or middle.better == "none" else replace(middle, verdict=Verdict("new"))

    @cached_property
    def judged(self) -> Result:
        """The case with the median and the verdict of each metric, or with the failure of a repeat."""
        if failure := self._failure:
            reason = f"passed, but not when measured again: {failure.reason}"
            return replace(
                self.first, status=failure.status, reason=reason, log=failure.log, log_tail=failure.log_tail
            )
        return replace(self.first, metrics=tuple(map(self._decided, self.judges, self._measured)))


def suite_judges(cases: Mapping[Key, MeasuredCase]) -> Iterator[tuple[SuiteKey, list[Key], SuiteJudge]]:
    """Yields each suite that is large enough to judge, with its cases that were compared."""
    suites: dict[SuiteKey, list[Key]] = {}
    for key, case in cases.items():
        if headline_changes(case.judged):
            suites.setdefault(suite_of(case.first), []).append(key)
    for suite, keys in suites.items():
        if len(keys) >= MIN_CASES:
            yield suite, keys, SuiteJudge([cases[key].judged for key in keys], cases[keys[0]].tolerance)


def _suspects(cases: Mapping[Key, MeasuredCase]) -> list[Key]:
    wanted = {key for key, case in cases.items() if case.wants_more()}
    for _, keys, judge in suite_judges(cases):
        if judge.wants_more():
            wanted.update(key for key in keys if cases[key].repeats < judge.rounds)
    return [key for key, case in cases.items() if key in wanted and case.can_repeat]


def remeasure(cases: Mapping[Key, MeasuredCase], measure: Remeasure) -> None:
    """Measures every suspect once in each round, so that a passing disturbance touches one of its figures."""
    while suspects := _suspects(cases):
        for _ in range(2):  # two more at a time keep the count odd
            results = measure(suspects)
            for result in results:
                cases[result.id, result.device].add(result)
            if len(results) < len(suspects):
                return
