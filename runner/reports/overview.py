"""Builds the top of the report, which says whether anything broke, where, and what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.errors import first_few
from runner.exports.bisect_command import bisect_lines
from runner.exports.digest import (
    change_texts,
    check_lines,
    configs_of,
    is_comparison,
    is_troubled,
    onset_text,
)
from runner.exports.links import fragment
from runner.exports.paired import is_paired
from runner.exports.suites import brief
from runner.exports.table import grouped
from runner.exports.text import change_text, clipped, counted, minute, pairs
from runner.model import FAILING, WORST_FIRST, Run
from runner.reports.counts import FLAKY, SUSPECT, State, alarms, counts_text, state_of
from runner.reports.decisions import ACCEPTED
from runner.reports.findings import FindingTable, merged_findings, short_hashes
from runner.reports.forest import Forest, forest_of
from runner.reports.latest import Latest, could_not_start, newest_start
from runner.store.history import Entry
from runner.work import NOT_VERIFIED

_STRIP_RUNS = 30
_LISTED_FILTERS = 2
_CHANGE_LENGTH = 80
_PROBLEM_LENGTH = 200
_STATES = ("bad", "slow", "good")


@dataclass(frozen=True)
class ConfigState:
    """A row in the list of runs."""

    id: str
    state: State
    remark: str  # "old" or "before" for a run that is shown faintly
    configs: str
    labels: str
    machine: str
    devices: str
    started: str
    counts: str
    strip: Sequence[tuple[State, str]]  # the earlier runs
    link: str


@dataclass(frozen=True)
class Loss:
    """The figure that lost most."""

    size: str
    name: str
    link: str
    began: str


@dataclass(frozen=True)
class Overview:
    state: State
    headline: str
    detail: str
    time: str
    notices: Sequence[str] = ()
    standings: Sequence[ConfigState] = ()
    tables: Sequence[FindingTable] = ()
    forests: Sequence[Forest] = ()
    loss: Loss | None = None


def is_current(latest: Latest) -> bool:
    """Whether the run counts in the headline."""
    if latest.is_old:
        return latest.is_last_night and state_of(latest.entry) != "good"
    return not latest.is_earlier


def _flags(run: Run) -> Iterator[str]:
    """Yields the flags that distinguish two rows of one config."""
    yield from ["--trial"] * run.is_trial + ["--set"] * bool(run.request.get("sets"))
    if filters := run.request.get("filters"):
        yield first_few((f"--filter {pattern}" for pattern in filters), _LISTED_FILTERS, " ")
    for key in ("backend", "timing"):
        if (value := run.request.get(key)) not in (None, "auto"):
            yield f"--{key} {value}"


def _tile(entry: Entry) -> tuple[State, str]:
    words = [", ".join(alarms(entry)) or "passed", *(f"baseline {mark.description}" for mark in entry.marks)]
    return state_of(entry), f"{minute(entry.run.started)}: {'; '.join(words)}"


def _standing(latest: Latest) -> ConfigState:
    entry, run = latest.entry, latest.entry.run
    models = Counter(run.device_name(key) for key in run.environment.get("devices", {}))
    return ConfigState(
        run.id,
        state_of(entry),
        "old" if latest.is_old else "before" * latest.is_earlier,
        ", ".join(configs_of(run)),
        " ".join([*_flags(run), short_hashes(pairs(run.labels))]).strip(),
        run.machine_name,
        ", ".join(name if count == 1 else f"{count} x {name}" for name, count in models.items()),
        minute(run.started),
        counts_text(entry),
        list(map(_tile, latest.earlier[-_STRIP_RUNS:])),
        f"{fragment(run)}&at=cases" if latest.run and latest.run.results else "",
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


def _totals(latest: Sequence[Latest]) -> tuple[Counter[str], Counter[str]]:
    """Returns the statuses and the outcomes of all the runs' cases."""
    statuses: Counter[str] = sum((Counter(each.entry.statuses) for each in latest), Counter())
    return statuses, sum((Counter(each.entry.outcomes) for each in latest), Counter())


def _reasons(troubled: Sequence[Latest]) -> list[str]:
    """Returns every reason why the runs are red, with the counts of all runs added up."""
    statuses, outcomes = _totals(troubled)
    sound = Run("", "", "", {"configs": [], "devices": {"": {}}}, finished="")
    totals = alarms(Entry(sound, "", statuses + Counter(passed=1), outcomes, ()))
    others = (alarm for each in troubled for alarm in alarms(each.entry) if not alarm[0].isdigit())
    return list(dict.fromkeys([*totals, *others]))


