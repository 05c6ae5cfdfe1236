"""One run against another, wherever each was measured."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from runner.judge.baselines import fixed_at
from runner.judge.gaps import lost_metrics
from runner.judge.summary import absence, devices_of, differences, differing, in_words, suite_changes
from runner.judge.verdicts import Baseline, Judge
from runner.model import Check, Metric, Missing, Result, Run, Verdict
from runner.store.series import Series, measure_of, series_of


def _partners(before: Run, after: Run) -> dict[str, str]:
    """For each device of `after`: itself where both runs have it, else one of the others, in order."""
    old, new = devices_of(before), devices_of(after)
    others = zip((key for key in new if key not in old), (key for key in old if key not in new), strict=False)
    return {key: key for key in new if key in old} | dict(others)


def _verdict(metric: Metric, old: Metric, judge: Judge, unlike: str) -> Verdict:
    verdict = judge.verdict(metric.value)
    if unlike:
        return replace(verdict, outcome="inconclusive", reason=f"measured another way: {unlike}")
    if verdict.outcome in ("regressed", "improved") and metric.interval and old.interval:
        lows, highs = zip(metric.interval, old.interval, strict=True)
        if max(lows) <= min(highs):
            return replace(verdict, outcome="inconclusive", reason="the two 95% intervals overlap")
    return verdict


def compare(
    before: Run,
    after: Run,
    history: Mapping[Series, Baseline | None],
    tolerance: Callable[[Result], float | None],
) -> Run:
    """`after`, with verdicts against `before`, whose `history` tells how noisy each series is."""
    partners, source = _partners(before, after), f"run {before.id}"
    earlier = {(result.id, result.device): result for result in before.results if result.status == "passed"}
    results, missing, comparable = [], [], False
    for result in after.results:
        old = earlier.pop((result.id, partners.get(result.device, "")), None)
        pairs = zip(series_of(before, old), old.metrics, strict=True) if old else ()
        known = {series.measure: (series, metric) for series, metric in pairs}
        unlike = in_words(differing(old.method, result.method)) if old else ""
        metrics = []
        for metric in result.metrics:
            verdict = Verdict("new") if result.status == "passed" else None
            if verdict and (match := known.get(measure_of(result, metric))):
                baseline = fixed_at(match[1].value, source, history.get(match[0]))
                verdict = _verdict(
                    metric, match[1], Judge(baseline, metric.better, tolerance(result)), unlike
                )
                comparable |= not unlike
            metrics.append(replace(metric, verdict=verdict))
        results.append(replace(result, metrics=tuple(metrics)))
        if old and (reason := _loss(old, result)):
            missing.append(Missing(old.id, before.device_name(old.device), reason))
    missing += [Missing(old.id, before.device_name(old.device), "vanished") for old in earlier.values()]
    problems = () if comparable else ("the two runs have no figure of one case, measured the same way",)
    check = Check(
        source,
        suite_changes(results),
        tuple(missing),
        differences(before, after),
        problems,
        against=before.id,
    )
    return replace(after, results=tuple(results), check=check)


def _loss(old: Result, result: Result) -> str | None:
    if result.status != "passed":
        return absence(result)
    return lost_metrics(*((metric.title for metric in each.metrics) for each in (old, result)))
