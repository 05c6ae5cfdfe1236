"""Applies to a run the decisions that the user took after it was judged: `baseline accept` and `known`."""

from collections.abc import Sequence
from dataclasses import replace

from runner.errors import first_few
from runner.judge.known import has_expired
from runner.judge.summary import missing_problems, noise_problems
from runner.model import FAILING, Check, Known, Metric, Result, Run
from runner.store.lines import Mark

ACCEPTED = "accepted"


def covers(mark: Mark, case: str) -> bool:
    return mark.cases is None or case in mark.cases


def acceptance(mark: Mark) -> str:
    return f"{ACCEPTED} on {mark.time[:10]}" + (f": {mark.reason}" if mark.reason else "")


def is_accepted(metric: Metric) -> bool:
    """Whether `with_decisions` found that the metric's regression was accepted."""
    verdict = metric.verdict
    return bool(verdict and verdict.outcome == "new" and (verdict.reason or "").startswith(ACCEPTED))


def own_problems(run: Run) -> list[str]:
    """Returns the check's problems, but for those that only count its missing and too noisy cases."""
    check = run.check or Check("")
    counts = [*missing_problems(check.missing), *noise_problems(run.results)]
    return [problem for problem in check.problems if problem not in counts]


def _known(mark: Mark) -> Known:
    return Known(mark.until or "", mark.reason or "")


def _decided(result: Result, mark: Mark | None) -> Result:
    def decided(metric: Metric, mark: Mark) -> Metric:
        verdict = metric.verdict
        if not verdict or not (verdict.category in (*FAILING, "known") or verdict.unconfirmed):
            return metric
        if mark.action == "known":
            return replace(metric, verdict=replace(verdict, known=_known(mark)))
        # An accepted figure starts its series afresh. It keeps the old baseline, to show what was accepted.
        verdict = replace(verdict, too_noisy=None, unconfirmed=None, known=None, onset=None)
        return replace(metric, verdict=replace(verdict, outcome="new", reason=acceptance(mark)))

    return replace(result, metrics=tuple(decided(m, mark) for m in result.metrics)) if mark else result


def with_decisions(run: Run, marks: Sequence[Mark]) -> Run:
    """Returns the run as it stands after its own decisions, of which the latest holds for each case."""
    marks = [mark for mark in reversed(marks) if mark.action in ("accept", "known") and not has_expired(mark)]
    if not marks or not run.check:
        return run

    def mark_of(case: str) -> Mark | None:
        return next((mark for mark in marks if covers(mark, case)), None)

    results = tuple(_decided(result, mark_of(result.id)) for result in run.results)
    missing, let_go = [], []
    for each in run.check.missing:
        if (mark := mark_of(each.id)) and mark.action == "accept":
            let_go.append(each.id)
        else:
            missing.append(replace(each, known=_known(mark)) if mark else each)
    red = {(r.config, r.averaged_as, r.device) for r in results if r.outcome == "regressed"}
    check = replace(
        run.check,
        missing=tuple(missing),
        suites=tuple(
            each if (each.config, each.suite, each.device) in red else replace(each, regressed=None)
            for each in run.check.suites
        ),
        problems=(*own_problems(run), *missing_problems(missing), *noise_problems(results)),
        notes=(*run.check.notes, *[f"Accepted as no longer measured: {first_few(let_go)}"] * bool(let_go)),
    )
    return replace(run, results=results, check=check)
