"""Picks the runs that say how each config stands now, so that no later run hides a red night."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePath

from runner.exports.table import grouped
from runner.model import Run
from runner.store.history import Entry
from runner.store.series import device_key

# One night, and time for it to run late. A run that is older than this beside the newest night is old.
_RECENT = timedelta(hours=36)


@dataclass(frozen=True)
class Latest:
    """A run that the report's overview covers."""

    entry: Entry
    earlier: Sequence[Entry] = ()  # of the same job, oldest first
    run: Run | None = None  # with its results, unless the page has no room for them
    replaced: frozenset[str] = frozenset()  # those of its configs that a later run stands for
    is_old: bool = False
    # An old run that is still the last night of its config counts in the headline if it is red.
    is_last_night: bool = False
    is_earlier: bool = False  # of runs that are compared, only the last counts in the headline


def could_not_start(run: Run) -> bool:
    """Whether this is the record of a night that ended in an error before it measured anything."""
    return not run.environment.get("devices")


def jobs_of(entry: Entry) -> list[tuple[object, ...]]:
    """Returns the run's jobs. A job is a config on one machine and device, with one back end and timing."""
    run = entry.run
    how = [run.request.get(key) or None for key in ("backend", "timing")]
    devices = [device_key(run, key) for key in run.environment.get("devices", {})]
    return [(config, run.machine_name, device, *how) for config in entry.configs for device in devices]


def newest_start(entries: Sequence[Entry]) -> str:
    """Returns when the newest night began, or the newest run if none is a night."""
    return max(entries, key=lambda entry: (entry.run.is_night, entry.run.order)).run.started


def _scope(run: Run) -> tuple[bool, frozenset[str], frozenset[str]]:
    """Returns whether the run is a night, and the --filter and --set flags that narrow it."""
    sets = () if run.is_night else run.request.get("sets") or ()
    return run.is_night, frozenset(run.request.get("filters") or ()), frozenset(sets)


def _covers(later: Run, earlier: Run) -> bool:
    """Whether `later` set out to run every case that `earlier` did, of a config that they share."""
    (is_night, filters, _), (_, old_filters, _) = _scope(later), _scope(earlier)
    is_as_wide = not filters or bool(old_filters and old_filters <= filters)
    return (is_night and is_as_wide) or _scope(later) == _scope(earlier)


def _replaces(later: Entry, earlier: Entry) -> bool:
    """Whether a run of a job replaces an earlier one. Only a check can clear what only a check finds."""
    check = earlier.run.check
    failed_check = check and (check.problems or earlier.outcomes.get("too noisy"))
    return _covers(later.run, earlier.run) and not (failed_check and not later.run.check)


def _measured(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Sequence[Entry], str]]:
    """Yields each run that nothing replaces in some job, with the earlier runs and that job's config."""
    for (config, *_), runs in grouped((job, entry) for entry in entries for job in jobs_of(entry)).items():
        kept: list[Entry] = []
        for position, entry in reversed(list(enumerate(runs))):
            if not any(_replaces(later, entry) for later in kept):
                kept.append(entry)
                scope = _scope(entry.run)
                yield entry, [each for each in runs[:position] if _scope(each.run) == scope], str(config)


def _names(entry: Entry) -> set[str]:
    """Returns the configs' names and their files' names. A config that did not load has only the latter."""
    return {*entry.configs, *(PurePath(path).stem for path in entry.run.request.get("configs", ()))}


def _not_run_since(entry: Entry, others: Sequence[Entry]) -> set[str]:
    """Returns the entry's configs that no later one of `others` has run on its machine."""
    run = entry.run
    later = (
        other
        for other in others
        if other.run.machine_name == run.machine_name
        and _covers(other.run, run)
        and other.run.order > run.order
    )
    return set(entry.configs).difference(*map(_names, later))


def _failed_starts(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yields the nights that could not start, unless a later night has run their configs."""
    for entry in (entry for entry in entries if could_not_start(entry.run)):
        device = entry.run.request.get("device")
        # Another GPU's nightly says nothing about a GPU that has gone missing.
        alike = [e for e in entries if not device or e.run.request.get("device") in (device, None, "all")]
        if _not_run_since(entry, alike):
            yield entry


def latest_runs(entries: Sequence[Entry]) -> list[Latest]:
    """Returns the runs that no later run replaces, newest first. `entries` come oldest first."""
    found = {entry.run.id: (entry, list[Entry](), set(entry.configs)) for entry in _failed_starts(entries)}
    for entry, earlier, config in _measured(entries):
        found.setdefault(entry.run.id, (entry, list(earlier), set()))[2].add(config)
    standing = [entry for entry, _, _ in found.values()]
    newest = datetime.fromisoformat(newest_start(standing)) if standing else datetime.min
    latest = []
    for entry, earlier, configs in found.values():
        run = entry.run
        age = newest - datetime.fromisoformat(run.started)
        is_old = age > _RECENT or (run.is_misdated and abs(age) > _RECENT)
        is_last = is_old and run.is_night and bool(configs & _not_run_since(entry, standing))
        latest.append(Latest(entry, earlier, None, frozenset(entry.configs) - configs, is_old, is_last))
    return sorted(latest, key=lambda each: each.entry.run.order, reverse=True)
