"""Chooses the runs that a report shows, and writes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import UsageError
from runner.exports.files import check_writable, write_file
from runner.exports.table import grouped
from runner.model import Run
from runner.reports import trends
from runner.reports.overview import Latest, entry_of, is_old, overview_of, state_of
from runner.reports.page import render_page
from runner.reports.subjects import subjects_of
from runner.store.folders import find_run
from runner.store.history import Entry, History
from runner.store.journal import read_run
from runner.store.series import device_key
from runner.workflow.check import review
from runner.workflow.outliers import standing_assessment

# At up to 1 kB each. Runs that do not fit are still listed, and still count in the verdict.
MAX_CASES = 8000


def _jobs(entry: Entry) -> list[tuple[object, ...]]:
    """A later run of the same job takes this one's place."""
    run = entry.run
    how = [run.request.get(key) or None for key in ("backend", "timing")]
    devices = [device_key(run, key) for key in run.environment.get("devices", {})]
    return [(run.machine_name, config, device, *how) for config in entry.configs for device in devices]


def _filters(entry: Entry) -> tuple[str, ...]:
    return tuple(entry.run.request.get("filters") or ())


def _latest(entries: Sequence[Entry]) -> list[Latest]:
    """The last run of each job. A filtered one counts apart, so that a quick look hides no bad night."""
    found: dict[str, Latest] = {}
    for runs in grouped((job, entry) for entry in entries for job in _jobs(entry)).values():
        kinds = grouped((_filters(entry), entry) for entry in runs)
        whole = kinds[()][-1].run.started if () in kinds else ""
        for *earlier, entry in kinds.values():
            if entry.run.started >= whole:
                found.setdefault(entry.run.id, Latest(entry, earlier))
    return sorted(found.values(), key=lambda latest: latest.entry.run.started, reverse=True)


class _Reader:
    """Reads runs for as long as the page has room."""

    def __init__(self) -> None:
        self._room = MAX_CASES
        self.runs: dict[str, tuple[str, Run]] = {}  # with their tags

    def read(self, entry: Entry, tag: str) -> Run | None:
        cases = sum(entry.statuses.values())
        if entry.run.id in self.runs or not entry.run.folder or (self.runs and cases > self._room):
            return None
        self._room -= cases
        self.runs[entry.run.id] = tag, (run := read_run(entry.run.folder))
        return run


def _last_night(history: History) -> tuple[list[Latest], list[tuple[str, Run]]]:
    found, reader = _latest(history.entries()), _Reader()
    newest = found[0].entry.run.started if found else ""
    found.sort(key=lambda each: (is_old(each.entry.run.started, newest), state_of(each.entry) == "good"))
    latest = []
    for each in found:
        tag = each.entry.run.id if is_old(each.entry.run.started, newest) else "latest"
        latest.append(Latest(each.entry, each.earlier, reader.read(each.entry, tag)))
    for each in latest:
        if each.run and each.earlier:
            reader.read(each.earlier[-1], "previous")
    return latest, sorted(reader.runs.values(), key=lambda pair: bool(pair[1].request.get("filters")))


def _named(history: History, runs: Sequence[Run]) -> tuple[list[Latest], list[tuple[str, Run]]]:
    """The last comes first, as it does in `runner compare`, which judges the second run against the first."""
    latest = []
    for run in reversed(runs):
        entry = entry_of(run)
        jobs = set(_jobs(entry))
        earlier = [
            e for e in history.entries() if e.run.started < run.started and jobs.intersection(_jobs(e))
        ]
        latest.append(Latest(entry, earlier, run))
    return latest, [(run.id, run) for run in reversed(runs)]


def _reviewed(latest: Latest, history: History) -> Latest:
    """A run that was not checked is judged now, as far as that goes without measuring again."""
    if not latest.run:
        return latest
    run = latest.run
    past = (history.entries(config, run.machine_name) for config in latest.entry.configs)
    if not run.check and any(entries and entries[0].run.started < run.started for entries in past):
        run = review(run, history)
    return Latest(replace(entry_of(run), run=latest.entry.run), latest.earlier, run)


def write_report(
    results: Path,
    output: Path | None = None,
    runs: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> Path:
    """Of the latest runs in `results`, or of those that are named. Gives the file's path."""
    named = [read_run(folder) for folder in dict.fromkeys(find_run(name, results) for name in runs)]
    if not named and not results.is_dir():
        raise UsageError(f"there is no results folder {results}; run something first, or pass --results")
    output = output or (results if results.is_dir() else Path()) / "report.html"
    check_writable(output)
    fleet = None if named else standing_assessment(results)
    with History(results, say) as history:
        latest, shown = _named(history, named) if named else _last_night(history)
        if not latest and not fleet:
            raise UsageError(*history.unreadable, f"there are no runs in {results}")
        latest = [_reviewed(each, history) for each in latest]
        judged = {each.run.id: each.run for each in latest if each.run}
        subjects = subjects_of([(tag, judged.get(run.id, run)) for tag, run in shown])
        if not named:
            subjects.sort(key=lambda s: (s.tag != "latest", not s.troubled, -len(s.results)))
        past = trends.gather(history, dict(pair for each in reversed(subjects) for pair in each.series()))
    notices = [*(f"Left out: {reason}" for reason in history.unreadable), *filter(None, [past.notice])]
    if crowded := sum(each.run is None for each in latest):
        notices.append(
            f"{crowded:,} of the runs are only counted here; `runner report RUN` shows one in full."
        )
    others = (at for at, subject in enumerate(subjects) if named and subject.tag != subjects[0].tag)
    overview = overview_of(latest, notices, bool(named)) if latest else None
    write_file(output, render_page(overview, subjects, past, next(others, None), fleet))
    return output
