"""Builds the top of the report, which says whether anything broke, where, and what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from runner.errors import first_few
from runner.exports.digest import (
    alarms_from,
    change_texts,
    check_lines,
    configs_of,
    difference_table,
    finding_tables,
    is_suspect,
    is_troubled,
    missing_lines,
    peer_assessment,
)
from runner.exports.paired import is_paired
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import clipped, counted, minute, pairs
from runner.judge.summary import differences
from runner.model import FAILING, WORST_FIRST, Run
from runner.reports.forest import Forest, forest_of
from runner.reports.latest import Latest, could_not_start, newest_start
from runner.store.history import Entry
from runner.work import NOT_VERIFIED

State = Literal["bad", "slow", "good", "idle"]

_STRIP_RUNS = 30
_CHANGE_LENGTH = 80
_PROBLEM_LENGTH = 200
_STATES = ("bad", "slow", "good")
_MISSING = "no longer measured"
_SLOW_SUITE = "slower suite"
_BEHIND = "slow GPU"
_SUSPECT = "may have regressed"  # and was not measured again
# The order of the tables, by the first word of their titles.
_ORDER = "Failed Outliers Nodes Regressed Too May No Changes What Known Geometric".split()  # noqa: SIM905


@dataclass(frozen=True)
class ConfigState:
    id: str
    state: State
    old: bool
    configs: str
    labels: str
    machine: str
    devices: str
    started: str
    counts: str
    strip: Sequence[tuple[State, str]]


@dataclass(frozen=True)
class Overview:
    state: State
    headline: str
    detail: str
    time: str
    notices: Sequence[str] = ()
    standings: Sequence[ConfigState] = ()
    tables: Sequence[Table] = field(default_factory=list)
    forests: Sequence[Forest] = ()


def entry_of(run: Run) -> Entry:
    """Returns the run's entry. Its outcomes also count findings that are not verdicts, such as slow GPUs."""
    statuses = Counter(str(result.status) for result in run.results)
    outcomes = Counter(_SUSPECT if is_suspect(r) else str(r.outcome) for r in run.results if r.outcome)
    if found := peer_assessment(run):
        outcomes[_BEHIND] = len({outlier.device for outlier in found.outliers})
    if run.check and run.exit_status:
        outcomes[_MISSING] = len(missing_lines(run)) if run.check.problems else 0
        outcomes[_SLOW_SUITE] = sum(bool(suite.regressed) for suite in run.check.suites)
    return Entry(run, run.id, statuses, +outcomes, ())


def _alarms(entry: Entry) -> list[str]:
    if could_not_start(entry.run):
        return ["a night could not run"]
    found = alarms_from(entry.run, entry.statuses, entry.outcomes)
    found += (f"{count} {word}" for word in (_MISSING, _SUSPECT) if (count := entry.outcomes.get(word)))
    found += (counted(count, noun) for noun in (_SLOW_SUITE, _BEHIND) if (count := entry.outcomes.get(noun)))
    return found


def state_of(entry: Entry) -> State:
    """Returns "bad" where the exit status is 1, "slow" for a regression or a slow GPU, and else "good"."""
    if alarms_from(entry.run, entry.statuses, {**entry.outcomes, "regressed": 0}):
        return "bad"
    return "slow" if _alarms(entry) else "good"


def is_current(latest: Latest) -> bool:
    """Whether the run counts in the headline."""
    return not latest.is_old or (latest.is_last_night and state_of(latest.entry) != "good")


def _flags(run: Run) -> Iterator[str]:
    """Yields the flags that distinguish two rows of one config."""
    yield from ["--trial"] * run.is_trial + ["--set"] * bool(run.request.get("sets"))
    yield from (f"--filter {pattern}" for pattern in run.request.get("filters") or ())
    for key in ("backend", "timing"):
        if (value := run.request.get(key)) not in (None, "auto"):
            yield f"--{key} {value}"


def _standing(latest: Latest) -> ConfigState:
    entry, run = latest.entry, latest.entry.run
    models = Counter(run.device_name(key) for key in run.environment.get("devices", {}))
    quiet = {word: entry.statuses.get(word) for word in ("passed", "skipped")}
    quiet |= {word: entry.outcomes.get(word) for word in WORST_FIRST if word not in (*FAILING, "same")}
    counts = [*_alarms(entry), *(f"{count:,} {word}" for word, count in quiet.items() if count)]
    past = latest.earlier[-_STRIP_RUNS:]
    return ConfigState(
        run.id,
        state_of(entry),
        latest.is_old,
        ", ".join(configs_of(run)),
        " ".join([*_flags(run), pairs(run.labels)]).strip(),
        run.machine_name,
        ", ".join(name if count == 1 else f"{count} x {name}" for name, count in models.items()),
        minute(run.started),
        ", ".join(counts) + "; not checked" * (not run.check),
        [
            (state_of(each), f"{minute(each.run.started)}: {', '.join(_alarms(each)) or 'passed'}")
            for each in past
        ],
    )


def _tables_of(latest: Latest) -> Iterator[Table]:
    if latest.run:
        yield from finding_tables(latest.run)
    elif latest.earlier and (found := differences(latest.earlier[-1].run, latest.entry.run)):
        yield difference_table("What changed", found)


