"""Judges one run against another, wherever each was measured. Nothing is measured again."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from runner.judge.baselines import fixed_at
from runner.judge.missing import lost_metrics
from runner.judge.suites import SuiteJudge, SuiteKey, suite_changes, suite_of, with_suite_loss
from runner.judge.summary import absence, devices_of, differences, differing, in_words, noise_problems
from runner.judge.upgrades import current_method
from runner.judge.verdicts import Baseline, Judge, change_percent
from runner.model import Check, Metric, Missing, Result, Run, Verdict
from runner.store.series import Series, measure_of, series_of


def _partners(before: Run, after: Run) -> dict[str, str]:
    """Pairs each device of `after` with itself in `before`, or else with the next one that is left over."""
    old, new = devices_of(before), devices_of(after)
    others = zip((key for key in new if key not in old), (key for key in old if key not in new), strict=False)
    return {key: key for key in new if key in old} | dict(others)


def _verdict(metric: Metric, old: Metric, judge: Judge) -> Verdict:
    verdict, change = judge.verdict(metric.value), judge.change(metric.value)
    if judge.reaches_ceiling(change):
        return verdict
    old_ends, ends = old.interval or (old.value,), metric.interval or (metric.value,)
    overlap = old.interval and metric.interval and max(old_ends[0], ends[0]) <= min(old_ends[-1], ends[-1])
    if verdict.outcome in ("regressed", "improved") and overlap:
        verdict = replace(verdict, outcome="inconclusive", reason="the two 95% intervals overlap")
    if verdict.outcome == "inconclusive" and change < 0:
        worst = min(change_percent(end, old_end, metric.better) for end in ends for old_end in old_ends)
        if judge.reaches_ceiling(worst) or judge.may_reach_ceiling(metric):
            noisy = judge.too_noisy(verdict)
            return replace(noisy, reason=f"{noisy.reason}; {verdict.reason}")
    return verdict


def _are_comparable(old: Result, new: Result) -> bool:
    """Whether two results were measured the same way, but for an upgrade of runner."""
    return current_method(old.method, old.config) == current_method(new.method, new.config)


def _across_methods(verdict: Verdict, judge: Judge, old: Result, new: Result) -> Verdict:
    """Only an upgrade of runner leaves two methods close enough for a loss past the ceiling to count."""
    if old.method == new.method or (
        _are_comparable(old, new) and judge.reaches_ceiling(verdict.change_percent or 0)
    ):
        return verdict
    reason = f"measured another way: {in_words(differing(old.method, new.method))}"
    return replace(verdict, outcome="inconclusive", reason=reason, too_noisy=None)


def compare(
    before: Run,
    after: Run,
    history: Mapping[Series, Baseline | None],
    tolerance: Callable[[Result], float | None],
) -> Run:
    """Returns `after` with verdicts against `before`, whose `history` tells how noisy each series is."""
    partners, source = _partners(before, after), f"run {before.id}"
    earlier = {(result.id, result.device): result for result in before.results if result.status == "passed"}
    results, missing, comparable = [], [], False
    alike: dict[SuiteKey, dict[int, Result]] = {}  # the results measured the same way, by their position
    for result in after.results:
        old = earlier.pop((result.id, partners.get(result.device, "")), None)
        pairs = zip(series_of(before, old), old.metrics, strict=True) if old else ()
        known = {series.measure: (series, metric) for series, metric in pairs}
        metrics = []
        for metric in result.metrics:
            verdict = Verdict("new") if result.status == "passed" and metric.better != "none" else None
            if verdict and old and (match := known.get(measure_of(result, metric))):
                baseline = fixed_at(match[1].value, source, history.get(match[0]))
                judge = Judge(baseline, metric.better, tolerance(result))
                verdict = _across_methods(_verdict(metric, match[1], judge), judge, old, result)
                comparable |= _are_comparable(old, result)
            metrics.append(replace(metric, verdict=verdict))
        results.append(replace(result, metrics=tuple(metrics)))
        if old and old.method == result.method:
            alike.setdefault(suite_of(result), {})[len(results) - 1] = results[-1]
        if old and (reason := _loss(old, result)):
            missing.append(Missing(old.id, before.device_name(old.device), reason))
    missing += [Missing(old.id, before.device_name(old.device), "vanished") for old in earlier.values()]
    slow = []
    for suite, members in alike.items():
        judged = list(members.values())
        if loss := SuiteJudge(judged, tolerance(judged[0])).loss(confirm=False):
            slow.append(suite)
            for position, result in members.items():
                results[position] = with_suite_loss(result, loss)
    problems = noise_problems(results, "use `runner run --check`, which measures again, or ")
    problems += [] if comparable else ["the two runs have no figure of one case, measured the same way"]
    means, changed = suite_changes(results, slow), differences(before, after)
    check = Check(source, means, tuple(missing), changed, tuple(problems), against=before.id)
    return replace(after, results=tuple(results), check=check)


def _loss(old: Result, result: Result) -> str | None:
    if result.status != "passed":
        return absence(result)
    return lost_metrics(*((metric.title for metric in each.metrics) for each in (old, result)))
