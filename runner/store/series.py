"""Identifies a series: the figures that measure the same thing from run to run."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from runner.model import Better, Metric, Params, Result, Run

# What became of a stored figure. The index holds positions in this list.
STATES = (
    "unchecked",
    "new",
    "same",
    "improved",
    "inconclusive",
    "regressed",
    "unconfirmed",
    "failed",
    "too noisy",
)


class Setup(NamedTuple):
    """Where and how a figure was measured. Driver and library versions are no part of it."""

    machine: str
    device: str
    backend: str
    method: str  # a JSON object


class Measure(NamedTuple):
    """The case and metric that a figure measures."""

    config: str
    suite: str
    case: str
    metric: str
    labels: str  # a JSON object
    unit: str
    better: Better

    @property
    def title(self) -> str:
        return " ".join([self.metric, *(f"{key}={value}" for key, value in json.loads(self.labels).items())])


class Series(NamedTuple):
    setup: Setup
    measure: Measure


def state_of(metric: Metric, is_checked: bool = True) -> str:
    """Returns which of STATES a passed case's figure has. Unless `is_checked`, only an alarm is kept."""
    verdict = metric.verdict
    if verdict is None:
        return "unchecked"
    if verdict.unconfirmed:
        return "unconfirmed"
    # A noisy median within the threshold counts as good, so that the series can still settle.
    if verdict.too_noisy and (verdict.change_percent or 0) <= -(verdict.threshold_percent or 0):
        return "too noisy"
    return verdict.outcome if is_checked or verdict.outcome == "regressed" else "unchecked"


def as_text(mapping: Mapping[str, Any]) -> str:
    return json.dumps(mapping, sort_keys=True) if mapping else "{}"


def device_key(run: Run, device_id: str) -> str:
    """Returns a device's name in the history: the card itself, or under --machine its model and index."""
    facts = run.environment.get("devices", {}).get(device_id, {})
    name = facts.get("name", device_id)
    return f"{name} #{facts.get('index', 0)}" if run.machine else f"{name} ({device_id})"


def setup_of(run: Run, device_id: str, backend: str, method: Params) -> Setup:
    return Setup(run.machine_name, device_key(run, device_id), backend, as_text(method))


def measure_of(result: Result, metric: Metric) -> Measure:
    labels = as_text(metric.labels)
    return Measure(result.config, result.suite, result.id, metric.name, labels, metric.unit, metric.better)


def series_of(run: Run, result: Result) -> list[Series]:
    """Returns the series of each of the result's metrics."""
    setup = setup_of(run, result.device, result.backend, result.method)
    return [Series(setup, measure_of(result, metric)) for metric in result.metrics]
