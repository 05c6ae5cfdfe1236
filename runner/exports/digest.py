"""What a reader wants first: did anything break, where, and what changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from runner.exports import paired
from runner.exports.series import device_labels
from runner.exports.table import Table, table_of
from runner.exports.text import category_text, change, change_text, figure, pairs, tally, with_unit
from runner.judge.paired import SIDE_A
from runner.model import (
    FAILING,
    WORST_FIRST,
    Change,
    Check,
    Difference,
    Known,
    Metric,
    Missing,
    Onset,
    Result,
    Run,
    Verdict,
)
from runner.work import NOT_VERIFIED

if TYPE_CHECKING:
    from runner.judge.peers.records import Assessment

_WORDS = (
    "case",
    "suite",
    "device",
    "metric",
    "verdict",
    "status",
    "reason",
    "what",
    "before",
    "after",
    "began",
)
_TITLES = {
    "regressed": "Regressed",
    "unconfirmed": "May have regressed",
    "too noisy": "Too noisy to judge",
    "known": "Known",
    "inconclusive": "Inconclusive",
    "improved": "Improved",
}


def configs_of(run: Run) -> list[str]:
    """Returns the names of a run's configs. For a parsed log they come from its results."""
    return list(run.environment.get("configs") or dict.fromkeys(result.config for result in run.results))


def failures(run: Run) -> list[Result]:
    return [result for result in run.results if result.is_failure]


def is_suspect(result: Result) -> bool:
    """Whether the case looks regressed, and was not measured again."""
    return result.outcome != "regressed" and result.unconfirmed


def is_troubled(result: Result) -> bool:
    return result.is_failure or result.outcome in FAILING or is_suspect(result)


def peer_assessment(run: Run) -> "Assessment | None":
    """Compares the run's devices with each other, or returns None if no two are alike."""
    if len(run.environment.get("devices", ())) < 2:
        return None
    from runner.judge.peers.assess import of_run

    return of_run(run)


def is_comparison(run: Run) -> bool:
    return bool(run.check and run.check.against)


def _joined(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))


def _known_text(known: Known | None) -> str:
    return f"known until {known.until}: {known.reason}" if known else ""


def _absence(missing: Missing) -> str:
    return _joined(missing.reason, _known_text(missing.known))


def _is_standing(item: Change) -> bool:
    return bool(item.verdict.onset and item.verdict.onset.standing)


def onset_text(onset: Onset | None) -> str:
    """Says whether a regression is new, and between which labels it began. Run ids stand in for labels."""
    if onset is None:
        return ""
    word, good, bad = "standing" if onset.standing else "new", onset.last_good, onset.first_bad
    if good is None:
        return f"{word}, since {pairs(bad.labels) or f'run {bad.id}'}"
    before, after = (
        pairs({key: value for key, value in run.labels.items() if other.labels.get(key) != value})
        or f"run {run.id}"
        for run, other in ((good, bad), (bad, good))
    )
    return f"{word}, between {before} and {after}"


def explanation(verdict: Verdict) -> str:
    """Returns a verdict's reason, when its regression began, and whether it is known."""
    return _joined(verdict.reason, onset_text(verdict.onset), _known_text(verdict.known))


def regression_text(metric: Metric) -> str:
    """Describes a judged metric, as in "time: 125.8 ms, 2.4x slower than 52.90 (new, between ...)"."""
    verdict, size = metric.verdict, change_text(metric) or "worse"
    text = f"{metric.title}: {figure(metric.value)} {metric.unit}".rstrip()
    if verdict is None or verdict.baseline is None:
        return text
    text += f", from {size}" if " to " in size else f", {size} than {figure(verdict.baseline)}"
    details = explanation(verdict)
    return f"{text} ({details})" if details else text


def counts(run: Run) -> str:
    """Counts the cases by status and, in a judged run, by verdict."""
    outcomes = Counter(result.outcome for result in run.results)
    judged = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in WORST_FIRST if outcomes[outcome])
    if run.check:
        judged = f"compared with {run.check.baseline}: {judged or 'no verdicts'}"
    return "; ".join(filter(None, [tally(run), judged]))


