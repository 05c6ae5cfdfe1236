"""A run: its results, where it ran, and how it was judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from runner.model.facts import Environment, Request
from runner.model.results import Metric, Result
from runner.model.verdicts import Check, Verdict

# Programs round what they print, so a rate and its time agree no better than this.
ALIKE_PERCENT = 0.05


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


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
        """Whole, with nothing failed, and not empty of evidence."""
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
    def exit_status(self) -> int:
        if not self.passed or (self.check and self.check.problems):
            return 1
        return 3 if any(result.outcome == "regressed" for result in self.results) else 0

    def changes(self) -> list[Change]:
        """What was compared, largest change first. Metrics of a case that moved as one appear once."""
        found = []
        for result in self.results:
            told: dict[object, list[float]] = {}
            for metric in result.metrics:
                if (verdict := metric.verdict) and (change := verdict.change_percent) is not None:
                    alike = told.setdefault((verdict.outcome, *metric.labels.items()), [])
                    if all(abs(change - other) > ALIKE_PERCENT for other in alike):
                        alike.append(change)
                        found.append(Change(result, metric, verdict))
        return sorted(found, key=lambda change: -abs(change.verdict.change_percent or 0))
