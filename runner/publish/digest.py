"""What a reader wants first: did anything break, where, and by how much."""

from collections import Counter
from collections.abc import Iterator, Sequence

from runner.model import Metric, Outcome, Result, Run
from runner.publish.series import device_labels
from runner.publish.sheet import Sheet, sheet_of
from runner.publish.text import change, figure, metric_title, tally

_WORST_FIRST: tuple[Outcome, ...] = ("regressed", "inconclusive", "improved", "same", "new")


def failures(run: Run) -> list[Result]:
    return [result for result in run.results if result.status in ("failed", "timeout")]


def telling_metric(result: Result) -> Metric | None:
    """The first metric with the result's worst verdict: a rate and its time are one finding, not two."""
    judged = [(_WORST_FIRST.index(m.verdict.outcome), i) for i, m in enumerate(result.metrics) if m.verdict]
    return result.metrics[min(judged)[1]] if judged else None


def outcome_of(result: Result) -> Outcome | None:
    metric = telling_metric(result)
    return metric.verdict.outcome if metric and metric.verdict else None


def regression_text(metric: Metric) -> str:
    verdict = metric.verdict
    assert verdict
    text = f"{metric_title(metric)}: {figure(metric.value)} {metric.unit}"
    if verdict.baseline is not None:
        text += f", {change(verdict.change_percent) or 'worse'} than {figure(verdict.baseline)}"
    return f"{text} ({verdict.reason})" if verdict.reason else text


def counts(run: Run) -> str:
    """Cases by status and, in a judged run, by verdict."""
    outcomes = Counter(map(outcome_of, run.results))
    judged = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in _WORST_FIRST if outcomes[outcome])
    return "; ".join(filter(None, [tally(run), judged]))


def alarms(run: Run) -> list[str]:
    """Why the run is not good, in a few words each; empty when it is."""
    statuses = Counter(result.status for result in run.results)
    regressed = sum(outcome_of(result) == "regressed" for result in run.results)
    numbers = {"failed": statuses["failed"], "timed out": statuses["timeout"], "regressed": regressed}
    found = [f"{number} {word}" for word, number in numbers.items() if number]
    if run.finished is None:
        found.append(f"unfinished ({len(run.results)} of {run.planned} cases)")
    return found or ([] if run.passed else ["no case passed"])


def _changes(title: str, run: Run, results: Sequence[Result]) -> Sheet:
    devices = device_labels(run)
    rows = []
    for result in results:
        metric = telling_metric(result)
        assert metric and metric.verdict
        verdict = metric.verdict
        row = {
            "case": result.id,
            "device": devices[result.device] if len(devices) > 1 else "",
            "metric": f"{metric_title(metric)} ({metric.unit})",
            "baseline": "" if verdict.baseline is None else figure(verdict.baseline),
            "now": figure(metric.value),
            "change": change(verdict.change_percent),
            "why": verdict.reason or "",
        }
        rows.append((-abs(verdict.change_percent or 0), row))
    rows.sort(key=lambda pair: pair[0])
    return sheet_of(title, [row for _, row in rows], ("case", "device", "metric", "why"))


def finding_sheets(run: Run) -> Iterator[Sheet]:
    """All that calls for a look, the gravest first."""
    devices = device_labels(run)
    if failed := failures(run):
        rows = [
            {
                "case": result.id,
                "device": devices[result.device] if len(devices) > 1 else "",
                "status": result.status,
                "reason": result.reason or "",
            }
            for result in failed
        ]
        yield sheet_of("Failed", rows, list(rows[0]))
    outcomes = [(outcome_of(result), result) for result in run.results]
    for wanted in ("regressed", "inconclusive", "improved"):
        if results := [result for outcome, result in outcomes if outcome == wanted]:
            yield _changes(wanted.capitalize(), run, results)
