"""Finds the series that earlier nights measured and a run does not."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile

from runner.errors import first_few
from runner.judge.baselines import counts
from runner.judge.summary import absence, differing, in_words
from runner.judge.upgrades import lineage, users_method
from runner.model import Case, Missing, Result, Run
from runner.plan.filters import Filters
from runner.store.history import Entry, History
from runner.store.series import Series, device_key, series_of

# Nights of one config that differ in these flags may be separate jobs, which need not measure the same.
_JOB_FLAGS = ("device", "backend", "timing", "filters", "sets", "overrides")


def cases_matching(case_ids: Iterable[str], filters: Sequence[str]) -> set[str]:
    """Returns the ids that any filter selects, or all if there is no filter."""
    cases = [Case(each, each.split("/")[0], each.split("/")[1], "", {}) for each in dict.fromkeys(case_ids)]
    matcher = Filters(filters)
    return {case.id for case in cases if not filters or matcher.matching(case)}


def _job(run: Run) -> list[object]:
    return [run.request.get(flag) or None for flag in _JOB_FLAGS]


def _sets_expectations(earlier: Run, run: Run) -> bool:
    """Whether `earlier` was a night, or had the same --filter as a run that is no night either."""
    return earlier.is_night or (not run.is_night and _job(earlier) == _job(run))


def _lacked_nothing(entry: Entry) -> bool:
    """Whether a night measured all that was expected of it, so that earlier nights need no look."""
    check = entry.run.check
    accepted = any(mark.action == "accept" and mark.cases is None for mark in entry.marks)
    return entry.passed and (accepted or bool(check and not check.missing and not check.problems))


def _back_to_a_whole_night(nights: Iterable[Entry], run: Run) -> tuple[list[Entry], bool]:
    """Returns `nights`, newest first, up to one that lacked nothing, and whether there is such a one."""
    walked = []
    for entry in nights:
        walked.append(entry)
        filters = entry.run.request.get("filters")
        if _lacked_nothing(entry) and (not filters or filters == run.request.get("filters")):
            return walked, True
    return walked, False


def _is_replaced(earlier: Run, run: Run) -> bool:
    """Whether each config file of an earlier run is one of this run's, or no longer exists."""
    files, now = earlier.request.get("configs", ()), run.request.get("configs", ())
    return bool(files) and all(
        name in now or (name.startswith("/") and not os.access(name, os.F_OK)) for name in files
    )


def _expected(
    history: History, nights: Sequence[Entry], run: Run, config: str
) -> Iterator[tuple[Series, Entry]]:
    """Yields the series that a run of the config must measure, each with the last night that did."""
    configs = run.environment["configs"]
    own = [entry for entry in nights if config in entry.configs]
    same_job, found = _back_to_a_whole_night((e for e in own if _job(e.run) == _job(run)), run)
    others: list[Entry] = []
    if not found:  # the flags have changed, or the job is new
        others, found = _back_to_a_whole_night((e for e in own if _job(e.run) != _job(run)), run)
    devices = {device_key(run, key) for key in run.environment["devices"]}
    for walked in (same_job, others):
        replaced = {entry.name for entry in walked if _is_replaced(entry.run, run)}
        for series, entry in history.last_seen(walked).items():
            gone = series.measure.config not in configs and entry.name in replaced
            if (series.measure.config == config or gone) and (
                walked is same_job or series.setup.device in devices
            ):
                yield series, entry
    if not found:
        yield from _under_a_former_name(history, nights, run, config)


def _under_a_former_name(
    history: History, nights: Sequence[Entry], run: Run, config: str
) -> Iterator[tuple[Series, Entry]]:
    """Yields the series of this config's cases that a config measured whose file has since gone."""
    former: dict[tuple[str, ...], list[Entry]] = {}
    for entry in takewhile(lambda entry: config not in entry.configs, reversed(nights)):
        if set(run.environment["configs"]).isdisjoint(entry.configs) and _is_replaced(entry.run, run):
            former.setdefault(tuple(entry.configs), []).append(entry)
    cases = {result.id.removeprefix(config) for result in run.results if result.config == config}
    for entries in former.values():
        for series, entry in history.last_seen(_back_to_a_whole_night(reversed(entries), run)[0]).items():
            if series.measure.case.removeprefix(series.measure.config) in cases:
                yield series, entry


def _accepted_losses(entries: Iterable[Entry]) -> dict[tuple[str, str], Run]:
    """Returns the latest run in which the user accepted that a case was missing, by case and device."""
    return {
        (gone.id, gone.device): entry.run
        for entry in entries
        for mark in entry.marks
        if mark.action == "accept" and entry.run.check
        for gone in entry.run.check.missing
        if mark.cases is None or gone.id in mark.cases
    }


def find(
    history: History, entries: Sequence[Entry], run: Run, planned: Collection[tuple[str, str]]
) -> tuple[Missing, ...]:
    """Returns the series that earlier nights measured and this run lacks.

    `planned` holds the case and device ids of everything that the run set out to measure.
    """
    if run.request.get("sets") and not run.request.get("nightly"):  # only a look, at whatever it asks for
        return ()
    entries = [entry for entry in entries if entry.run.machine_name == run.machine_name]
    nights = [entry for entry in reversed(entries) if _sets_expectations(entry.run, run) and counts(entry)]
    measured = {lineage(each) for r in run.results if r.status == "passed" for each in series_of(run, r)}
    accepted = _accepted_losses(entries)
    lost: dict[tuple[str, str], list[Series]] = {}
    for config in run.environment["configs"]:
        for series, entry in _expected(history, nights, run, config):
            if series.measure.better == "none" or lineage(series) in measured:
                continue
            unjudged = lineage(Series(series.setup, series.measure._replace(better="none")))
            where = series.measure.case, series.setup.device
            if unjudged not in measured and (
                where not in accepted or accepted[where].order <= entry.run.order
            ):
                lost.setdefault(where, []).append(series)
    selected = cases_matching((case for case, _ in lost), run.request.get("filters") or ())
    devices = {device_key(run, key): key for key in run.environment["devices"]}
    results = {(result.id, result.device): result for result in run.results}
    found = []
    for (case, device), listed in lost.items():
        key = case, devices.get(device, "")
        # A case that failed, or that the deadline cut off, fails the run by itself.
        is_due = case in selected and (key in results or key not in planned)
        if is_due and (reason := _why(results.get(key), listed)):
            found.append(Missing(case, device, reason))
    return tuple(found)


def _why(result: Result | None, lost: Sequence[Series]) -> str | None:
    if result is None or result.status != "passed":
        return absence(result)
    setup, measure = lost[0]
    before = {"back end": setup.backend, **users_method(json.loads(setup.method))}
    if words := in_words(differing(before, {"back end": result.backend, **users_method(result.method)})):
        return f"measured another way: {words}"
    return lost_metrics((each.measure.title for each in lost), (m.title for m in result.metrics)) or (
        f"no longer reports {measure.title} in {measure.unit or 'no unit'}, {measure.better} is better"
    )


def lost_metrics(before: Iterable[str], now: Iterable[str]) -> str | None:
    lost = set(before).difference(now)
    return f"no longer reports {first_few(sorted(lost))}" if lost else None
