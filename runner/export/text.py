"""Figures and users' words as short, harmless text."""

import re
from collections import Counter
from collections.abc import Mapping

from runner.model import Metric, Run, Verdict
from runner.plan.ids import format_value

# Controls, line separators, marks that reorder text, and what neither UTF-8 nor XML can hold.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BINARY = ((40, "T"), (30, "G"), (20, "M"), (10, "K"))


def printable(value: object) -> str:
    """Control characters are spelt out, so that they cannot steer a terminal or start a line."""
    text = str(value)
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """The same for a log, which keeps its lines."""
    return "\n".join(printable(line.removesuffix("\r").expandtabs()) for line in text.split("\n"))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def figure(value: float) -> str:
    """Four digits or more. A small whole number is most likely a count, and has no decimals."""
    is_whole = abs(value) >= 999.95 or (abs(value) < 100 and value % 1 == 0)
    return f"{value:,.0f}" if is_whole else f"{value:#.4g}".rstrip(".")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def parameter(key: str, value: object) -> str:
    """As a config may spell it: 268435456 bytes are 256MiB."""
    text = value if isinstance(value, str) else format_value(value)
    if key.endswith("bytes") and text.isdecimal() and len(text) < 20 and (count := int(text)):
        for power, prefix in _BINARY:
            if count % 2**power == 0:
                return f"{count >> power}{prefix}iB"
    return text


def minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def margin(metric: Metric) -> str:
    if not metric.interval or not metric.value:
        return ""
    return f"±{(metric.interval[1] - metric.interval[0]) / 2 / abs(metric.value):.2%}"


def pairs(values: Mapping[str, object], separator: str = " ") -> str:
    return separator.join(f"{key}={value}" for key, value in values.items())


def change(percent: float | None) -> str:
    """In words, as a bare sign would mislead where lower is better."""
    if percent is None:
        return ""
    return f"{abs(percent):.1f}% {'better' if percent > 0 else 'worse'}" if round(percent, 1) else "0.0%"


def verdict_text(verdict: Verdict | None) -> str:
    if verdict is None:
        return ""
    word = {"same": "", "regressed": "REGRESSED"}.get(verdict.outcome, verdict.outcome)
    return f"{word} {change(verdict.change_percent)}".strip() or "same"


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
