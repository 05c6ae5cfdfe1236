"""Compares the variants of a suite with the one that its `relative_to` names."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from runner.model import Metric, Params, Result, Run
from runner.plan.ids import format_value
from runner.plan.variants import is_reference
from runner.spec import registry


@dataclass(frozen=True)
class Speedup:
    """How many times better a figure is than the reference's."""

    value: float
    margin: float | None  # the 95% interval's half-width on a log scale; None if a figure has no interval

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.margin is None:
            return None
        return self.value * math.exp(-self.margin), self.value * math.exp(self.margin)


@dataclass(frozen=True)
class Entry:
    """One variant on one shape."""

    variant: Params
    result: Result
    metric: Metric | None = None  # the figure that is compared
    speedup: Speedup | None = None


@dataclass(frozen=True)
class Shape:
    """The cases that do the same work. The first entry is the reference."""

    params: Params
    entries: Sequence[Entry]

    def _ranked(self) -> list[tuple[Entry, Speedup]]:
        compared = [(entry, entry.speedup) for entry in self.entries if entry.speedup]
        return sorted(compared, key=lambda pair: -pair[1].value) if len(compared) > 1 else []

    @property
    def best(self) -> Entry | None:
        """The fastest variant, if at least two were compared."""
        return next((entry for entry, _ in self._ranked()), None)

    @property
    def tied(self) -> list[Entry]:
        """The variants that the intervals cannot tell from the best."""
        ranked = self._ranked()
        return [
            entry
            for entry, speedup in ranked[1:]
            if math.log(ranked[0][1].value / speedup.value)
            <= (_margin(ranked[0][0].metric, entry.metric) or 0)
        ]


@dataclass(frozen=True)
class Mean:
    """A geometric mean of speed-ups."""

    speedup: Speedup
    shapes: int


@dataclass(frozen=True)
class Comparison:
    """One suite on one device."""

    config: str
    suite: str
    device: str
    reference: Params
    shapes: Sequence[Shape] = ()
    unpaired: Sequence[Result] = ()  # cases with no reference case of their shape, or several

    def variants(self) -> list[tuple[Params, Mean | None]]:
        """Returns each variant but the reference, with its mean over the shapes on which it was compared."""
        found: dict[str, list[Entry]] = {}
        for entry in (entry for shape in self.shapes for entry in shape.entries[1:]):
            found.setdefault(name_of(entry.variant), []).append(entry)
        return [(entries[0].variant, _mean(entries)) for entries in found.values()]

    @property
    def best_mean(self) -> Mean | None:
        """The mean when each shape takes its best variant."""
        return _mean([best for shape in self.shapes if (best := shape.best)])


def name_of(params: Params) -> str:
    return " ".join(f"{key}={format_value(value)}" for key, value in params.items())


def _margin(*metrics: Metric | None) -> float | None:
    """Returns the margin of a ratio of independent figures."""
    widths = [(m.interval[1] - m.interval[0]) / 2 / m.value for m in metrics if m and m.interval]
    return min(math.hypot(*widths), 10) if len(widths) == len(metrics) else None


def _mean(entries: Sequence[Entry]) -> Mean | None:
    speedups = [entry.speedup for entry in entries if entry.speedup]
    if not speedups:
        return None
    # The errors of one run tend to share a cause, so the margin does not shrink with the number of shapes.
    margins = [speedup.margin for speedup in speedups if speedup.margin is not None]
    margin = fmean(margins) if len(margins) == len(speedups) else None
    return Mean(Speedup(geometric_mean(speedup.value for speedup in speedups), margin), len(speedups))


def _figures(result: Result) -> dict[tuple[str, str], Metric]:
    """Returns the metrics that a ratio can be taken of, the headline first."""
    metrics = result.metrics if result.status == "passed" else ()
    return {(m.title, m.unit): m for m in metrics if m.better != "none" and 0 < m.value < math.inf}


def _shape(params: Params, cases: Sequence[tuple[Params, Result]]) -> Shape:
    """Compares cases with the first, by its first metric that all those with figures have."""
    figures = [_figures(result) for _, result in cases]
    key = next((key for key in figures[0] if all(key in own for own in figures if own)), None)
    entries = []
    for (variant, result), own in zip(cases, figures, strict=True):
        if not (key and own):
            entries.append(Entry(variant, result))
            continue
        metric, base = own[key], figures[0][key]
        ratio = metric.value / base.value if metric.better == "higher" else base.value / metric.value
        margin = _margin(metric, base) if entries else 0
        entries.append(Entry(variant, result, metric, Speedup(ratio, margin)))
    return Shape(params, entries)


def _params(result: Result) -> Params:
    workload = registry.find(result.workload)
    return {**(workload.implied if workload else {}), **result.params}


def _compare(results: Sequence[Result], reference: Params) -> Comparison:
    """Pairs each case with the reference case that has the same shape.

    A shape is made of the parameters that a variant and the reference both have. One that only the variant
    has, such as its block size, is part of the variant.
    """
    bases: list[tuple[Params, Result]] = []
    others: dict[str, list[tuple[Params, Result]]] = {}
    for result in results:
        params = _params(result)
        named = name_of({key: params.get(key) for key in reference})
        (bases if is_reference(params, reference) else others.setdefault(named, [])).append((params, result))
    base_keys = {key for params, _ in bases for key in params} - reference.keys()
    paired: dict[int, list[tuple[Params, Result]]] = {}
    unpaired = []
    for cases in others.values():
        shared = sorted(base_keys.intersection(key for params, _ in cases for key in params))
        by_shape: dict[str, list[int]] = {}
        for position, (params, _) in enumerate(bases):
            by_shape.setdefault(name_of({key: params.get(key) for key in shared}), []).append(position)
        for params, result in cases:
            found = by_shape.get(name_of({key: params.get(key) for key in shared}), [])
            if len(found) == 1:
                variant = {
                    key: params[key] for key in (*reference, *params) if key in params and key not in shared
                }
                paired.setdefault(found[0], []).append((variant, result))
            else:
                unpaired.append(result)
    shapes = [
        _shape({k: v for k, v in base.params.items() if k not in reference}, [(reference, base), *paired[at]])
        for at, (_, base) in enumerate(bases)
        if at in paired
    ]
    return Comparison(results[0].config, results[0].suite, results[0].device, reference, shapes, unpaired)


def comparisons(run: Run) -> Iterator[Comparison]:
    """Yields a comparison for each suite and device that has `relative_to`, and more than the reference."""
    suites: dict[tuple[str, str, str], list[Result]] = {}
    for result in run.results:
        if result.details.get("relative_to"):
            suites.setdefault((result.config, result.suite, result.device), []).append(result)
    for results in suites.values():
        comparison = _compare(results, results[-1].details["relative_to"])
        if comparison.shapes or comparison.unpaired:
            yield comparison
