"""Figures and users' words as short, harmless text."""

import re
from collections import Counter

from runner.model import Metric, Run

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(value: object) -> str:
    """Control characters are spelt out, so that they cannot steer a terminal or start a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}".rstrip(".")


def margin(metric: Metric) -> str:
    if not metric.interval or not metric.value:
        return ""
    return f"±{(metric.interval[1] - metric.interval[0]) / 2 / abs(metric.value):.1%}"


def tally(run: Run) -> str:
    counts = Counter(result.status for result in run.results)
    parts = [
        f"{counts[status]} {status}"
        for status in ("passed", "failed", "timeout", "skipped")
        if counts[status]
    ]
    if run.finished is None:
        parts.append(f"unfinished: {run.planned - len(run.results)} of {run.planned} cases did not run")
    return ", ".join(parts)
