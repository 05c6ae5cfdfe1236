"""Turns each case into the data that the page's table of cases draws."""

import os
import re
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runner.exports.digest import explanation
from runner.exports.suites import brief, remarks, share_of_peak
from runner.exports.text import change_text, margin, pairs
from runner.model import FAILING, Metric, Missing, Result, Run, Verdict
from runner.reports.counts import FLAKY, STANDING, SUSPECT, is_standing, outcome_of
from runner.reports.decisions import ACCEPTED, is_accepted
from runner.reports.plots import rounded
from runner.reports.trends import CaseKey, Trends
from runner.spec import registry
from runner.store.series import series_of
from runner.work import NOT_VERIFIED

_LOG_LENGTH = 4000
_ERROR = re.compile(
    r"(?<!\b0 )(?<!\bno )(?<![\w-])(?:(?-i:[A-Za-z]*(?:Error|Exception))|error|fatal|fail(?:ed|ure)?"
    r"|abort(?:ed)?|killed|(?:segmentation|access) fault|out of memory|assertion|illegal|cannot)(?![\w-])",
    re.IGNORECASE,
)
# A shorter line may be part of the reason by chance.
_QUOTED_LENGTH = 12


def shown_metric(result: Result) -> int:
    """Returns the position of the metric to show: the worst of those with a problem, or else the headline."""
    # To a whole percent, so that a rate is shown rather than the time that restates it.
    problems = [
        (v.category not in FAILING, round(v.change_percent or 0), at)
        for at, metric in enumerate(result.metrics)
        if (v := metric.verdict)
        and (v.category in (*FAILING, "known") or v.unconfirmed or is_accepted(metric))
    ]
    return min(problems)[-1] if problems else 0


def error_line(lines: list[str], reason: str) -> int | None:
    """Returns the log's line that the reason quotes, or else the first that reads like an error."""
    quoted = (
        at for at, line in enumerate(lines) if len(line.strip()) >= _QUOTED_LENGTH and line.strip() in reason
    )
    errors = [at for at, line in enumerate(lines) if _ERROR.search(line)]
    return next(iter([*(at for at in quoted if at in errors), *errors]), None)


def _filled(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value not in (None, "", [])}


def _verdict(metric: Metric, verdict: Verdict) -> dict[str, Any]:
    category = ACCEPTED if is_accepted(metric) else SUSPECT if verdict.unconfirmed else verdict.category
    names = "baseline", "change_percent", "threshold_percent", "interval_percent"
    figures = {name: getattr(verdict, name) for name in names} | {"figures": list(verdict.figures)}
    return _filled({"category": category} | figures)


def _metric(result: Result, metric: Metric, trend: int | None) -> dict[str, Any]:
    title = brief(result, metric).title
    figures = {
        "key": metric.title if metric.title != title else None,  # by which links name it
        "value": rounded(metric.value),
        "margin": margin(metric),
        "verdict": metric.verdict and _verdict(metric, metric.verdict),
        "change": change_text(metric),
        "why": metric.verdict and explanation(metric.verdict),
        "trend": trend,
    }
    return {"title": title, "unit": metric.unit, "better": metric.better} | _filled(figures)


def _past(key: CaseKey, trends: Trends) -> dict[str, Any] | None:
    """Returns a metric with only a trend, for a case that has no figure now."""
    series = trends.last_series.get(key)
    if series is None or series not in trends.positions:
        return None
    measure = series.measure
    return {
        "title": measure.title,
        "unit": measure.unit,
        "better": measure.better,
        "trend": trends.positions[series],
    }


def _implied_words(result: Result) -> str:
    """Returns what the filter finds beside the id: the workload, and defaults such as impl=vendor."""
    workload = registry.find(result.workload)
    implied = workload.implied.items() if workload else ()
    words = {
        key: text for key, text in implied if isinstance(text, str) and result.params.get(key, text) == text
    }
    return f"{result.workload} {pairs(words)}"


def _log(run: Run, result: Result, page_folder: Path | None) -> dict[str, Any]:
    lines = (result.log_tail or "")[-_LOG_LENGTH:].expandtabs().splitlines()
    path = run.folder / result.log if run.folder and result.log and (lines or result.is_failure) else None
    link = path and page_folder and f"./{quote(os.fsencode(os.path.relpath(path, page_folder)))}"
    error = error_line(lines, result.reason or "")
    return {"log": lines, "errorLine": error, "logPath": path and str(path), "logLink": link}


def case_data(
    run: Run, result: Result, key: CaseKey, trends: Trends, page_folder: Path | None
) -> dict[str, Any]:
    """Returns a case's data. With the folder that the page is written to, its whole log is linked."""
    positions = map(trends.positions.get, series_of(run, result)) if trends.positions else repeat(None)
    tags = {STANDING: is_standing(result), FLAKY: result.flaky, NOT_VERIFIED: result.is_unverified}
    return _filled(
        {
            "id": result.id,
            "run": run.id,
            "suite": f"{result.config}/{result.averaged_as}",
            "words": _implied_words(result),
            "status": result.status,
            "state": outcome_of(result) or result.status,
            "tags": [tag for tag, holds in tags.items() if holds],
            "reason": result.reason,
            "peak": share_of_peak(result),
            "notes": remarks(result),
            "method": pairs(dict(sorted(result.method.items()))),
            "metrics": list(map(_metric, repeat(result), result.metrics, positions)),
            "shown": shown_metric(result),
            "past": None if result.status == "passed" else _past(key, trends),
            **_log(run, result, page_folder),
        }
    )


def missing_data(
    run: Run, missing: Missing, key: CaseKey, trends: Trends, case: dict[str, Any]
) -> dict[str, Any]:
    """Returns the data of a case that is no longer measured. `case` is its data if it still has a result."""
    known = missing.known
    own = {
        "state": "known" if known else "missing",
        "reason": missing.reason + (f"; known until {known.until}: {known.reason}" if known else ""),
        "past": None if case.get("status") == "passed" else _past(key, trends),
    }
    if case.get("state") in FAILING:
        del own["state"]
    bare = {
        "id": missing.id,
        "run": run.id,
        "suite": "/".join(missing.id.split("/")[:2]),
        "status": "missing",
    }
    return bare | case | _filled(own)
