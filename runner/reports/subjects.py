"""A subject is what the page shows at one time: one device's results, from runs of different configs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any

from runner.exports.analysis import Analysis, analyses_of
from runner.exports.digest import explanation, is_suspect, is_troubled
from runner.exports.series import device_labels
from runner.exports.suites import brief, remarks, share_of_peak
from runner.exports.table import Table, grouped
from runner.exports.text import change_text, margin, minute, pairs
from runner.judge.summary import differences
from runner.model import FAILING, Metric, Result, Run, Verdict
from runner.reports.curves import charts
from runner.reports.hardware import roofline_chart, sensor_charts
from runner.reports.plots import rounded
from runner.reports.trends import on_device
from runner.store.series import Series, device_key, series_of

_LOG_LENGTH = 4000


@dataclass
class Subject:
    tag: str  # "latest", "previous" or a run's id
    machine: str
    device: str  # as the history knows it
    parts: list[tuple[Run, list[Result]]] = field(default_factory=list)

    @property
    def results(self) -> list[Result]:
        return [result for _, results in self.parts for result in results]

    @property
    def label(self) -> str:
        run, (first, *_) = self.parts[0]
        backends = ", ".join(dict.fromkeys(result.backend for result in self.results))
        when = run.id if self.tag == run.id else f"{self.tag}, {minute(run.started)}"
        return f"{self.machine} · {device_labels(run)[first.device]} ({backends}) · {when}"

    @property
    def troubled(self) -> bool:
        return any(map(is_troubled, self.results))

    @cached_property
    def as_run(self) -> Run:
        """The subject's results as one run, with the header of its first."""
        run, (first, *_) = self.parts[0]
        own = (r if r.device == first.device else replace(r, device=first.device) for r in self.results)
        return replace(run, results=tuple(own))

    @cached_property
    def analyses(self) -> list[Analysis]:
        return analyses_of(self.as_run)

    def tables(self) -> list[Table]:
        return [table for analysis in self.analyses for table in analysis.tables(in_full=True)]

    def series(self) -> Iterator[tuple[Series, bool]]:
        """Yields each series, and whether it is the one shown for its case."""
        for run, results in self.parts:
            for result in results:
                shown = _shown(result)
                yield from ((series, at == shown) for at, series in enumerate(series_of(run, result)))


def subjects_of(runs: Sequence[tuple[str, Run]]) -> list[Subject]:
    """Groups tagged runs into subjects. Runs with one tag share a subject unless a config comes twice."""
    found: list[Subject] = []
    for tag, run in runs:
        for device, results in grouped((result.device, result) for result in run.results).items():
            fresh = Subject(tag, run.machine_name, device_key(run, device))
            alike = [s for s in found if (s.tag, s.machine, s.device) == (tag, fresh.machine, fresh.device)]
            configs = {result.config for result in results}
            subject = next((s for s in alike if configs.isdisjoint(r.config for r in s.results)), fresh)
            if subject is fresh:
                fresh.tag = run.id if alike else tag
                found.append(fresh)
            subject.parts.append((run, results))
    return found


def _state(result: Result) -> str:
    if result.status != "passed":
        return result.status
    return "suspect" if is_suspect(result) else result.outcome or "passed"


def _shown(result: Result) -> int:
    """Returns the position of the metric to show: the first with a problem, or else the headline."""
    verdicts = (metric.verdict for metric in result.metrics)
    problems = (
        at for at, v in enumerate(verdicts) if v and (v.category in FAILING or v.known or v.unconfirmed)
    )
    return next(problems, 0)


def _filled(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value not in (None, "", [])}


def _verdict(verdict: Verdict) -> dict[str, Any]:
    names = "category", "baseline", "change_percent", "threshold_percent"
    return _filled({name: getattr(verdict, name) for name in names} | {"figures": list(verdict.figures)})


def _metric(metric: Metric, trend: int | None) -> dict[str, Any]:
    figures = {
        "value": rounded(metric.value),
        "margin": margin(metric),
        "verdict": metric.verdict and _verdict(metric.verdict),
        "change": change_text(metric),
        "why": metric.verdict and explanation(metric.verdict),
        "trend": trend,
    }
    return {"title": metric.title, "unit": metric.unit, "better": metric.better} | _filled(figures)


def _case(run: Run, result: Result, device: str, trends: Mapping[Series, int]) -> dict[str, Any]:
    positions = map(trends.get, series_of(run, result)) if trends else repeat(None)
    return _filled(
        {
            "id": result.id,
            "run": run.id,
            "device": device,
            "suite": f"{result.config}/{result.averaged_as}",
            "status": result.status,
            "state": _state(result),
            "reason": result.reason,
            "peak": share_of_peak(result),
            "notes": remarks(result),
            "log": (result.log_tail or "")[-_LOG_LENGTH:].expandtabs().splitlines(),
            "method": pairs(dict(sorted(result.method.items()))),
            "metrics": list(map(_metric, (brief(result, metric) for metric in result.metrics), positions)),
            "shown": _shown(result),
        }
    )


def _facts(subject: Subject) -> list[tuple[str, str]]:
    found = [("run", run.id) for run, _ in subject.parts]
    for run, results in subject.parts:
        listed = differences(
            Run("", "", "", {"configs": [], "devices": {}}), on_device(run, results[0].device)
        )
        found += [(fact.what, fact.after or "") for fact in listed]
    return [(name, ", ".join(dict.fromkeys(values))) for name, values in grouped(found).items()]


def subject_data(subject: Subject, trends: Mapping[Series, int]) -> dict[str, Any]:
    cases = []
    for run, results in subject.parts:
        device = device_labels(run)[results[0].device]
        cases += [_case(run, result, device, trends) for result in results]
    results, run = subject.results, subject.parts[0][0]
    state = run.environment.get("devices", {}).get(results[0].device, {}).get("state", {})
    return {
        "label": subject.label,
        "machine": subject.machine,
        "device": results[0].device,
        "cases": cases,
        "charts": [
            *charts(results),
            *roofline_chart(results, [point for each in subject.analyses for point in each.roofline()]),
            *sensor_charts(results, state),
        ],
        "facts": _facts(subject),
    }
