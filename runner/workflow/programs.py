"""Checks before a run that native programs are there, and asks them which tests they have."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import filter as matching
from itertools import groupby

from runner.config.axes import Axis, AxisValues
from runner.config.document import Place
from runner.config.suites import Suite
from runner.errors import UsageError
from runner.execute.environment import suite_variables
from runner.execute.launch import Finder
from runner.execute.native import hardware_of, listing
from runner.execute.setup import setup_commands
from runner.model import Case, Job, Params
from runner.plan.expand import expand
from runner.spec.registry import tool_of
from runner.spec.workload import NATIVE


def discover(cases: list[Case], suites: Sequence[Suite], finder: Finder, strict: bool) -> list[Case]:
    """Replaces each pattern with a case for every test that its program lists, if the program is found."""
    by_name, found = {(suite.config, suite.name): suite for suite in suites}, []
    listings: dict[tuple[str, str], list[str]] = {}
    for key, group in groupby(cases, key=lambda case: (case.config, case.suite)):
        own, suite = list(group), by_name[key]
        try:
            names = _listing(own, finder) if suite.workload.kind == "tool" else None
            rows = None if names is None else _listed_rows(own, listings.setdefault(key, names))
        except UsageError:
            if strict:
                raise
            rows = None
        found += own if rows is None else _expand_rows(suite, rows)
    _refuse_unlisted(suites, listings)
    return found


def _named_tests(suite: Suite) -> Iterator[tuple[Place, Sequence[object]]]:
    """Yields each `adjust` and `expect` entry whose `when` names listed tests, with those names."""
    key = (suite.workload.tool and suite.workload.tool.listed) or ""
    yield from ((entry.place, entry.when[key]) for entry in suite.adjust if entry.place and key in entry.when)
    for metric, limits in (suite.settings.expect or {}).items():
        for position, limit in enumerate(limits):
            if (named := limit.get("when", {}).get(key)) is not None:
                yield suite.limit_places[metric].at(position), named if isinstance(named, list) else [named]


def _refuse_unlisted(suites: Sequence[Suite], listings: Mapping[tuple[str, str], Collection[str]]) -> None:
    """Raises UsageError for an entry that names only tests which no program of its suites lists."""
    unlisted: dict[str, Sequence[object]] = {}
    matched = set[str]()  # by where it is written, as an entry under `defaults` belongs to many suites
    for suite in suites:
        names = listings.get((suite.config, suite.name))
        for place, named in _named_tests(suite):
            unlisted[str(place)] = named
            if names is None or any(str(name) in names for name in named):
                matched.add(str(place))
    if problems := [
        f"{place}: its 'when' matches no case, as the program does not list {named[0]}"
        for place, named in unlisted.items()
        if place not in matched
    ]:
        raise UsageError(*problems)


def _listing(cases: list[Case], finder: Finder) -> list[str] | None:
    """Returns the program's tests, if a case has a pattern and the program is there."""
    tool, first = tool_of(cases[0]), cases[0]
    key = tool.listed
    if not key or first.settings.skip or all(case.params[key].isidentifier() for case in cases):
        return None
    programs = finder.names(tool.listing(), first)
    if not finder.find(programs, first.directory, finder.binding(programs, first)):
        return None
    return listing(tool, first, finder)


def _listed_rows(cases: list[Case], names: list[str]) -> list[Params]:
    key, rows = tool_of(cases[0]).listed or "", list[Params]()
    for case in cases:
        wanted = case.params[key]
        matched = [wanted] if wanted.isidentifier() or wanted in names else matching(names, wanted)
        if not matched:
            raise UsageError(
                f"{case.id}: {case.workload} has no such test; it lists {', '.join(names):.2000}"
            )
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
                program = finder.invocation(tool_of(job.case).command(job.case, hardware_of(job)), job.case)
                setup_commands(job.case, program, finder)
        except UsageError as error:
            problems += error.problems
    if problems:
        raise UsageError(*problems)
