"""What a log says of one test, and how that becomes a case's findings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

from runner.model import Better, Details, Findings, Metric
from runner.model.facts import extended
from runner.programs.numbers import typical, value_of

MAX_METRICS = 100_000
TOO_MANY = f"the output holds more than the limit of {MAX_METRICS:,} figures"
# No measurement comes near this, and statistics of larger numbers overflow.
_LARGEST = 1e100
_REASON_CHARACTERS = 1000  # a reason can quote the output


class TooMany(Exception):
    """Raised when a log holds too many figures. None of them is kept."""


def check_count(figures: int) -> None:
    if figures > MAX_METRICS:
        raise TooMany


@dataclass(frozen=True)
class Quantity:
    """A kind of figure that a program prints."""

    name: str
    unit: str
    better: Better
    scale: float = 1  # from the printed unit to `unit`
    allow_zero: bool = False

    def times(self, scale: float) -> "Quantity":
        return replace(self, scale=self.scale * scale)


GFLOPS = Quantity("gflops", "GFLOP/s", "higher")
GIOPS = Quantity("giops", "GIOP/s", "higher")
BANDWIDTH = Quantity("bandwidth", "GB/s", "higher")
TIME = Quantity("time", "us", "lower")
LATENCY = Quantity("latency", "us", "lower")
ITEM_RATE = Quantity("items_per_second", "items/s", "higher")
CHECKS_PASSED = Quantity("checks_passed", "", "none", allow_zero=True)


@dataclass
class Section:
    params: dict[str, Any] = field(default_factory=dict)  # what the log says was measured
    metrics: list[Metric] = field(default_factory=list)
    problem: str | None = None
    quotes_program: bool = False
    skipped: str | None = None
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    on_host: bool = False  # a program that measures every device has measured the CPU here

    def fail(self, reason: str) -> None:
        self.problem = self.problem or reason

    def quote(self, complaint: str | None) -> None:
        """Fails the section with the program's own message, which replaces any other reason."""
        if complaint is not None:
            self.problem, self.quotes_program = f"the program said: {complaint:.300}", True

    def add(
        self,
        quantity: Quantity,
        *printed: object,
        labels: Mapping[str, str] | None = None,
        decimal: str | None = None,
    ) -> None:
        """Keeps a figure, or the median of several trials. An impossible value fails the section."""
        labels = dict(labels or {})
        check_count(len(printed))
        try:
            value, interval = typical([_checked(quantity, each, decimal) for each in printed])
        except ValueError as error:
            where = ", ".join(f"{key}={label}" for key, label in labels.items())
            self.fail(f"{quantity.name}{f' ({where})' if where else ''} is {error}")
            return
        check_count(len(self.metrics) + 1)
        self.metrics.append(Metric(quantity.name, value, quantity.unit, quantity.better, labels, interval))


def _checked(quantity: Quantity, printed: object, decimal: str | None) -> float:
    value = value_of(printed, decimal)
    if quantity.scale != 1:
        value = float(f"{value * quantity.scale:.12g}")  # 1171.26 ns is 1.17126 us, not 1.1712600000000002
    if not abs(value) < _LARGEST or (value <= 0 and not quantity.allow_zero):
        raise ValueError(f"{value:g}")
    return value


def identity(metric: Metric) -> tuple[str, ...]:
    return metric.name, *(f"{key}={value}" for key, value in metric.labels.items())


def _told_apart(metrics: Sequence[Metric]) -> Iterable[Metric]:
    """Numbers the figures that have the same name and labels."""
    keys = list(map(identity, metrics))
    counts, seen = Counter(keys), Counter[tuple[str, ...]]()
    for metric, key in zip(metrics, keys, strict=True):
        seen[key] += 1
        yield replace(metric, labels={**metric.labels, "nth": str(seen[key])}) if counts[key] > 1 else metric


def findings_of(sections: Iterable[Section]) -> Findings:
    """Joins sections into one case. It fails if any of them did, and still keeps their figures."""
    total, skips = Section(), []
    for section in sections:
        if section.problem == TOO_MANY:
            return Findings("failed", TOO_MANY)
        total.metrics += section.metrics
        if section.problem and (not total.problem or section.quotes_program > total.quotes_program):
            total.problem, total.quotes_program = section.problem, section.quotes_program
        total.notes += section.notes
        total.details |= section.details
        skips += [section.skipped] if section.skipped else []
    if not total.metrics and not total.problem:
        return Findings("skipped", skips[0]) if skips else Findings("failed", "the output holds no result")
    return Findings(
        "failed" if total.problem else "passed",
        total.problem and total.problem[:_REASON_CHARACTERS],
        tuple(_told_apart(total.metrics)),
        details=extended(Details(), total.details),
        notes=tuple(dict.fromkeys([*total.notes, *skips])),
    )


def combine(found: Sequence[Findings], repeats: int) -> Findings:
    """Returns the medians of a case's repeats. Only the last can have failed, which fails the case."""
    last = found[-1]
    if len(found) == 1:
        return last
    if last.status != "passed":
        status = "failed" if last.status == "skipped" else last.status
        kept = combine(found[:-1], repeats).metrics
        return replace(
            last, status=status, reason=f"repeat {len(found)} of {repeats}: {last.reason}", metrics=kept
        )
    runs = [{identity(metric): metric.value for metric in each.metrics} for each in found]
    if any(run.keys() != runs[0].keys() for run in runs):
        return replace(last, status="failed", reason="the repeats did not all print the same rows")
    metrics, statistics = [], {}
    for metric in last.metrics:
        values = [run[identity(metric)] for run in runs]
        middle, interval = typical(values)
        metrics.append(replace(metric, value=middle, interval=interval))
        spread = {"mean": fmean(values), "stdev": stdev(values), "min": min(values), "max": max(values)}
        statistics[metric.title] = {"values": values, **spread}
    notes = tuple(dict.fromkeys(note for each in found for note in each.notes))
    return replace(last, metrics=tuple(metrics), details={**last.details, "repeats": statistics}, notes=notes)
