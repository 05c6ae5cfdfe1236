"""The first screen: did anything break, where, and what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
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
    peer_assessment,
)
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import clipped, counted, minute, pairs
from runner.judge.summary import differences
from runner.model import WORST_FIRST, Run
from runner.store.history import Entry

State = Literal["bad", "slow", "good", "idle"]

# A night, and time for it to run late. What last ran before that is listed, but is not last night's news.
_RECENT = timedelta(hours=36)
_STRIP_RUNS = 30
_CHANGE_LENGTH = 80
_BEHIND = "slow GPU"
_SUSPECT = "may have regressed"  # and was not measured again
_ORDER = ("Failed", "Outliers", "Nodes", "Regressed", "May", "Changes", "What", "No longer", "Geometric")


@dataclass(frozen=True)
class Latest:
    """A run that the first screen answers for."""

    entry: Entry
    earlier: Sequence[Entry] = ()  # of the same job, oldest first
    run: Run | None = None  # with its results, unless the page has no room for them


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


def entry_of(run: Run) -> Entry:
    statuses = Counter(str(result.status) for result in run.results)
    outcomes = (_SUSPECT if is_suspect(r) else str(r.outcome) for r in run.results if r.outcome)
    found = peer_assessment(run)
    behind = Counter({_BEHIND: len({outlier.device for outlier in found.outliers}) if found else 0})
    return Entry(run, run.id, statuses, Counter(outcomes) + behind, ())


def _alarms(entry: Entry) -> list[str]:
    found = alarms_from(entry.run, entry.statuses, entry.outcomes)
    if suspects := entry.outcomes.get(_SUSPECT):
        found.append(f"{suspects} {_SUSPECT}")
    if behind := entry.outcomes.get(_BEHIND):
        found.append(counted(behind, _BEHIND))
    return found


def state_of(entry: Entry) -> State:
    if alarms_from(entry.run, entry.statuses, {}):
        return "bad"
    return "slow" if _alarms(entry) else "good"


def is_old(started: str, newest: str) -> bool:
    return datetime.fromisoformat(newest) - datetime.fromisoformat(started) > _RECENT


def _flags(run: Run) -> Iterator[str]:
    """Those that tell two rows of one config apart."""
    yield from (f"--filter {pattern}" for pattern in run.request.get("filters") or ())
    for key in ("backend", "timing"):
        if (value := run.request.get(key)) not in (None, "auto"):
            yield f"--{key} {value}"


def _standing(latest: Latest, old: bool) -> ConfigState:
    entry, run = latest.entry, latest.entry.run
    models = Counter(run.device_name(key) for key in run.environment.get("devices", {}))
    quiet = {word: entry.statuses.get(word) for word in ("passed", "skipped")}
    quiet |= {word: entry.outcomes.get(word) for word in WORST_FIRST if word not in ("regressed", "same")}
    counts = [*_alarms(entry), *(f"{count:,} {word}" for word, count in quiet.items() if count)]
    past = latest.earlier[-_STRIP_RUNS:]
    return ConfigState(
        run.id,
        state_of(entry),
        old,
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
    """One table of each kind, whose rows say where they are from when that is not plain."""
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
            rows |= {tuple(row.items()): row for row in cells}  # one new driver is news once
            words += [table.headings[index] for index in table.words]
        notes = [note for _, table in parts for note in table.footnotes]
        merged.append(
            replace(table_of(title, list(rows.values()), words, parts[0][1].caption), footnotes=notes)
        )
    return sorted(
        merged, key=lambda s: next((n for n, w in enumerate(_ORDER) if s.title.startswith(w)), len(_ORDER))
    )


def _places(latest: Sequence[Latest]) -> str:
    """The suites with trouble in them, where those are known, or else the configs."""
    machines = grouped(
        (each.entry.run.machine_name, name)
        for each in latest
        for name in [f"{r.config}/{r.suite}" for r in (each.run or each.entry.run).results if is_troubled(r)]
        or configs_of(each.entry.run)
    )
    return first_few(
        [f"{first_few(names)} on {machine}" for machine, names in machines.items()], separator="; "
    )


def _verdict(latest: Sequence[Latest]) -> tuple[State, str, str]:
    statuses: Counter[str] = sum((Counter(each.entry.statuses) for each in latest), Counter())
    outcomes: Counter[str] = sum((Counter(each.entry.outcomes) for each in latest), Counter())
    troubled = [each for each in latest if _alarms(each.entry)]
    places = _places(troubled or latest)
    if troubled:
        whole = Entry(
            Run("", "", "", {"configs": [], "devices": {}}, finished=""),
            "",
            statuses + Counter(passed=1),
            outcomes,
            (),
        )
        others = (alarm for each in troubled for alarm in _alarms(each.entry) if not alarm[0].isdigit())
        headline = first_few([*_alarms(whole), *others])
        state: State = "bad" if any(state_of(each.entry) == "bad" for each in troubled) else "slow"
        checks = (each.run.check for each in troubled if each.run and each.run.check)
        changes = change_texts(difference for check in checks for difference in check.differences)
        changed = (
            f" Changed: {first_few([clipped(text, _CHANGE_LENGTH) for text in changes], separator='; ')}."
        )
        return state, headline[0].upper() + headline[1:], f"In {places}.{changed if changes else ''}"
    detail = f"{statuses['passed']:,} passed in {places}."
    compared = outcomes.total() - outcomes["new"]
    if not compared:
        return "good", "Nothing failed", f"{detail} None was compared with a baseline."
    rest = f" {statuses['passed'] - compared:,} had no baseline." if compared < statuses["passed"] else ""
    return "good", "Nothing failed or regressed", detail + rest


def overview_of(latest: Sequence[Latest], notices: Sequence[str], chosen: bool) -> Overview:
    """Runs that were `chosen` by name count, however old they are."""
    newest = max(each.entry.run.started for each in latest)
    aged = [(not chosen and is_old(each.entry.run.started, newest), each) for each in latest]
    aged.sort(key=lambda pair: (pair[0], ("bad", "slow", "good").index(state_of(pair[1].entry))))
    recent = [each for old, each in aged if not old]
    state, headline, detail = _verdict(recent)
    if silent := [Latest(each.entry) for old, each in aged if old]:
        detail += f" Not run lately: {_places(silent)}."
    checked = [each.run or each.entry.run for each in recent if each.entry.run.check]
    lines = [line for run in checked for line in check_lines(run)]
    standings = [_standing(each, old) for old, each in aged]
    told = list(dict.fromkeys([*lines, *notices]))
    return Overview(state, headline, detail, newest, told, standings, _merged(recent))