def alarms(run: Run) -> list[str]:
    """Returns short counts of what is wrong, such as "2 failed". A green run has none."""
    statuses = Counter(str(result.status) for result in run.results)
    return alarms_from(run, statuses, Counter(str(result.outcome) for result in run.results))


def alarms_from(run: Run, statuses: Mapping[str, int], outcomes: Mapping[str, int]) -> list[str]:
    """Returns `alarms` for a run of which only the counts are at hand."""
    numbers = {"failed": statuses.get("failed"), "timed out": statuses.get("timeout")}
    numbers |= {"regressed": outcomes.get("regressed"), "too noisy to judge": outcomes.get("too noisy")}
    found = [f"{n} {word}" for word, n in numbers.items() if n]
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


def missing_lines(run: Run) -> list[str]:
    """Returns a line for each missing case that is not marked as known."""
    missing = run.check.missing if run.check else ()
    return [f"{each.id}: {each.reason}" for each in missing if not each.known]


def red_lines(run: Run) -> list[str]:
    """Returns every reason why a run is red, one a line, and new regressions before standing ones."""
    if not run.exit_status:
        return []
    lines = [*(run.check.problems if run.check else ())]
    lines += [f"{result.id} {result.status}: {result.reason}" for result in failures(run)]
    failing = sorted((item for item in _changes(run) if item.verdict.category in FAILING), key=_is_standing)
    lines += [f"{item.result.id}: {regression_text(item.metric)}" for item in failing]
    lines += missing_lines(run)
    return list(dict.fromkeys(lines or alarms(run)))


def change_texts(differences: Iterable[Difference]) -> list[str]:
    """Returns a short text for each fact that both runs have, those of the device first."""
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
            "metric": with_unit(item.metric.title, item.metric.unit),
            "baseline": "" if item.verdict.baseline is None else figure(item.verdict.baseline),
            "now": figure(item.metric.value),
            "change": change_text(item.metric),
            "verdict": category_text(item.metric) if verdicts else "",
            "began": onset_text(item.verdict.onset),
            "reason": _joined(
                item.verdict.reason, _known_text(item.verdict.known), NOT_VERIFIED * item.result.is_unverified
            ),
        }
        for item in changes
    ]
    return table_of(title, rows, _WORDS)


def _changes(run: Run) -> list[Change]:
    """Returns the run's changes, and then the verdicts that have no percentage."""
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
        rows = [{"case": m.id, "device": m.device * several, "reason": _absence(m)} for m in check.missing]
        yield table_of("No longer measured", rows, _WORDS)
    if check.differences:
        yield difference_table("What changed", check.differences)
    if check.suites:
        rows = [
            {
                "suite": f"{suite.config}/{suite.suite}",
                "device": devices.get(suite.device, ""),
                "cases": str(suite.cases),
                "change": (paired.signed if check.against == SIDE_A else change)(suite.change_percent),
                "interval": paired.interval_text(suite.interval_percent) * (check.against == SIDE_A),
                "verdict": "REGRESSED" if suite.regressed else "",
            }
            for suite in check.suites
        ]
        yield table_of("Geometric mean of each suite", rows, _WORDS)


def finding_tables(run: Run) -> Iterator[Table]:
    """Yields a table for each kind of finding, the most serious first."""
    devices = device_labels(run)
    devices = devices if len(devices) > 1 else {}
    if failed := failures(run):
        rows = [
            {"case": r.id, "device": devices.get(r.device, ""), "status": r.status, "reason": r.reason or ""}
            for r in failed
        ]
        yield table_of("Failed", rows, _WORDS)
    if assessment := peer_assessment(run):
        from runner.exports.peers import peer_tables

        yield from peer_tables(replace(assessment, problems=()))  # the failures are told above
    changes = _changes(run)
    groups: dict[str, list[Change]] = {}
    if paired.is_paired(run):
        yield from paired.change_tables(run, devices)
    elif is_comparison(run):
        groups = {"Changes, largest first": changes}
    else:
        groups = {title: [] for title in _TITLES.values()}
        for item in sorted(changes, key=_is_standing):
            if title := _TITLES.get("unconfirmed" if item.verdict.unconfirmed else item.verdict.category):
                groups[title].append(item)
    for title, group in groups.items():
        if group:
            yield _change_table(title, group, devices, is_comparison(run))
    if run.check:
        yield from _check_tables(run.check, devices)
