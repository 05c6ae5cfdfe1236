"""Turns the records of a paired comparison into B's judged results, and says why the gate fails."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace

from runner.errors import first_few
from runner.judge.missing import lost_metrics
from runner.judge.paired import SIDE_A
from runner.judge.paired.decision import CEILING_PERCENT, MIN_PAIRS, Criteria, Pair, peer_scale
from runner.judge.paired.record import CaseRecord
from runner.judge.paired.suites import Headline, judge_suite
from runner.judge.suites import SuiteKey, headline_changes, suite_of, with_suite_loss
from runner.judge.summary import differences
from runner.model import Check, Missing, Result, Run, SuiteChange, Verdict

Key = tuple[str, str]  # a case's id and its device's
Records = Mapping[Key, CaseRecord]
# A pair that takes less is cheap, so a case waits for this many of them, or for two sustained ones.
_COSTLY_PAIR_SECONDS, _CHEAP_PAIRS = 1.0, 6


def criteria_for(records: Records) -> Callable[[CaseRecord], Criteria]:
    """Returns a function that gives a case's criteria, as one of this many."""
    comparisons = max(1, sum(len(record.pairs) for record in records.values()))
    firsts = [pairs[0] for record in records.values() for pairs in list(record.pairs.values())[:1]]
    scale = peer_scale(firsts)

    def criteria(record: CaseRecord) -> Criteria:
        pairs = next(iter(record.pairs.values()), [])
        if record.seconds >= len(pairs) * _COSTLY_PAIR_SECONDS:
            return Criteria(record.tolerance_percent, comparisons, scale)
        least = _CHEAP_PAIRS if pairs[0].margin is None else MIN_PAIRS
        return Criteria(record.tolerance_percent, comparisons, scale if len(pairs) > 1 else None, least)

    return criteria


def _result(record: CaseRecord, b: Result, allowed: bool) -> Result:
    if b.is_failure and allowed:
        return replace(b, status="skipped", reason=f"allowed to be missing: {b.reason}", metrics=())
    result = record.result(b)
    if result.status != "passed":
        return result
    a = record.a
    reason = "A has no such figure" if record.is_comparable else "A has no such case"
    new = Verdict("new", reason=f"on A: {a.status}, {a.reason}" if a and a.status != "passed" else reason)
    metrics = (m if m.verdict or m.better == "none" else replace(m, verdict=new) for m in result.metrics)
    return replace(result, metrics=tuple(metrics))


def _absence(record: CaseRecord) -> str | None:
    """Returns what A measured and B did not. A failure of B is reported as that."""
    a, b = record.a, record.b
    if not a or a.status == "skipped" or (b and b.is_failure):
        return None
    if not b:
        return "it exists only on A"
    if b.status == "skipped":
        return f"it is skipped on B: {b.reason}"
    paired = [title for title, _ in record.pairs]
    judged = (metric.title for metric in a.metrics if metric.better != "none")
    return lost_metrics(judged, paired) if record.is_comparable else None


def _judge_suites(results: dict[Key, Result], records: Records) -> list[SuiteChange]:
    """Returns each suite's change, and gives the verdict of a slower one to the cases that share in it."""
    members: dict[SuiteKey, dict[Key, Headline]] = {}
    for key, result in results.items():
        headline: list[list[Pair]] = [
            records[key].pairs[m.title, m.unit] for m, _ in headline_changes(result)
        ]
        if headline:
            members.setdefault(suite_of(result), {})[key] = headline
    changes, criteria_of = [], criteria_for(records)
    for suite, cases in members.items():
        criteria = replace(
            criteria_of(max((records[k] for k in cases), key=lambda r: r.seconds)), comparisons=len(members)
        )
        changes.append(change := judge_suite(suite, list(cases.values()), criteria))
        # One slower case can pull the mean down, and must not take the undecided ones with it.
        others = {key: case for key, case in cases.items() if not records[key].is_slower}
        if change.regressed and others and judge_suite(suite, list(others.values()), criteria).regressed:
            loss = Verdict("regressed", None, change.change_percent, None, criteria.tolerance_percent)
            results |= {key: with_suite_loss(results[key], loss) for key in others}
        elif len(others) == len(cases):
            changes[-1] = replace(change, regressed=None)
    return changes


def _problems(results: Mapping[Key, Result], missing: list[Missing], unmeasured: list[str]) -> list[str]:
    problems = []
    if unmeasured:
        problems.append(f"the budget ended before {len(unmeasured)} case(s) ran ({first_few(unmeasured)})")
    if noisy := [result.id for result in results.values() if result.outcome == "too noisy"]:
        problems.append(
            f"{len(noisy)} case(s) are undecided and may have lost {CEILING_PERCENT:g}% or more "
            f"({first_few(noisy)}); raise --budget, or measure on a quieter machine"
        )
    if missing:
        problems.append(
            f"B lacks {len(missing)} case(s) or their figures ({first_few(each.id for each in missing)}); "
            "if that is meant, name them with --allow-missing"
        )
    if not problems and not any(result.outcome not in (None, "new") for result in results.values()):
        problems.append("no case gave a figure on both sides, so nothing was compared")
    return problems


def judge(
    a: Run, b: Run, records: Records, allowed: Container[str], enforce: Callable[[Result], Result]
) -> Run:
    """Returns run `b` with its results and verdicts. The cases with `allowed` ids may fail or be missing.

    `enforce` applies a suite's absolute limits, which hold for B's medians and not for each short turn.
    """
    results, missing, excused = {}, list[Missing](), list[Missing]()
    for key, record in records.items():
        if record.b:
            results[key] = enforce(_result(record, record.b, key[0] in allowed))
        if record.b and record.b.is_failure and key[0] in allowed:
            excused.append(Missing(key[0], b.device_name(key[1]), record.b.reason or record.b.status))
        if reason := _absence(record):
            (excused if key[0] in allowed else missing).append(Missing(key[0], a.device_name(key[1]), reason))
    suites = _judge_suites(results, records)
    unmeasured = [case for (case, _), record in records.items() if not record.a and not record.b]
    failed_on_a = [r.a for r in records.values() if r.a and r.a.is_failure and r.b and not r.b.is_failure]
    notes = [f"Not compared, as it fails on A: {each.id}: {each.reason}" for each in failed_on_a]
    notes += [
        f"Left out {len(record.lost_turns)} turn(s) that failed on A: {case}: {record.lost_turns[-1]}"
        for (case, _), record in records.items()
        if record.lost_turns
    ]
    notes += [f"Allowed to be missing: {each.id}: {each.reason}" for each in excused]
    a = replace(a, results=tuple(record.a for record in records.values() if record.a))
    b = replace(b, results=tuple(results.values()), planned=len(results))
    problems = _problems(results, missing, unmeasured)
    check = Check(
        SIDE_A,
        tuple(suites),
        tuple(missing),
        differences(a, b),
        tuple(problems),
        tuple(notes),
        against=SIDE_A,
    )
    return replace(b, check=check)
