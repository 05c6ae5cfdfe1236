"""Bencher Metric Format, for `bencher run --adapter json`."""

import json

from runner.exports.series import figures, shortened
from runner.exports.text import printable
from runner.model import Run

_BENCHMARK_BYTES = 1024
_MEASURE_BYTES = 64


def render(run: Run) -> str:
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for name, _, metric in figures(run):
        bounds = dict(zip(("lower_value", "upper_value"), metric.interval or (), strict=False))
        # The format has no unit, and a bare `latency` would be taken for Bencher's own, in nanoseconds.
        measure = shortened(printable(f"{metric.name} ({metric.unit})"), _MEASURE_BYTES)
        benchmarks.setdefault(shortened(name, _BENCHMARK_BYTES), {})[measure] = {
            "value": metric.value
        } | bounds
    return json.dumps(benchmarks) + "\n"
