"""The user's decisions about the history: accepted, pinned and known results, and renames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runner.errors import UsageError, suggest
from runner.judge import baselines
from runner.judge.missing import cases_matching
from runner.judge.verdicts import Baseline, Judge
from runner.model import FAILING, Run, timestamp
from runner.store.decisions import is_within
from runner.store.history import Entry, History
from runner.store.journal import Journal, read_renamed, read_run
from runner.store.plans import tolerances_of
from runner.store.series import Series, series_of

_CONFIG_FILES = (".yaml", ".yml", ".json")


def _chosen(run: Run, filters: Sequence[str]) -> list[tuple[str, str]]:
    """Returns the id and the verdict of each passed or missing case that the filters select."""
    cases = [(r.id, str(r.outcome or "unchecked")) for r in run.results if r.status == "passed"]
    cases += [(each.id, "missing") for each in (run.check.missing if run.check else ())]
    if not cases:
        raise UsageError(f"no case passed in run {run.id}")
    ids = [case for case, _ in cases]
    if unmatched := [pattern for pattern in filters if not cases_matching(ids, [pattern])]:
        raise UsageError(*(f"--filter {each}: matches no case; ids look like {ids[0]}" for each in unmatched))
    selected = cases_matching(ids, filters)
    return [pair for pair in cases if pair[0] in selected]


def mark(
    folder: Path,
    results: Path,
    action: Literal["accept", "pin", "known"],
    filters: Sequence[str],
    reason: str | None = None,
    until: str | None = None,
) -> list[str]:
    """Writes a decision in the run's journal, so it travels with the run. Returns its cases' verdicts."""
    run = read_renamed(folder)
    if run.is_trial:
        raise UsageError(f"run {run.id} is a trial, and so no part of the history; name another run")
    if run.is_misdated and action == "accept":
        raise UsageError(f"run {run.id} is dated in the future; set the clock, run again and accept that run")
    with History(results) as history:
        entry = next((entry for entry in history.entries() if entry.run.id == run.id), None)
    if entry is None:
        raise UsageError(f"{folder} is no part of the history in {results}; copy it there, or pass --results")
    chosen = _chosen(run, filters)
    if action == "known":  # a wide filter must not excuse the cases that are still good
        chosen = [pair for pair in chosen if pair[1] in (*FAILING, "known", "missing")] or chosen
    cases = sorted({case for case, _ in chosen}) if filters else None
    given = {key: value for key, value in {"cases": cases, "reason": reason, "until": until}.items() if value}
    with Journal(results / entry.name) as journal:
        journal.append("known" if action == "known" else "baseline", action=action, time=timestamp(), **given)
    return [verdict for _, verdict in chosen]


def unmark(results: Path, entries: Sequence[Entry], actions: Sequence[str]) -> list[Entry]:
    """Takes back these kinds of decision, in every copy of each run. Returns the runs that had one."""
    marked = [entry for entry in entries if any(mark.action in actions for mark in entry.marks)]
    for name in (name for entry in marked for name in entry.copies):
        with Journal(results / name) as journal:
            journal.append("baseline", action="clear", time=timestamp(), of=actions)
    return marked


def _full_names(old: str, new: str, case_ids: Sequence[str]) -> tuple[str, str]:
    """Completes the two names of a rename: a config may be given as its file, and a suite by itself."""
    configs = {case.split("/")[0] for case in case_ids}
    suites = {"/".join(case.split("/")[:2]) for case in case_ids}
    old, new = (Path(name).stem if name.endswith(_CONFIG_FILES) else name.strip("/") for name in (old, new))
    if not any(is_within(case, old) for case in case_ids):
        found = sorted(suite for suite in suites if suite.partition("/")[2] == old)
        if len(found) > 1:
            raise UsageError(f"several configs have a suite '{old}'; name one of {', '.join(found)}")
        if not found:
            raise UsageError(
                f"no run has a config, suite or case '{old}'; {suggest(old, sorted(configs | suites))}"
            )
        old = found[0]
    if old.count("/") == 1 and "/" not in new:
        new = f"{old.partition('/')[0]}/{new}"
    is_case = old in case_ids and "/" in new
    if not all(new.split("/")[:2]) or not (is_case or old.count("/") == new.count("/") < 2):
        raise UsageError(
            f"cannot rename '{old}' to '{new}': give two configs, two CONFIG/SUITE or two case ids"
        )
    if old == new:
        raise UsageError(f"'{old}' is both the old and the new name")
    return old, new


def rename(
    results: Path, history: History, entries: Sequence[Entry], old: str, new: str
) -> tuple[str, str, int]:
    """Carries series over to a new name. Returns both names in full, and the number of runs with the old."""
    case_ids = [series.measure.case for series in history.last_seen(entries)]
    old, new = _full_names(old, new, list(dict.fromkeys(case_ids)))

    def runs_with(name: str) -> dict[int, set[tuple[object, ...]]]:
        found: dict[int, set[tuple[object, ...]]] = {}
        for trend in history.trends(entries, True, lambda measure: is_within(measure.case, name)):
            for position in trend.runs.tolist():
                found.setdefault(position, set()).add(
                    (trend.series.setup, trend.series.measure.case[len(name) :])
                )
        return found

    before, after = runs_with(old), runs_with(new)
    if both := [position for position in before if before[position] & after.get(position, set())]:
        raise UsageError(
            f"run {entries[both[0]].run.id} measured both '{old}' and '{new}', so they are not one"
        )
    # Later runs under the new name get the record too, as their verdicts were reached without this history.
    first = min(before, default=0)
    later = [position for position in after if position > first and position not in before]
    # The runs with the old name come last, so that after a kill the same command finds it and goes on.
    positions = [*later, *sorted(before)]
    folders = [results / name for position in positions for name in entries[position].copies]
    for folder in folders:  # refuse before any journal has changed
        with Journal(folder):
            pass
    for folder in folders:
        with Journal(folder) as journal:
            journal.append("rename", old=old, new=new, time=timestamp())
    return old, new, len(before)


@dataclass(frozen=True)
class SeriesBaseline:
    series: Series
    baseline: Baseline | None
    threshold_percent: float | None


def series_baselines(folder: Path, history: History, filters: Sequence[str]) -> list[SeriesBaseline]:
    """Returns what the next run of this run's cases would be judged against."""
    stored, run = read_run(folder), read_renamed(folder)
    tolerance, ids = tolerances_of(stored), {case for case, _ in _chosen(run, filters)}
    tolerances = {
        series: tolerance(as_stored)
        for as_stored, result in zip(stored.results, run.results, strict=True)
        if result.status == "passed" and result.id in ids
        for series in series_of(run, result)
        if series.measure.better != "none"
    }
    entries = baselines.without_experiments(history.entries(), run.request.get("sets") or ())
    found = baselines.find(history, entries, list(tolerances), list(tolerances.values()))
    return [
        SeriesBaseline(
            series, base, Judge(base, series.measure.better, allowed).threshold_percent if base else None
        )
        for (series, allowed), base in zip(tolerances.items(), found, strict=True)
    ]