def _changed(latest: Sequence[Latest]) -> str:
    checks = (check for each in latest if (check := (each.run or each.entry.run).check))
    changes = change_texts(difference for check in checks for difference in check.differences)
    texts = first_few([clipped(short_hashes(text), _CHANGE_LENGTH) for text in changes], separator="; ")
    return texts and f" Changed: {texts}."


def _bad_news(troubled: Sequence[Latest]) -> tuple[State, str, str]:
    headline = ", ".join(_reasons(troubled))
    detail = f"In {_places(troubled)}."
    checks = [check for each in troubled if (check := each.entry.run.check)]
    if problems := [clipped(problem, _PROBLEM_LENGTH) for check in checks for problem in check.problems]:
        detail += f" Why: {first_few(problems, separator='; ').rstrip('.')}."
    state: State = "bad" if any(state_of(each.entry) == "bad" for each in troubled) else "slow"
    return state, headline[0].upper() + headline[1:], detail + _changed(troubled)


def _good_news(latest: Sequence[Latest]) -> tuple[State, str, str]:
    statuses, outcomes = _totals(latest)
    passed = statuses["passed"]
    compared = sum(outcomes[word] for word in (*WORST_FIRST, ACCEPTED, SUSPECT) if word != "new")
    detail = f"{passed:,} passed in {_places(latest)}."
    doubts = [
        f"{count:,} {'was' if count == 1 else 'were'} {word}"
        for word in (NOT_VERIFIED, FLAKY, "inconclusive")
        if (count := outcomes[word])
    ]
    detail += f" Of those, {' and '.join(doubts)}." * bool(doubts)
    if not compared:
        return "good", "Nothing failed", f"{detail} None was compared with a baseline."
    detail += f" {passed - compared:,} had no baseline." if compared < passed else ""
    checks = [each.run.check for each in latest if each.run and each.run.check]
    if missing := sum(len(check.missing) for check in checks):
        detail += f" No longer measured: {counted(missing, 'case')}."
    if excused := [f"{outcomes[word]:,} {word}" for word in ("known", ACCEPTED) if outcomes[word]]:
        return "good", f"No new regressions, {', '.join(excused)}", detail
    return "good", "Nothing failed or regressed", detail


def _largest_loss(runs: Sequence[Run]) -> Loss | None:
    """Returns the worst figure that is red. Between two runs that are compared, any loss will do."""
    losses = [
        ((each.verdict.category not in FAILING, percent), run, each)
        for run in runs
        for each in run.changes()
        if round(percent := each.verdict.change_percent or 0, 1) < 0
        and (is_comparison(run) or each.verdict.category in FAILING or each.verdict.unconfirmed)
    ]
    if not losses:
        return None
    _, run, worst = min(losses, key=lambda loss: loss[0])
    result, metric = worst.result, worst.metric
    link = fragment(run, result.id, result.device, metric.title)
    name = f"{result.id}: {brief(result, metric).title}"
    return Loss(change_text(metric), name, link, short_hashes(onset_text(worst.verdict.onset)))


def overview_of(latest: Sequence[Latest], notices: Sequence[str], chosen: bool) -> Overview:
    """Returns the overview of the latest runs, or of runs that were `chosen` by name.

    Its headline covers the recent runs, and the old red nights that no other has followed.
    """
    ranked = sorted(latest, key=lambda each: (not is_current(each), _STATES.index(state_of(each.entry))))
    current = [each for each in ranked if is_current(each)]
    runs = [each.run for each in current if each.run]
    troubled = [each for each in current if alarms(each.entry)]
    state, headline, detail = _bad_news(troubled) if troubled else _good_news(current)
    for run in runs:
        if run.check and run.check.against:
            subject = "Side B" if is_paired(run) else f"Run {run.id}"
            detail = f"{subject} is compared with {run.check.baseline}. {detail}"
            detail += "" if troubled else _changed(current)
    if old := [Latest(each.entry) for each in ranked if each.is_old]:
        detail += f" Not run lately: {_places(old)}."
    checked = [each.run or each.entry.run for each in current if each.entry.run.check]
    lines = [line for run in checked for line in (*check_lines(run), *bisect_lines(run))]
    lines = [line for line in lines if line.removeprefix("The check failed: ") not in detail]
    lines += [
        f"Run {each.entry.run.id} stays red until its config runs again. If that is retired, delete the run."
        for each in troubled
        if not chosen and (each.is_old or could_not_start(each.entry.run))
    ]
    return Overview(
        state,
        headline,
        detail,
        newest_start([each.entry for each in latest]),
        [*dict.fromkeys([*lines, *notices])],
        [_standing(each) for each in ranked],
        merged_findings(current),
        [forest_of(run) for run in runs if is_paired(run)],
        _largest_loss(runs),
    )
