"""Judges a run against the history, and measures each suspect again before any alarm."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from runner.judge import baselines, gaps
from runner.judge.summary import differences, suite_changes
from runner.judge.verdicts import MAX_FIGURES, Judge, median_position
from runner.model import Check, Metric, Result, Run, Verdict, timestamp
from runner.store.history import Entry, History
from runner.store.plans import tolerances_of
from runner.store.series import Series, measure_of, series_of

Key = tuple[str, str]
# Measures cases once more. It may give fewer results than cases, when time is up.
Remeasure = Callable[[Sequence[Key]], Sequence[Result]]
_LKG = "TheRock's last-known-good scores"


class _Trial:
    """One passed case, with every measurement of it."""

    def __init__(self, result: Result, judges: Sequence[Judge | None], partial: bool) -> None:
        self.result, self._judges = result, judges
        self._partial = partial  # metrics with no baseline get no verdict
        self._measured = [[metric] for metric in result.metrics]
        self.repeats = 0
        self._failure: Result | None = None

    def wants_more(self) -> bool:
        return not self._failure and any(
            judge.wants_more(measured)
            for judge, measured in zip(self._judges, self._measured, strict=True)
            if judge
        )

    def add(self, again: Result) -> None:
        self.repeats += 1
        if again.is_failure:
            self._failure = again
        elif again.status == "passed" and again.method == self.result.method:
            found = {measure_of(again, metric): metric for metric in again.metrics}
            for measured in self._measured:
                if metric := found.get(measure_of(again, measured[0])):
                    measured.append(metric)

    def _judged(self, judge: Judge | None, measured: Sequence[Metric]) -> Metric:
        if judge:
            return judge.decide(measured)
        middle = measured[median_position([metric.value for metric in measured], measured[0].better)]
        return middle if self._partial else replace(middle, verdict=Verdict("new"))

    def outcome(self) -> Result:
        if failure := self._failure:
            reason = f"passed, but not when measured again: {failure.reason}"
            return replace(
                self.result, status=failure.status, reason=reason, log=failure.log, log_tail=failure.log_tail
            )
        return replace(self.result, metrics=tuple(map(self._judged, self._judges, self._measured)))


class Checker:
    """Reads all that it needs of the history when it is made."""

    def __init__(
        self,
        run: Run,
        history: History,
        tolerance: Callable[[Result], float | None],
        planned: Collection[Key],
        scores: Mapping[str, float] | None = None,
    ) -> None:
        """`scores` stand in for the history as the baseline of cases' headlines, by case id."""
        self._run, self._tolerance = run, tolerance
        self._trials: dict[Key, _Trial] = {}
        self._sources: dict[str, None] = {}
        self._problems: list[str] = []
        self._notes = [f"left out of the history: {reason}" for reason in history.unreadable]
        # Runs from the future are earlier ones too: a clock was wrong then, or is now.
        now = timestamp()
        earlier = [
            e for e in history.entries() if e.run.id != run.id and not run.started <= e.run.started <= now
        ]
        for config, (series, compared) in self._prepare(history, earlier, scores or {}).items():
            if compared:
                self._notes += gaps.restarted(history, earlier, series)
            elif why := gaps.mismatch(history, earlier, series):
                self._problems.append(f"nothing was compared, though {config} has a history: {why}")
            elif history.unreadable:
                self._problems.append(f"nothing of {config} was compared, and some runs cannot be read")
            else:
                self._notes.append(f"{config} has no history in this results folder, so this run begins it")
        self._missing = () if self._problems else gaps.missing(history, earlier, run, planned)
        reference = self._reference(earlier)
        self._differences = differences(reference.run, run) if reference else ()

    def _prepare(
        self, history: History, earlier: Sequence[Entry], scores: Mapping[str, float]
    ) -> dict[str, tuple[list[Series], bool]]:
        """Gives each config's series whose cases have no baseline, and whether any other case has one."""
        passed = {(r.id, r.device): r for r in self._run.results if r.status == "passed"}
        series = {key: series_of(self._run, result) for key, result in passed.items()}
        tolerance = {key: self._tolerance(result) for key, result in passed.items()}
        flat = [each for listed in series.values() for each in listed]
        found = iter(
            baselines.find(history, earlier, flat, [tolerance[k] for k in passed for _ in series[k]])
        )
        configs: dict[str, list[Series]] = {}
        matched = set()
        for key, result in passed.items():
            own = [next(found) for _ in result.metrics]
            if own and result.id in scores:
                own = [baselines.fixed_at(scores[result.id], _LKG, own[0]), *[None] * (len(own) - 1)]
            pairs = zip(own, result.metrics, strict=True)
            judges = [Judge(base, m.better, tolerance[key]) if base else None for base, m in pairs]
            self._trials[key] = _Trial(result, judges, partial=result.id in scores)
            self._sources |= {baseline.source: None for baseline in own if baseline}
            if any(own):
                matched.add(result.config)
            elif own:
                configs.setdefault(result.config, []).extend(series[key])
        return {config: (listed, config in matched) for config, listed in configs.items()}

    def _reference(self, earlier: Sequence[Entry]) -> Entry | None:
        """The run to tell changes of the environment against: the pinned one, or else the last good one."""
        run = self._run
        alike = [
            entry
            for entry in earlier
            if entry.run.machine_name == run.machine_name
            and set(entry.configs) & set(run.environment["configs"])
        ]
        pinned = [entry for entry in alike if baselines.pinned_source(entry.run.id) in self._sources]
        good = [entry for entry in alike if entry.marks or not entry.outcomes.get("regressed")]
        return (pinned or good or alike)[-1] if alike else None

    def remeasure(self, measure: Remeasure) -> None:
        """In rounds, so that a passing disturbance touches one figure of a case and not all."""
        suspects = list(self._trials)
        for taken in range(1, MAX_FIGURES):
            if taken % 2:  # two more at a time keep the count odd
                suspects = [key for key in suspects if self._trials[key].wants_more()]
            if not suspects:
                return
            results = measure(suspects)
            for result in results:
                self._trials[result.id, result.device].add(result)
            if len(results) < len(suspects):
                return

    @property
    def remeasured(self) -> set[Key]:
        return {key for key, trial in self._trials.items() if trial.repeats}

    def judged(
        self, enforce: Callable[[Result], Result], problems: Sequence[str], notes: Sequence[str]
    ) -> Run:
        """`enforce` holds a median to the limits that the first figure met."""
        results = []
        for result in self._run.results:
            if trial := self._trials.get((result.id, result.device)):
                result = enforce(trial.outcome()) if trial.repeats else trial.outcome()
            results.append(result)
        problems = [*problems, *self._problems]
        if count := sum(result.unconfirmed for result in results):
            problems.append(f"{count} case(s) look regressed, but were not measured again")
        check = Check(
            " and ".join(self._sources) or "nothing",
            suite_changes(results),
            self._missing,
            self._differences,
            tuple(problems),
            (*notes, *self._notes),
            sum(trial.repeats for trial in self._trials.values()),
        )
        return replace(self._run, results=tuple(results), check=check)


def review(run: Run, history: History) -> Run:
    """A stored run as a check would have found it, in memory. Its suspects stay unconfirmed."""
    planned = {(result.id, result.device) for result in run.results}
    judged = Checker(run, history, tolerances_of(run), planned).judged(lambda result: result, (), ())
    assert judged.check
    missing = judged.check.missing if run.finished else ()
    notes = (*judged.check.problems, *judged.check.notes)
    return replace(judged, check=replace(judged.check, missing=missing, problems=(), notes=notes))
