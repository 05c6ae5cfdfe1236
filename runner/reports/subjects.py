"""A subject is what the page shows at one time: one device's results, from runs of different configs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from runner.errors import first_few
from runner.exports.analysis import Analysis, analyses_of
from runner.exports.digest import is_troubled
from runner.exports.series import device_labels
from runner.exports.table import Table, grouped
from runner.exports.text import clipped, minute, pairs
from runner.exports.variants import MEAN_ROW
from runner.judge.summary import differences
from runner.model import Missing, Result, Run
from runner.reports.cases import case_data, missing_data, shown_metric
from runner.reports.curves import charts
from runner.reports.findings import short_hashes
from runner.reports.hardware import roofline_chart, sensor_charts
from runner.reports.trends import CaseKey, Trends, on_device
from runner.store.series import Series, device_key, series_of

_LABEL_LENGTH = 40


def _build(run: Run) -> str:
    """Returns the run's commit, or else all its labels, in brief."""
    labels = {"commit": run.labels["commit"]} if "commit" in run.labels else run.labels
    return clipped(short_hashes(pairs(labels)), _LABEL_LENGTH)


@dataclass
class Subject:
    tag: str  # "latest", "previous" or a run's id
    machine: str
    device: str  # as the history knows it
    parts: list[tuple[Run, list[Result]]] = field(default_factory=list)
    missing: list[tuple[Run, Missing]] = field(default_factory=list)
    partner: int | None = None  # the position of the subject that it is shown beside at first

    @property
    def results(self) -> list[Result]:
        return [result for _, results in self.parts for result in results]

    @cached_property
    def label(self) -> str:
        """Names the subject in the pickers, with config and commit first, as a phone cuts it short."""
        run, (first, *_) = self.parts[0]
        results = self.results
        words = [
            first_few(result.config for result in results),
            first_few(filter(None, (_build(run) for run, _ in self.parts))),
            run.id if self.tag == run.id else f"{self.tag}, {minute(run.started)}",
            self.machine,
            f"{device_labels(run)[first.device]} ({first_few(result.backend for result in results)})",
        ]
        return " · ".join(filter(None, words))

    @property
    def troubled(self) -> bool:
        return any(map(is_troubled, self.results)) or any(not each.known for _, each in self.missing)

    @cached_property
    def as_run(self) -> Run:
        """The subject's results as one run, with the header of its first."""
        run, (first, *_) = self.parts[0]
        own = (r if r.device == first.device else replace(r, device=first.device) for r in self.results)
        return replace(run, results=tuple(own))

    @cached_property
    def analyses(self) -> list[Analysis]:
        return analyses_of(self.as_run)

    def key(self, case: str) -> CaseKey:
        return CaseKey(self.machine, self.device, case)

    def series(self) -> Iterator[tuple[Series, bool]]:
        """Yields each series, and whether it is the one shown for its case."""
        for run, results in self.parts:
            for result in results:
                shown = shown_metric(result)
                yield from ((series, at == shown) for at, series in enumerate(series_of(run, result)))

    def lost_cases(self) -> list[CaseKey]:
        """Returns the cases that failed or are no longer measured."""
        failed = (result.id for result in self.results if result.is_failure)
        return list(map(self.key, [*failed, *(each.id for _, each in self.missing)]))


def _place_missing(run: Run, subjects: Sequence[Subject]) -> None:
    """Gives each missing case to the subject of its device, or to the first if that device is gone too."""
    passed = [{r.id for r in subject.results if r.status == "passed"} for subject in subjects]
    for missing in run.check.missing if run.check and subjects else ():
        # The history names a device by its key, and a comparison by its model, with which the key begins.
        ranks = [
            (
                subject.device != missing.device,
                not subject.device.startswith(missing.device),
                missing.id in ids,
            )
            for subject, ids in zip(subjects, passed, strict=True)
        ]
        subjects[ranks.index(min(ranks))].missing.append((run, missing))


def subjects_of(runs: Sequence[tuple[str, Run]]) -> list[Subject]:
    """Groups tagged runs into subjects. Runs with one tag share a subject unless a config comes twice."""
    found: list[Subject] = []
    for tag, run in runs:
        own = []
        for device, results in grouped((result.device, result) for result in run.results).items():
            fresh = Subject(tag, run.machine_name, device_key(run, device))
            alike = [s for s in found if (s.tag, s.machine, s.device) == (tag, fresh.machine, fresh.device)]
            configs = {result.config for result in results}
            subject = next((s for s in alike if configs.isdisjoint(r.config for r in s.results)), fresh)
            if subject is fresh:
                fresh.tag = run.id if alike else tag
                found.append(fresh)
            subject.parts.append((run, results))
            own.append(subject)
        _place_missing(run, own)
    return found


def pair_up(subjects: Sequence[Subject], before: Run, after: Run) -> None:
    """Puts each device of `after` beside itself in `before`, or else beside the next one that is left."""
    old = {s.device: at for at, s in enumerate(subjects) if s.tag == before.id}
    new = [subject for subject in subjects if subject.tag == after.id]
    left = iter([at for device, at in old.items() if all(device != subject.device for subject in new)])
    for subject in new:
        subject.partner = old[subject.device] if subject.device in old else next(left, None)


def _facts(subject: Subject) -> list[tuple[str, str]]:
    found = [("run", run.id) for run, _ in subject.parts]
    for run, results in subject.parts:
        listed = differences(
            Run("", "", "", {"configs": [], "devices": {}}), on_device(run, results[0].device)
        )
        found += [(fact.what, fact.after or "") for fact in listed]
    return [(name, ", ".join(dict.fromkeys(values))) for name, values in grouped(found).items()]


def _table_data(section: str, table: Table) -> dict[str, Any]:
    """Returns an analysis' table. Its row of means is kept apart, so that sorting leaves it last."""
    return {
        **vars(table),
        "section": section,
        "words": sorted(table.words),
        "rows": [row for row in table.rows if row[0] != MEAN_ROW],
        "totals": [row for row in table.rows if row[0] == MEAN_ROW],
    }


def _cases(subject: Subject, trends: Trends, page_folder: Path | None) -> list[dict[str, Any]]:
    """Returns the results in their order, which charts refer to, and then the cases that are gone."""
    cases = [
        case_data(run, result, subject.key(result.id), trends, page_folder)
        for run, results in subject.parts
        for result in results
    ]
    by_id = {case["id"]: case for case in cases}
    for run, missing in subject.missing:
        if missing.id not in by_id:
            cases.append(by_id.setdefault(missing.id, {}))
        by_id[missing.id] |= missing_data(run, missing, subject.key(missing.id), trends, by_id[missing.id])
    return cases


def subject_data(subject: Subject, trends: Trends, page_folder: Path | None) -> dict[str, Any]:
    results, run = subject.results, subject.parts[0][0]
    state = run.environment.get("devices", {}).get(results[0].device, {}).get("state", {})
    return {
        "label": subject.label,
        "machine": subject.machine,
        "partner": subject.partner,
        "runs": [run.id for run, _ in subject.parts],
        "devices": list(dict.fromkeys(own[0].device for _, own in subject.parts)),
        "cases": _cases(subject, trends, page_folder),
        "charts": [
            *charts(results),
            *roofline_chart(results, [point for each in subject.analyses for point in each.roofline()]),
            *sensor_charts(results, state),
        ],
        "tables": [
            _table_data(each.section, table)
            for each in subject.analyses
            for table in each.tables(in_full=True)
        ],
        "facts": _facts(subject),
    }
