"""Formats figures and users' text as short, printable strings."""

import re
from collections import Counter
from collections.abc import Mapping

from runner.model import FAILING, Metric, Run
from runner.plan.ids import format_value
from runner.work import NOT_VERIFIED

# Controls, line separators, marks that reorder text, and what neither UTF-8 nor XML can hold.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_TIME_UNIT = re.compile(
    r"([pnuµμm]|(pico|nano|micro|milli))?(s|secs?|seconds?)(/\w+)?|min(ute)?s?|h|hours?|cycles", re.IGNORECASE
)
_BINARY = ((40, "T"), (30, "G"), (20, "M"), (10, "K"))


def printable(value: object) -> str:
    """Returns text with its control characters escaped, so they cannot steer a terminal or start a line."""
    text = str(value)
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """Returns a log with its control characters escaped and its lines kept."""
    return "\n".join(printable(line.removesuffix("\r").expandtabs()) for line in text.split("\n"))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def figure(value: float) -> str:
    """Formats a number with at least four digits. A small whole number is taken for a count."""
    is_whole = abs(value) >= 999.95 or (abs(value) < 100 and value % 1 == 0)
    return f"{value:,.0f}" if is_whole else f"{value:#.4g}".rstrip(".")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def parameter(key: str, value: object) -> str:
    """Formats a parameter as a config may spell it: 268435456 bytes are 256MiB."""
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
    """Describes a change in words, since a bare sign would mislead where lower is better."""
    if percent is None:
        return ""
    return f"{abs(percent):.1f}% {'better' if percent > 0 else 'worse'}" if round(percent, 1) else "0.0%"


def change_text(metric: Metric) -> str:
    """Describes a metric's change from its baseline, as in "2.4x slower", "0 to 40" or "3.1% worse"."""
    verdict = metric.verdict
    if verdict is None or verdict.baseline is None:
        return ""
    before, now = verdict.baseline, metric.value
    is_time = metric.better == "lower" and bool(_TIME_UNIT.fullmatch(metric.unit.strip()))
    is_count = metric.better == "lower" and not is_time and before % 1 == now % 1 == 0
    if before != now and (is_count or before <= 0 or now <= 0):
        return f"{figure(before)} to {figure(now)}"
    if before == now or metric.better != "lower" or not round(verdict.change_percent or 0, 1):
        return change(verdict.change_percent)
    if now < before and not is_time:
        return f"{1 - now / before:.1%} lower"
    ratio = max(now / before, before / now)
    word = "faster" if now < before else "slower" if is_time else "higher"
    return f"{ratio:,.1f}x {word}" if round(ratio, 3) >= 2 else f"{ratio - 1:.1%} {word}"


def category_text(metric: Metric) -> str:
    """Returns a metric's verdict, in capitals if it fails the check."""
    category = metric.verdict.category if metric.verdict else ""
    return category.upper() if category in FAILING else category


def verdict_text(metric: Metric) -> str:
    word, size = category_text(metric), change_text(metric)
    return size if word == "same" and size else f"{word} {size}".strip()


def tally(run: Run) -> str:
    counts = Counter(result.status for result in run.results)
    parts = [
        f"{counts[status]} {status}"
        for status in ("passed", "failed", "timeout", "skipped")
        if counts[status]
    ]
    if flaky := sum(bool(result.flaky) for result in run.results):
        parts.append(f"{flaky} flaky")
    if unverified := sum(result.is_unverified for result in run.results):
        parts.append(f"{unverified} {NOT_VERIFIED}")
    if run.finished is None:
        parts.append(f"unfinished: {run.planned - len(run.results)} of {run.planned} cases did not run")
    return ", ".join(parts)


def with_unit(name: str, unit: str) -> str:
    """Returns a heading such as "time (us)". An empty unit, or one that repeats the name, is left out."""
    return name if unit.lower() in ("", name.lower()) else f"{name} ({unit})"
