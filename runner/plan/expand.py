"""Expands suites into cases, and selects among them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from runner.config.suites import Suite
from runner.errors import UsageError, suggest
from runner.model import Case
from runner.plan.conditions import Conditions
from runner.plan.filters import Filters
from runner.plan.ids import IdMaker
from runner.plan.variants import with_reference
from runner.spec.registry import variables_of

MAX_CASES = 1_000_000
# One mistake in a matrix tends to spoil many cases alike.
_REPORTED_PER_SUITE = 5
# The search for other mistakes ends here, so that one that every case shares is refused at once.
_REFUSED_PER_SUITE = 1000


def size_of(suite: Suite) -> int:
    return prod(axis.rows.count for axis in suite.axes.values())


def is_within_limit(suites: Sequence[Suite]) -> bool:
    """Counts the cases without listing them, and reports a plan that has too many."""
    sizes = list(map(size_of, suites))
    if sum(sizes) > MAX_CASES:
        largest = suites[sizes.index(max(sizes))]
        largest.place.report(f"the plan has {sum(sizes):,} cases, past the limit of {MAX_CASES:,}")
    return sum(sizes) <= MAX_CASES


def expand(suites: Sequence[Suite]) -> list[Case]:
    """Returns the suites' cases. Problems are reported to the suites' places."""
    if not is_within_limit(suites):
        return []
    return [case for suite in map(with_reference, suites) if _is_consistent(suite) for case in _cases(suite)]


def _is_consistent(suite: Suite) -> bool:
    problems = len(suite.place.problems)
    setters: dict[str, str] = {}
    for name, axis in suite.axes.items():
        for key in sorted(axis.keys):
            if (first := setters.setdefault(key, name)) != name:
                axis.place.report(f"axis '{first}' already sets {key}; replace '{first}', or set it to null")
    known = {*suite.workload.defaults, *suite.workload.implied}.union(
        *(axis.keys for axis in suite.axes.values()), *(entry.changes for entry in suite.adjust)
    )
    for condition, place in suite.exclude:
        for key in condition.keys() - known:
            place.at(key).report(f"the matrix does not set '{key}'; {suggest(key, sorted(known))}")
    if suite.settings.hold_seconds >= suite.settings.timeout_seconds:
        suite.place.report("min_time is not shorter than timeout, so every case would time out")
    return len(suite.place.problems) == problems


def combinations(suite: Suite, adjusted: set[int] | None = None) -> Iterator[dict[str, Any]]:
    """Yields each case's parameters. `adjusted` gains the position of each `adjust` entry that matches."""
    adjust = Conditions((entry.when for entry in suite.adjust), suite.workload.implied)
    exclude = Conditions((condition for condition, _ in suite.exclude), suite.workload.implied)
    for rows in product(*(axis.rows.values() for axis in suite.axes.values())):
        params: dict[str, Any] = {}
        for row in rows:
            params |= row
        for key, value in suite.workload.defaults.items():
            params.setdefault(key, value)
        start = 0
        while suite.adjust and (met := adjust.first(params, start)) is not None:
            params, start = {**params, **suite.adjust[met].changes}, met + 1
            if adjusted is not None:
                adjusted.add(met)
        if not suite.exclude or exclude.first(params) is None:
            yield params


def _cases(suite: Suite) -> list[Case]:
    workload, make_id = suite.workload, IdMaker(suite.config, suite.name, suite.workload)
    cases: dict[str, Case] = {}  # a combination that is listed twice is one case
    refused = Counter[str]()
    for params in combinations(suite):
        case_id = make_id(params)
        case = Case(case_id, suite.config, suite.name, workload.name, params, suite.settings, suite.directory)
        cases.setdefault(case_id, case)
        try:
            if suite.settings.env:
                variables_of(case)
            if workload.check:
                workload.check(case)
        except ValueError as error:
            if str(error) not in refused:
                suite.place.report(f"{error} (case {case_id})")
            refused[str(error)] += 1
            if len(refused) == _REPORTED_PER_SUITE or refused.total() == _REFUSED_PER_SUITE:
                break
    if not cases:
        suite.place.report("no case is left; to leave a suite out, set 'enabled: false'")
    return list(cases.values())


def select(cases: list[Case], filters: Sequence[str]) -> list[Case]:
    """Returns the cases that match any filter. Each filter must match some case."""
    if not cases:
        raise UsageError("no suite is enabled, so there is nothing to run")
    if not filters:
        return cases
    chosen, used, matcher = [], set(), Filters(filters)
    for case in cases:
        if matching := matcher.matching(case):
            chosen.append(case)
            used.update(matching)
    if unused := [glob for glob in filters if glob not in used]:
        raise UsageError(
            *(f"--filter {glob}: matches no case; ids look like {cases[0].id}" for glob in unused)
        )
    if secrets := tuple(dict.fromkeys(name for case in cases for name in case.settings.secrets)):
        return [replace(case, other_secrets=secrets) for case in chosen]
    return chosen
