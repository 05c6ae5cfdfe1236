"""Judges a run against the history, and measures each suspect again before any alarm."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from runner.errors import UsageError
from runner.judge import baselines, missing, restarts, rounds, suites, upgrades
from runner.judge.known import KnownProblems
from runner.judge.onsets import Onsets
from runner.judge.rounds import Key, MeasuredCase, Remeasure
from runner.judge.summary import differences, missing_problems, noise_problems
from runner.judge.verdicts import Judge
from runner.model import Check, Difference, Metric, Result, Run, Verdict, timestamp
from runner.store.history import History
from runner.store.journal import read_renamed
from runner.store.plans import tolerances_of
from runner.store.series import Series, series_of

_LKG = "TheRock's last-known-good scores"


class Checker:
    """Judges one run. It reads all that it needs of the history when it is made."""

    def __init__(
        self,
        run: Run,
        history: History,
        tolerance: Callable[[Result], float | None],
        planned: Collection[Key] | None,
        scores: Mapping[str, float] | None = None,
    ) -> None:
        """`scores` stand in for the history as the baseline of cases' headlines, by case id.

        `planned` is all that the run set out to do. If that is not known, no series counts as missing.
        """
        self._run = run
        # Runs from the future are earlier ones too: a clock was wrong then, or is now.
        now = timestamp()
        earlier = [
            e for e in history.entries() if e.run.id != run.id and not run.started <= e.run.started <= now
        ]
        self._earlier = baselines.without_experiments(earlier, run.request.get("sets") or ())
        self._problems: list[str] = []
        self._notes = [f"left out of the history: {reason}" for reason in history.unreadable]
        passed = {(r.id, r.device): r for r in run.results if r.status == "passed"}
        self._series = {key: series_of(run, result) for key, result in passed.items()}
        allowed = {key: tolerance(result) for key, result in passed.items()}
        tolerances = {each: allowed[key] for key in passed for each in self._series[key]}
        self._judges = self._find_judges(history, tolerances, scores or {})
        self._restarted = restarts.by_upgrade(
            history,
            self._earlier,
            {s: t for s, t in tolerances.items() if s not in self._judges and not scores},
        )
        self._judges |= {series: restart.judge for series, restart in self._restarted.items()}
        self._cases = {
            key: MeasuredCase(
                r, [*map(self._judges.get, self._series[key])], allowed[key], r.id in (scores or {})
            )
            for key, r in passed.items()
        }
        self._note_what_has_no_baseline(history)
        self._known = KnownProblems(history, history.entries(), run)
        gone = () if planned is None else missing.find(history, self._earlier, run, planned)
        replaced = upgrades.became_burns(run.results)
        self._missing = [each for each in gone if each.id not in replaced]
        if count := len(gone) - len(self._missing):
            self._notes.append(f"{count} case(s) start a new series, as {upgrades.BURN_REASON}")
        self._onsets = Onsets(history, self._earlier, run, self._judges)

    def _find_judges(
        self, history: History, tolerances: Mapping[Series, float | None], scores: Mapping[str, float]
    ) -> dict[Series, Judge]:
        series = list(tolerances)
        found = dict(
            zip(series, baselines.find(history, self._earlier, series, [*tolerances.values()]), strict=True)
        )
        for (case, _), own in self._series.items():
            if own and case in scores and own[0].measure.better != "none":
                headline = baselines.fixed_at(scores[case], _LKG, found[own[0]])
                found |= {**dict.fromkeys(own), own[0]: headline}
        return {
            each: Judge(base, each.measure.better, tolerances[each]) for each, base in found.items() if base
        }

    def _note_what_has_no_baseline(self, history: History) -> None:
        reasons = Counter(
            reason for _, reason in {(s.measure.case, r.reason) for s, r in self._restarted.items()}
        )
        self._notes += [
            f"{count} case(s) start a new series, as {reason}" for reason, count in reasons.items()
        ]
        compared = {series.measure.config for series in self._judges}
        new: dict[str, list[Series]] = {}
        for key, case in self._cases.items():
            for series in () if any(case.judges) else self._series[key]:
                if series.measure.better != "none":
                    new.setdefault(series.measure.config, []).append(series)
        for config, listed in new.items():
            if config in compared:
                self._notes += restarts.notes(history, self._earlier, listed)
            elif why := restarts.mismatch(history, self._earlier, listed):
                self._problems.append(f"nothing was compared, though {config} has a history: {why}")
            elif history.unreadable:
                self._problems.append(f"nothing of {config} was compared, and some runs cannot be read")
            elif self._run.is_trial:
                self._notes.append(f"{config} has no history in this results folder, and a trial begins none")
            else:
                self._notes.append(f"{config} has no history in this results folder, so this run begins it")

    def remeasure(self, measure: Remeasure) -> None:
        rounds.remeasure(self._cases, measure)

    @property
    def remeasured(self) -> set[Key]:
        return {key for key, case in self._cases.items() if case.repeats}

    def _explained(self, series: Series, metric: Metric) -> Metric:
        """Adds to a verdict when its regression began, and whether it is known."""
        verdict = metric.verdict
        if verdict is None or series not in self._judges:
            return metric
        if verdict.outcome == "regressed":
            metric = replace(metric, verdict=replace(verdict, onset=self._onsets.of(series)))
        elif not verdict.too_noisy:
            is_new = series in self._restarted and not verdict.unconfirmed
            return replace(metric, verdict=Verdict("new", figures=verdict.figures)) if is_new else metric
        return self._known.applied(series, self._judges[series], metric)

    def judged(
        self, enforce: Callable[[Result], Result], problems: Sequence[str], notes: Sequence[str]
    ) -> Run:
        """Returns the run with its verdicts. `enforce` applies absolute limits to a median."""
        continued = {
            key: case
            for key, case in self._cases.items()
            if self._restarted.keys().isdisjoint(self._series[key])
        }
        losses = {suite: loss for suite, _, judge in rounds.suite_judges(continued) if (loss := judge.loss())}
        results = []
        for result in self._run.results:
            if case := self._cases.get(key := (result.id, result.device)):
                result = case.judged
                if key in continued and (loss := losses.get(suites.suite_of(result))):
                    result = suites.with_suite_loss(result, loss)
                result = replace(
                    result, metrics=tuple(map(self._explained, self._series[key], result.metrics))
                )
                result = enforce(result) if case.repeats else result
            results.append(result)
        run = replace(self._run, results=tuple(results))
        gone = tuple(replace(each, known=self._known.of_case(each.id)) for each in self._missing)
        problems = [*problems, *self._problems, *missing_problems(gone), *noise_problems(results)]
        if count := sum(result.unconfirmed for result in results):
            problems.append(f"{count} case(s) look regressed, but were not measured again")
        sources = dict.fromkeys(judge.baseline.source for judge in self._judges.values())
        red = {suites.suite_of(result) for result in results if result.outcome == "regressed"}
        check = Check(
            baselines.describe_sources(sources),
            suites.suite_changes(results, red & losses.keys()),
            gone,
            self._differences(run, sources),
            tuple(problems),
            (*notes, *self._notes),
            sum(case.repeats for case in self._cases.values()),
        )
        return replace(run, check=check)

    def _differences(self, run: Run, sources: Collection[str]) -> tuple[Difference, ...]:
        """Returns what changed since the pinned run, or else since the last run before the regression."""
        configs = set(run.environment["configs"])
        alike = [
            entry
            for entry in self._earlier
            if entry.run.machine_name == run.machine_name
            and entry.statuses.get("passed")
            and not configs.isdisjoint(entry.configs)
        ]
        onsets = (m.verdict.onset for result in run.results for m in result.metrics if m.verdict)
        before = {onset.last_good.id for onset in onsets if onset and onset.last_good}
        candidates = (
            [entry for entry in alike if baselines.pinned_source(entry.run.id) in sources]
            or [entry for entry in alike if entry.run.id in before]
            or [e for e in alike if e.run.is_night and (e.marks or not e.outcomes.get("regressed"))]
            or alike
        )
        if not candidates:
            return ()
        reference = candidates[-1].run
        with suppress(OSError, UsageError):  # pruned meanwhile; its header still tells the environment
            reference = read_renamed(reference.folder) if reference.folder else reference
        return differences(reference, run)


def review(run: Run, history: History) -> Run:
    """Judges a stored run in memory, as a check would have. Its suspects stay unconfirmed."""
    checker = Checker(run, history, tolerances_of(run), None if run.finished is None else ())
    judged = checker.judged(lambda result: result, (), ())
    assert judged.check
    notes = (*judged.check.problems, *judged.check.notes)
    return replace(judged, check=replace(judged.check, problems=(), notes=notes))
