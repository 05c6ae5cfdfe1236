"""Counts what a run found, so that each case is counted once, and says how serious that is."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from runner.exports.digest import alarms_from, is_suspect, missing_lines, peer_assessment
from runner.exports.text import counted
from runner.model import Result, Run
from runner.reports.decisions import ACCEPTED, is_accepted, own_problems
from runner.reports.latest import could_not_start
from runner.store.history import Entry
from runner.work import NOT_VERIFIED

State = Literal["bad", "slow", "good", "idle"]

SUSPECT = "may have regressed"  # and was not measured again
STANDING = "standing"
FLAKY = "flaky"
MISSING = "no longer measured"
_SLOW_SUITE = "slower suite"
_SLOW_GPU = "slow GPU"
# Cases with these outcomes are not counted as passed.
_APART = ("regressed", "too noisy", SUSPECT, "known", ACCEPTED)
_AMONG_PASSED = ("improved", "inconclusive", "new", FLAKY, NOT_VERIFIED)


def outcome_of(result: Result) -> str | None:
    """Returns the one verdict under which a case is shown and counted."""
    if result.status != "passed":
        return None
    if is_suspect(result):
        return SUSPECT
    is_settled = result.outcome not in _APART and any(map(is_accepted, result.metrics))
    return ACCEPTED if is_settled else result.outcome


def is_standing(result: Result) -> bool:
    """Whether the case regressed, and an earlier check has already reported each of its regressions."""
    onsets = [m.verdict.onset for m in result.metrics if m.verdict and m.verdict.category == "regressed"]
    return bool(onsets) and all(onset and onset.standing for onset in onsets)


def entry_of(run: Run) -> Entry:
    """Returns the run's entry. Its outcomes also count findings that are not verdicts, such as slow GPUs."""
    passed = [result for result in run.results if result.status == "passed"]
    outcomes = Counter(filter(None, map(outcome_of, passed)))
    outcomes[STANDING] = sum(map(is_standing, passed))
    outcomes[FLAKY] = sum(bool(result.flaky) for result in passed)
    outcomes[NOT_VERIFIED] = sum(result.is_unverified for result in passed)
    if found := peer_assessment(run):
        outcomes[_SLOW_GPU] = len({outlier.device for outlier in found.outliers})
    if (check := run.check) and run.exit_status:
        # Two runs that are compared may well have different cases.
        outcomes[MISSING] = len(missing_lines(run)) if check.problems else 0
        outcomes[_SLOW_SUITE] = sum(bool(suite.regressed) for suite in check.suites)
        run = replace(run, check=replace(check, problems=tuple(own_problems(run))))
    return Entry(run, run.id, Counter(str(result.status) for result in run.results), +outcomes, ())


def alarms(entry: Entry) -> list[str]:
    """Returns short counts of what is wrong, such as "2 regressed (1 standing)". A green run has none."""
    if could_not_start(entry.run):
        return ["a night could not run"]
    outcomes = entry.outcomes
    found = alarms_from(entry.run, entry.statuses, outcomes)
    if standing := outcomes.get(STANDING):
        share = "" if standing == outcomes["regressed"] else f"{standing} "
        found = [f"{each} ({share}{STANDING})" if each.endswith(" regressed") else each for each in found]
    found += (f"{count} {word}" for word in (MISSING, SUSPECT) if (count := outcomes.get(word)))
    found += (counted(count, noun) for noun in (_SLOW_SUITE, _SLOW_GPU) if (count := outcomes.get(noun)))
    return found


def state_of(entry: Entry) -> State:
    """Returns "bad" where the exit status is 1, "slow" for a regression or a slow GPU, and else "good"."""
    others = {**entry.outcomes, "regressed": 0}
    if others.get(MISSING) or alarms_from(entry.run, entry.statuses, others):
        return "bad"
    return "slow" if alarms(entry) else "good"


def _listed(counts: Mapping[str, int | None]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def counts_text(entry: Entry) -> str:
    """Returns counts that add up, as in "12 cases: 1 failed, 1 regressed, 10 passed (2 improved)"."""
    statuses, outcomes = entry.statuses, entry.outcomes
    if could_not_start(entry.run):
        return "could not run"
    apart = {word: outcomes.get(word, 0) for word in _APART}
    passed = max(0, statuses.get("passed", 0) - sum(apart.values()))
    failures = {"failed": statuses.get("failed"), "timed out": statuses.get("timeout")}
    cases = _listed({**failures, **apart, "skipped": statuses.get("skipped"), "passed": passed})
    text = f"{counted(sum(statuses.values()), 'case')}: {cases}" if ", " in cases else cases or "no cases"
    if passed and (among := _listed({word: outcomes.get(word) for word in _AMONG_PASSED})):
        text += f" ({among})"
    rest = alarms(
        replace(entry, outcomes={k: n for k, n in outcomes.items() if k not in (*_APART, STANDING)})
    )
    rest = [each for each in rest if not each.endswith(tuple(f" {word}" for word in failures))]
    return "; ".join([text, *rest, *["not checked"] * (not entry.run.check)])
