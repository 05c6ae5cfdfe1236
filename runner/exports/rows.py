"""A run as flat rows, one for each metric: the CSV export, and what pandas takes."""

from collections.abc import Iterator
from typing import Any

from runner.model import Metric, Run

_RUN = ("run", "started", "host", "machine")
_RESULT = ("id", "config", "suite", "workload", "device", "backend", "status", "reason")
_DEVICE = ("device_name", "driver")
_METRIC = ("metric", "value", "unit", "better", "lower", "upper", "verdict", "baseline", "change_percent")
_SENSORS = ("clock_mhz", "power_w", "temperature_c")
_ENERGY = ("energy_j", "gflops_per_joule")
_BURST = ("burst_time_us", "burst_gflops")
COLUMNS = (*_RUN, *_RESULT, *_DEVICE, *_METRIC, *_SENSORS, "notes", "flaky", *_ENERGY, *_BURST)


def _param_column(name: str) -> str:
    return f"param_{name}" if name in COLUMNS or name.startswith(("param_", "label_", "run_")) else name


def _metric_cells(metric: Metric) -> dict[str, Any]:
    verdict = metric.verdict
    judged = (verdict.outcome, verdict.baseline, verdict.change_percent) if verdict else (None,) * 3
    cells = (
        metric.name,
        metric.value,
        metric.unit,
        metric.better,
        *(metric.interval or (None,) * 2),
        *judged,
    )
    labels = {f"label_{key}": value for key, value in metric.labels.items()}
    return dict(zip(_METRIC, cells, strict=True)) | labels


def rows(run: Run) -> Iterator[dict[str, Any]]:
    """Yields a row for each metric. A case with no metric has one too, so that no failure is lost."""
    blank = dict.fromkeys(COLUMNS) | dict(
        zip(_RUN, (run.id, run.started, run.host, run.machine_name), strict=True)
    )
    blank |= {f"run_{key}": value for key, value in run.labels.items()}
    devices = run.environment.get("devices", {})
    for result in run.results:
        telemetry = result.details.get("telemetry", {})
        row = {
            **blank,
            **{name: getattr(result, name) for name in _RESULT},
            "device_name": run.device_name(result.device),
            "driver": devices.get(result.device, {}).get("driver"),
            **{name: telemetry.get(name) for name in (*_SENSORS, *_ENERGY)},
            **{name: result.details.get("measurement", {}).get(name) for name in _BURST},
            "notes": "; ".join((*result.notes, *telemetry.get("throttle_reasons", ()))) or None,
            "flaky": result.flaky,
            **{_param_column(name): value for name, value in result.params.items()},
        }
        yield from [row | _metric_cells(metric) for metric in result.metrics] or [row]
