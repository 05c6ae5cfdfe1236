"""A run: its results, where it ran, and how it was judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from runner.model.facts import Environment, Request
from runner.model.results import Metric, Result
from runner.model.verdicts import Check, Verdict

# Programs round what they print, so a rate and its time agree no better than this.
ALIKE_PERCENT = 0.05
# How far the clocks of two machines that share a results folder may disagree.
_CLOCK_SKEW = timedelta(minutes=10)


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def latest_plausible_time() -> datetime:
    """Returns the time after which a stored date must come from a wrong clock."""
    return datetime.now(UTC) + _CLOCK_SKEW


def time_order(time: str) -> tuple[bool, str]:
    """Returns a sort key, oldest first. A time in the future sorts before every other."""
    return time <= latest_plausible_time().isoformat(), time


@dataclass(frozen=True, slots=True)
class Change:
    result: Result
    metric: Metric
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    started: str
    host: str
    environment: Environment
    results: tuple[Result, ...] = ()
    planned: int = 0
    finished: str | None = None  # None while any planned case has no result
    request: Request = field(default_factory=lambda: Request())  # the configs and flags that were given
    folder: Path | None = None
    machine: str | None = None  # the user's label, which stands for the host in the history
    labels: Mapping[str, str] = field(default_factory=dict)  # commit, build, CI run ...
    check: Check | None = None  # None unless the run was judged

    def device_name(self, device_id: str) -> str:
        return str(self.environment.get("devices", {}).get(device_id, {}).get("name", device_id))

    @property
    def passed(self) -> bool:
        """Whether the run finished, no case failed, and at least one passed."""
        statuses = {result.status for result in self.results}
        return self.finished is not None and "passed" in statuses and statuses <= {"passed", "skipped"}

    @property
    def machine_name(self) -> str:
        return self.machine or self.host

    @property
    def is_trial(self) -> bool:
        """Whether the run is judged against the history without becoming part of it."""
        return self.request.get("trial", False)

    @property
    def is_night(self) -> bool:
        """Whether the run stands for its configs. A `runner run` with --filter or --set is only a look."""
        narrowed = self.request.get("filters") or self.request.get("sets")
        return not self.is_trial and (self.request.get("nightly", False) or not narrowed)

    @property
    def is_misdated(self) -> bool:
        """Whether the run is dated in the future."""
        return not time_order(self.started)[0]

    @property
    def order(self) -> tuple[tuple[bool, str], str]:
        """The key that sorts runs oldest first. Misdated runs come before all others."""
        return time_order(self.started), self.id

    @property
    def has_changes_to_accept(self) -> bool:
        """Whether `runner baseline accept` would clear a regression or a missing series of this run."""
        regressed = any(result.outcome == "regressed" for result in self.results)
        missing = self.check and any(not each.known for each in self.check.missing)
        return bool(regressed or missing) and not self.is_trial

    @property
    def exit_status(self) -> int:
        if not self.passed or (self.check and self.check.problems):
            return 1
        return 3 if any(result.outcome == "regressed" for result in self.results) else 0

    def changes(self) -> list[Change]:
        """Returns what was compared, largest change first. A case's metrics that moved alike appear once."""
        found = []
        for result in self.results:
            listed: dict[object, list[float]] = {}
            for metric in result.metrics:
                if (verdict := metric.verdict) and (change := verdict.change_percent) is not None:
                    alike = listed.setdefault((verdict.category, *metric.labels.items()), [])
                    if all(abs(change - other) > ALIKE_PERCENT for other in alike):
                        alike.append(change)
                        found.append(Change(result, metric, verdict))
        return sorted(found, key=lambda change: -abs(change.verdict.change_percent or 0))
