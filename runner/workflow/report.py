"""Chooses the runs that a report shows, and writes it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import UsageError
from runner.exports.files import check_writable, write_file
from runner.model import Run
from runner.reports import trends
from runner.reports.counts import entry_of, state_of
from runner.reports.decisions import with_decisions
from runner.reports.latest import Latest, jobs_of, latest_runs
from runner.reports.overview import is_current, overview_of
from runner.reports.page import render_page
from runner.reports.subjects import Subject, pair_up, subjects_of
from runner.store.folders import find_run
from runner.store.history import Entry, History
from runner.store.journal import read_renamed, read_run
from runner.workflow.check import review
from runner.workflow.compare import compare
from runner.workflow.outliers import standing_assessment

# At up to 1 kB each. Runs that do not fit are still listed, and still count in the verdict.
MAX_CASES = 8000
_REPORT = "report.html"


class _Reader:
    """Reads runs until the page's limit on cases is reached."""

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
    """Returns the latest runs, and the runs to show in full. Trials appear only if there is nothing else."""
    found, reader = latest_runs(history.entries() or history.entries(trials=True)), _Reader()
    found.sort(key=lambda each: (not is_current(each), state_of(each.entry) == "good"))
    latest = []
    for each in found:
        run = reader.read(each.entry, each.entry.run.id if each.is_old else "latest")
        latest.append(replace(each, run=run))
    for each in latest:
        if each.run and each.earlier:
            reader.read(each.earlier[-1], "previous")
    return latest, sorted(reader.runs.values(), key=lambda pair: not pair[1].is_night)


def _named(history: History, runs: Sequence[Run]) -> tuple[list[Latest], list[tuple[str, Run]]]:
    """Returns the same for runs given by name. The last comes first, as it does in `runner compare`."""
    latest = []
    for run in reversed(runs):
        entry = entry_of(run)
        jobs = set(jobs_of(entry))
        earlier = [e for e in history.entries() if e.run.order < run.order and jobs.intersection(jobs_of(e))]
        marks = next((e.marks for e in history.entries() if e.run.id == run.id), ())
        latest.append(Latest(replace(entry, run=run, marks=marks), earlier, run))
    return latest, [(run.id, run) for run in reversed(runs)]


def _reviewed(latest: Latest, history: History) -> Latest:
    """Judges a run that was not checked, applies later decisions, and drops its replaced configs."""
    if not latest.run:
        return latest
    run, header = latest.run, latest.entry.run
    past = (history.entries(config, run.machine_name) for config in latest.entry.configs)
    if not run.check and any(entries and entries[0].run.order < run.order for entries in past):
        run = review(run, history)
    run = with_decisions(run, latest.entry.marks)
    if latest.replaced and any(result.config not in latest.replaced for result in run.results):
        run = replace(run, results=tuple(each for each in run.results if each.config not in latest.replaced))
    entry = entry_of(run)
    return replace(
        latest, entry=replace(entry, run=replace(header, check=header.check and entry.run.check)), run=run
    )


def _comparison(folders: Sequence[Path], named: Sequence[Run], results: Path) -> Run | None:
    """Returns the last of the named runs judged against the first, unless they share no case."""
    if len(named) < 2 or {r.id for r in named[0].results}.isdisjoint(r.id for r in named[-1].results):
        return None
    return compare(folders[0], folders[-1], results)


def _subjects(shown: Sequence[tuple[str, Run]], latest: Sequence[Latest], history: History) -> list[Subject]:
    """Returns the subjects of the runs that are shown, with their verdicts as they now stand."""
    judged = {each.run.id: each.run for each in latest if each.run}
    marks = {entry.run.id: entry.marks for entry in history.entries()}
    return subjects_of(
        [(tag, judged.get(run.id) or with_decisions(run, marks.get(run.id, ()))) for tag, run in shown]
    )


def _omissions(history: History, latest: Sequence[Latest], chosen: bool) -> Iterator[str]:
    """Yields a sentence for each kind of run that the page leaves out."""
    yield from (f"Left out: {reason}" for reason in history.unreadable)
    if crowded := sum(each.run is None for each in latest):
        yield f"{crowded:,} of the runs are only counted here; `runner report RUN` shows one in full."
    if not chosen and history.entries() and (newest := history.entries(trials=True)[-1].run).is_trial:
        yield f"Trials are not shown here. `runner report {newest.id}` shows the newest."


def write_report(
    results: Path,
    output: Path | None = None,
    runs: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> Path:
    """Writes a report of the named runs, or of the latest in `results`, and returns its path."""
    folders = list(dict.fromkeys(find_run(name, results) for name in runs))
    # Two runs are matched by the names that their cases have now.
    named = list(map(read_renamed if len(folders) > 1 else read_run, folders))
    if not named and not results.is_dir():
        raise UsageError(f"there is no results folder {results}; run something first, or pass --results")
    output = output or (results if results.is_dir() else Path()) / _REPORT
    check_writable(output)
    damaged: list[str] = []
    fleet = None if named else standing_assessment(results, damaged)
    with History(results, say) as history:
        latest, shown = _named(history, named) if named else _last_night(history)
        if not latest and not fleet:
            raise UsageError(*history.unreadable, *damaged, f"there are no runs in {results}")
        if compared := _comparison(folders, named, results):
            others = (replace(_reviewed(each, history), is_earlier=True) for each in latest[1:])
            latest = [Latest(entry_of(compared), latest[0].earlier, compared), *others]
        else:
            latest = [_reviewed(each, history) for each in latest]
        subjects = _subjects(shown, latest, history)
        if compared:
            pair_up(subjects, named[0], compared)
        if not named:
            subjects.sort(key=lambda s: (s.tag != "latest", not s.troubled, -len(s.results)))
        wanted = dict(pair for each in reversed(subjects) for pair in each.series())
        past = trends.gather(history, wanted, {key for each in subjects for key in each.lost_cases()})
    notices = [*(f"Left out: {reason}" for reason in damaged), *filter(None, [past.notice])]
    notices += _omissions(history, latest, bool(named))
    if len(named) > 1 and not compared:
        notices.append("These runs have no case in common, so each is judged against its own history.")
    overview = overview_of(latest, notices, bool(named)) if latest else None
    write_file(output, render_page(overview, subjects, past, fleet, output.parent))
    return output


def write_verdict_only(results: Path, run: Run, why: str) -> None:
    """Replaces the report with one run's verdict, for when the whole report cannot be written."""
    overview = overview_of([Latest(entry_of(run), run=run)], [why], chosen=True)
    write_file(results / _REPORT, render_page(overview))
