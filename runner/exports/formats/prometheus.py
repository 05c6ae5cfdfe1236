"""Prometheus's text format, for a Pushgateway or node_exporter's textfile collector."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from runner.exports.digest import configs_of
from runner.exports.text import printable
from runner.model import Result, Run, Status
from runner.plan.ids import format_value

_GAUGES = {
    "result": "A metric of a case that passed, in the unit that its label names.",
    "baseline": "The baseline of a metric, in the same unit.",
    "change_percent": "A metric against its baseline; positive is better.",
    "regressed": "1 if a judged metric regressed and is not marked as known, else 0.",
    "case_passed": "1 if a case passed, 0 if it failed or timed out; absent if it was skipped.",
    "case_flaky": "1 if a case passed only on its second try; otherwise absent.",
    "case_unverified": "1 if a user's function was timed but not verified; otherwise absent.",
    "run_cases": "The cases of the run, by status.",
    "run_exit_status": "0 if all is well, 1 if a case or the check failed, 3 if something regressed.",
    "run_start_timestamp_seconds": "When the run began.",
}


class _Gauges(Collector):
    def __init__(self) -> None:
        self._families = {name: GaugeMetricFamily(f"runner_{name}", text) for name, text in _GAUGES.items()}

    def add(self, name: str, labels: dict[str, str], value: float | None) -> None:
        if value is not None:
            self._families[name].add_sample(f"runner_{name}", labels, value)

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return [family for family in self._families.values() if family.samples]


@cache
def _label_name(name: str) -> str:
    """Replaces each illegal character by its code point, so that two names cannot become one."""
    return re.sub(r"[^A-Za-z0-9_]", lambda match: f"_{ord(match[0]):x}_", name)


def _labels(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    return {
        _label_name(prefix + key): printable(value if isinstance(value, str) else format_value(value))
        for key, value in values.items()
    }


def _add_result(gauges: _Gauges, run: Run, result: Result) -> None:
    case = {"case": result.id, "config": result.config, "suite": result.suite, "backend": result.backend}
    case = _labels(case | {"device": result.device, "device_name": run.device_name(result.device)})
    case |= _labels(result.params, "param_")
    gauges.add("case_passed", case, result.status == "passed")
    gauges.add("case_flaky", case, 1 if result.flaky else None)
    gauges.add("case_unverified", case, 1 if result.is_unverified else None)
    for metric in result.metrics if result.status == "passed" else ():
        labels = case | _labels({"metric": metric.name, "unit": metric.unit, "better": metric.better})
        labels |= _labels(metric.labels, "label_")
        gauges.add("result", labels, metric.value)
        if verdict := metric.verdict:
            gauges.add("baseline", labels, verdict.baseline)
            gauges.add("change_percent", labels, verdict.change_percent)
            gauges.add("regressed", labels, verdict.category == "regressed")


def render(run: Run) -> str:
    gauges = _Gauges()
    for result in run.results:
        if result.status != "skipped":
            _add_result(gauges, run, result)
    # These keep the files of two configs apart in one textfile folder.
    whole = _labels({"config": ",".join(sorted(configs_of(run)))})
    counts = Counter(result.status for result in run.results)
    for status in get_args(Status):
        gauges.add("run_cases", whole | {"status": status}, counts[status])
    gauges.add("run_exit_status", whole, run.exit_status)
    gauges.add("run_start_timestamp_seconds", whole, datetime.fromisoformat(run.started).timestamp())
    return generate_latest(gauges).decode()