def _merged(recent: Sequence[Latest]) -> list[Table]:
    """Returns one table of each kind for all the runs, with machine and run columns where those differ."""
    runs = [latest.entry.run for latest in recent]
    jobs = Counter((latest.entry.run.machine_name, c) for latest in recent for c in latest.entry.configs)
    machines = len({run.machine_name for run in runs}) > 1
    tables = ((table.title, (each.entry, table)) for each in recent for table in _tables_of(each))
    merged = []
    for title, parts in grouped(tables).items():
        rows: dict[object, dict[str, str]] = {}
        words = ["machine", "run"]
        for entry, table in parts:
            run = entry.run
            repeats = any(jobs[run.machine_name, config] > 1 for config in entry.configs)
            where = {"machine": run.machine_name * machines, "run": run.id * repeats}
            cells = (where | dict(zip(table.headings, row, strict=True)) for row in table.rows)
            rows |= {tuple(row.items()): row for row in cells}  # a change that several runs share is one row
            words += [table.headings[index] for index in table.words]
        notes = [note for _, table in parts for note in table.footnotes]
        merged.append(
            replace(table_of(title, list(rows.values()), words, parts[0][1].caption), footnotes=notes)
        )
    return sorted(
        merged, key=lambda s: next((n for n, w in enumerate(_ORDER) if s.title.startswith(w)), len(_ORDER))
    )


def _places(latest: Sequence[Latest]) -> str:
    """Names the suites with failures or regressions, or else the configs, and their machines."""
    machines = grouped(
        (each.entry.run.machine_name, name)
        for each in latest
        for name in [f"{r.config}/{r.suite}" for r in (each.run or each.entry.run).results if is_troubled(r)]
        or configs_of(each.entry.run)
    )
    return first_few(
        [f"{first_few(names)} on {machine}" for machine, names in machines.items()], separator="; "
    )


def _reasons(troubled: Sequence[Latest]) -> list[str]:
    """Returns every reason why the runs are red, with the counts of all runs added up."""
    statuses: Counter[str] = sum((Counter(each.entry.statuses) for each in troubled), Counter(passed=1))
    outcomes: Counter[str] = sum((Counter(each.entry.outcomes) for each in troubled), Counter())
    sound = Run("", "", "", {"configs": [], "devices": {"": {}}}, finished="")
    totals = _alarms(Entry(sound, "", statuses, outcomes, ()))
    others = (alarm for each in troubled for alarm in _alarms(each.entry) if not alarm[0].isdigit())
    return list(dict.fromkeys([*totals, *others]))


def _bad_news(troubled: Sequence[Latest]) -> tuple[State, str, str]:
    headline = ", ".join(_reasons(troubled))
    detail = f"In {_places(troubled)}."
    checks = [check for each in troubled if (check := (each.run or each.entry.run).check)]
    if problems := [clipped(problem, _PROBLEM_LENGTH) for check in checks for problem in check.problems]:
        detail += f" Why: {first_few(problems, separator='; ').rstrip('.')}."
    if changes := change_texts(difference for check in checks for difference in check.differences):
        detail += (
            f" Changed: {first_few([clipped(text, _CHANGE_LENGTH) for text in changes], separator='; ')}."
        )
    state: State = "bad" if any(state_of(each.entry) == "bad" for each in troubled) else "slow"
    return state, headline[0].upper() + headline[1:], detail


def _good_news(latest: Sequence[Latest]) -> tuple[State, str, str]:
    passed = sum(each.entry.statuses.get("passed", 0) for each in latest)
    compared = sum(
        each.entry.outcomes.get(word, 0) for each in latest for word in WORST_FIRST if word != "new"
    )
    detail = f"{passed:,} passed in {_places(latest)}."
    if unverified := sum(r.is_unverified for each in latest if each.run for r in each.run.results):
        detail += f" Of those, {unverified:,} {'was' if unverified == 1 else 'were'} {NOT_VERIFIED}."
    if not compared:
        return "good", "Nothing failed", f"{detail} None was compared with a baseline."
    detail += f" {passed - compared:,} had no baseline." if compared < passed else ""
    if known := sum(each.entry.outcomes.get("known", 0) for each in latest):
        return "good", f"No new regressions, {known:,} known", detail
    return "good", "Nothing failed or regressed", detail


def overview_of(latest: Sequence[Latest], notices: Sequence[str], chosen: bool) -> Overview:
    """Returns the overview of the latest runs, or of runs that were `chosen` by name.

    Its headline covers the recent runs, and the old red nights that no other has followed.
    """
    ranked = sorted(latest, key=lambda each: (not is_current(each), _STATES.index(state_of(each.entry))))
    current = [each for each in ranked if is_current(each)]
    troubled = [each for each in current if _alarms(each.entry)]
    state, headline, detail = _bad_news(troubled) if troubled else _good_news(current)
    if old := [Latest(each.entry) for each in ranked if each.is_old]:
        detail += f" Not run lately: {_places(old)}."
    checked = [each.run or each.entry.run for each in current if each.entry.run.check]
    lines = [line for run in checked for line in check_lines(run)]
    lines += [
        f"Run {each.entry.run.id} stays red until its config runs again. If that is retired, delete the run."
        for each in troubled
        if not chosen and (each.is_old or could_not_start(each.entry.run))
    ]
    time = newest_start([each.entry for each in latest])
    standings = [_standing(each) for each in ranked]
    forests = [forest_of(each.run) for each in current if each.run and is_paired(each.run)]
    notices = [*dict.fromkeys([*lines, *notices])]
    return Overview(state, headline, detail, time, notices, standings, _merged(current), forests)
