"""What is settled about native programs before a run: which tests they have, and that they are there."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import filter as matching
from itertools import groupby

from runner.config.axes import Axis, AxisValues
from runner.config.suites import Suite
from runner.errors import UsageError
from runner.execute.environment import suite_variables
from runner.execute.launch import Finder
from runner.execute.native import hardware_of, listing
from runner.model import Case, Job, Params
from runner.plan.expand import expand
from runner.spec.registry import tool_of
from runner.spec.workload import NATIVE


def discover(cases: list[Case], suites: Sequence[Suite], finder: Finder, strict: bool) -> list[Case]:
    """Puts a case for each test that its program lists in place of a pattern, where the program is found."""
    by_name, found = {(suite.config, suite.name): suite for suite in suites}, []
    for key, group in groupby(cases, key=lambda case: (case.config, case.suite)):
        own, suite = list(group), by_name[key]
        try:
            rows = _listed_rows(own, finder) if suite.workload.kind == "tool" else None
        except UsageError:
            if strict:
                raise
            rows = None
        found += own if rows is None else _expand_rows(suite, rows)
    return found


def _listed_rows(cases: list[Case], finder: Finder) -> list[Params] | None:
    tool, first = tool_of(cases[0]), cases[0]
    key = tool.listed
    if not key or first.settings.skip or all(case.params[key].isidentifier() for case in cases):
        return None
    programs = finder.names(tool.listing(), first)
    if not finder.find(programs, first.directory, finder.binding(programs, first)):
        return None
    names, rows = listing(tool, first, finder), list[Params]()
    for case in cases:
        wanted = case.params[key]
        matched = [wanted] if wanted.isidentifier() else matching(names, wanted)
        if not matched:
            raise UsageError(f"{case.id}: {case.workload} has no such test; it lists {', '.join(names)}")
        rows += [{**case.params, key: name} for name in matched]
    return rows


def _expand_rows(suite: Suite, rows: list[Params]) -> list[Case]:
    """Expands the suite again, so that `exclude`, `adjust` and `expect` see the tests' names."""
    keys = frozenset(key for row in rows for key in row).union(*(axis.keys for axis in suite.axes.values()))
    listed = replace(suite, axes={"listed": Axis(keys, AxisValues(len(rows), lambda: rows), suite.place)})
    cases = expand([listed])
    if suite.place.problems:
        raise UsageError(*suite.place.problems)
    return cases


def require_programs(jobs: Sequence[Job], finder: Finder) -> None:
    """Raises UsageError with every program, input and secret that these jobs would not find."""
    problems: list[str] = []
    for job in jobs:
        try:
            suite_variables(job.case)
            if job.backend == NATIVE:
                finder.invocation(tool_of(job.case).command(job.case, hardware_of(job)), job.case)
        except UsageError as error:
            problems += error.problems
    if problems:
        raise UsageError(*problems)
