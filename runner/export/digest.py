"""What a reader wants first: did anything break, where, and what changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from runner.export.series import device_labels
from runner.export.table import Table, table_of
from runner.export.text import change, figure, tally
from runner.model import WORST_FIRST, Change, Check, Difference, Metric, Result, Run, Verdict

if TYPE_CHECKING:
    from runner.judge.peers.records import Assessment

_WORDS = ("case", "suite", "device", "metric", "verdict", "status", "reason", "what", "before", "after")


def configs_of(run: Run) -> list[str]:
    """A run may have no result yet, and a parsed log has no config but its results'."""
    return list(run.environment.get("configs") or dict.fromkeys(result.config for result in run.results))


def failures(run: Run) -> list[Result]:
    return [result for result in run.results if result.is_failure]


def is_suspect(result: Result) -> bool:
    """It looks regressed, and was not measured again."""
    return result.outcome != "regressed" and result.unconfirmed


def is_troubled(result: Result) -> bool:
    return result.is_failure or result.outcome == "regressed" or is_suspect(result)


def peer_assessment(run: Run) -> "Assessment | None":
    """The run's devices against each other, if some are alike."""
    if len(run.environment.get("devices", ())) < 2:
        return None
    from runner.judge.peers.assess import of_run

    return of_run(run)


def is_comparison(run: Run) -> bool:
    return bool(run.check and run.check.against)


def regression_text(metric: Metric, verdict: Verdict) -> str:
    text = f"{metric.title}: {figure(metric.value)} {metric.unit}"
    if verdict.baseline is not None:
        text += f", {change(verdict.change_percent) or 'worse'} than {figure(verdict.baseline)}"
    return f"{text} ({verdict.reason})" if verdict.reason else text


def counts(run: Run) -> str:
    """Cases by status and, in a judged run, by verdict."""
    outcomes = Counter(result.outcome for result in run.results)
    judged = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in WORST_FIRST if outcomes[outcome])
    if run.check:
        judged = f"compared with {run.check.baseline}: {judged or 'no verdicts'}"
    return "; ".join(filter(None, [tally(run), judged]))


def alarms(run: Run) -> list[str]:
    """Why the run is not good, in a few words each; empty when it is."""
    statuses = Counter(str(result.status) for result in run.results)
    return alarms_from(run, statuses, Counter(str(result.outcome) for result in run.results))


def alarms_from(run: Run, statuses: Mapping[str, int], outcomes: Mapping[str, int]) -> list[str]:
    """The same for a run whose results are only counted."""
    numbers = {"failed": statuses.get("failed"), "timed out": statuses.get("timeout")}
    found = [f"{n} {word}" for word, n in (numbers | {"regressed": outcomes.get("regressed")}).items() if n]
    if run.finished is None:
        found.append(f"unfinished ({sum(statuses.values())} of {run.planned} cases)")
    if not found and not statuses.get("passed"):
        found.append("no case passed")
    if run.check and run.check.problems:
        found.append("the check failed")
    return found


def check_lines(run: Run) -> list[str]:
    check = run.check
    return [*(f"The check failed: {problem}" for problem in check.problems), *check.notes] if check else []


def change_texts(differences: Iterable[Difference]) -> list[str]:
    """For where there is room for few: the device's come first, and a fact that one side lacks is none."""
    ranked = sorted(differences, key=lambda each: not each.what.startswith("device"))
    return [f"{each.what}: {each.before} → {each.after}" for each in ranked if each.before and each.after]


def difference_table(title: str, differences: Sequence[Difference]) -> Table:
    rows = [
        {"what": d.what, "before": d.before or "(none)", "after": d.after or "(none)"} for d in differences
    ]
    return table_of(title, rows, _WORDS)


def _change_table(title: str, changes: Sequence[Change], devices: Mapping[str, str], verdicts: bool) -> Table:
    rows = [
        {
            "case": item.result.id,
            "device": devices.get(item.result.device, ""),
            "metric": f"{item.metric.title} ({item.metric.unit})",
            "baseline": "" if item.verdict.baseline is None else figure(item.verdict.baseline),
            "now": figure(item.metric.value),
            "change": change(item.verdict.change_percent),
            "verdict": item.verdict.outcome.replace("regressed", "REGRESSED") if verdicts else "",
            "reason": item.verdict.reason or "",
        }
        for item in changes
    ]
    return table_of(title, rows, _WORDS)


def _changes(run: Run) -> list[Change]:
    """With the verdicts that have no percentage, as against a baseline of zero."""
    unsized = [
        Change(result, metric, metric.verdict)
        for result in run.results
        for metric in result.metrics
        if metric.verdict and metric.verdict.change_percent is None and metric.verdict.outcome != "new"
    ]
    return [*run.changes(), *unsized]


def _check_tables(check: Check, devices: Mapping[str, str]) -> Iterator[Table]:
    if check.missing:
        several = bool(devices) or len({gone.device for gone in check.missing}) > 1
        rows = [{"case": m.id, "device": m.device * several, "reason": m.reason} for m in check.missing]
        yield table_of("No longer measured", rows, _WORDS)
    if check.differences:
        yield difference_table("What changed", check.differences)
    if check.suites:
        rows = [
            {
                "suite": f"{suite.config}/{suite.suite}",
                "device": devices.get(suite.device, ""),
                "cases": str(suite.cases),
                "change": change(suite.change_percent),
            }
            for suite in check.suites
        ]
        yield table_of("Geometric mean of each suite", rows, _WORDS)


def finding_tables(run: Run) -> Iterator[Table]:
    """All that calls for a look, the gravest first."""
    devices = device_labels(run)
    devices = devices if len(devices) > 1 else {}
    if failed := failures(run):
        rows = [
            {"case": r.id, "device": devices.get(r.device, ""), "status": r.status, "reason": r.reason or ""}
            for r in failed
        ]
        yield table_of("Failed", rows, _WORDS)
    if assessment := peer_assessment(run):
        from runner.export.peers import peer_tables

        yield from peer_tables(replace(assessment, problems=()))  # the failures are told above
    changes = _changes(run)
    if is_comparison(run):
        groups = {"Changes, largest first": changes}
    else:
        groups = {"Regressed": [], "May have regressed": [], "Inconclusive": [], "Improved": []}
        for item in changes:
            title = "May have regressed" if item.verdict.unconfirmed else item.verdict.outcome.capitalize()
            groups.get(title, []).append(item)
    for title, group in groups.items():
        if group:
            yield _change_table(title, group, devices, is_comparison(run))
    if run.check:
        yield from _check_tables(run.check, devices)
