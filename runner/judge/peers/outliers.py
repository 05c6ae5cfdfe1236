"""Finds the figures that lie too far behind their peers'."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from runner.judge.peers.figures import Column, Figures, Group, Member, MetricKey
from runner.judge.peers.problems import Finding
from runner.judge.peers.records import Outlier, Rule, Spread
from runner.judge.peers.statistics import Scatter, deciles, scatter_of
from runner.model import ALIKE_PERCENT

_SIGMAS_PER_INTERVAL = 2 * 1.96


@dataclass(frozen=True)
class Comparison:
    series: list[Spread]
    outliers: list[Outlier]
    inconclusive: list[Finding]
    compared: set[int]  # the members that had peers for some figure


@dataclass(frozen=True)
class _Series:
    model: str
    group: Group
    measure: MetricKey
    column: Column
    scatter: Scatter

    @property
    def suite(self) -> tuple[str, ...]:
        return self.model, self.group.config, self.group.suite, self.measure.metric


def compare(figures: Figures, rule: Rule) -> Comparison:
    comparable = list(_comparable(figures, rule))
    sigmas = defaultdict(list)
    for series in comparable:
        sigmas[series.suite].append(series.scatter.own_sigma)
    usual = {suite: median(values) for suite, values in sigmas.items()}
    clues = _Clues(figures.members)
    spreads, compared = [], np.zeros(len(figures.members), bool)
    found: dict[tuple[int, int], list[tuple[_Series, Outlier]]] = defaultdict(list)
    inconclusive: list[Finding] = []
    for series in comparable:
        numbers, behind = np.asarray(series.column.members), series.scatter.behind
        compared[numbers] = True
        spreads.append(spread := _spread(series, figures.members[numbers[0]], usual[series.suite], rule))
        inconclusive += _inconclusive(series, spread, rule)
        for place in np.flatnonzero(behind * 100 > spread.limit_percent):
            outlier = spread.outlier(
                figures.members[numbers[place]].node, series.column.values[place], behind[place]
            )
            earlier = found[numbers[place], id(series.group)]
            if not any(_restates(outlier, other) for _, other in earlier[-3:]):
                earlier.append((series, outlier))
    outliers: list[Outlier] = []
    for (number, _), pairs in found.items():
        group, own = pairs[0][0].group, [outlier for _, outlier in pairs]
        culprit = clues.culprit(own, group) if group.whole_node else figures.members[number]
        device, gpu, said = (culprit.id, culprit.index, clues.of(culprit)) if culprit else (None, None, ())
        outliers += (replace(outlier, device=device, gpu=gpu, clues=said) for outlier in own)
    outliers.sort(key=lambda outlier: outlier.change_percent)
    inconclusive = [each for each in inconclusive if (each.member, id(each.group)) not in found]
    return Comparison(spreads, outliers, inconclusive, set(np.flatnonzero(compared).tolist()))


def _inconclusive(series: _Series, spread: Spread, rule: Rule) -> Iterator[Finding]:
    """Yields the figures that are past the ceiling, on either side of the median, and are not outliers."""
    behind, ceiling = series.scatter.behind, rule.ceiling_percent / 100
    doubts = {
        "but its peers vary too much to call it an outlier": (behind > ceiling)
        & (behind * 100 <= spread.limit_percent),
        "so either this figure is wrong or most of its peers are slow": rule.is_far_ahead(behind),
    }
    for doubt, flagged in doubts.items():
        for place in np.flatnonzero(flagged):
            value = series.column.values[place]
            reason = f"{spread.metric} is {value:.6g} against a median of {spread.median:.6g}, {doubt}"
            yield Finding(series.column.members[place], series.group, "inconclusive", False, reason)


def _comparable(figures: Figures, rule: Rule) -> Iterator[_Series]:
    for (model, *_), group in figures.groups.items():
        for measure, column in (pair for columns in group.columns.values() for pair in columns.items()):
            if scatter := scatter_of(np.asarray(column.values), measure.better, rule.tolerance_percent / 100):
                yield _Series(model, group, measure, column, scatter)


def _spread(series: _Series, first: Member, usual_sigma: float, rule: Rule) -> Spread:
    group, measure, column, scatter = series.group, series.measure, series.column, series.scatter
    width = float(np.median(column.widths)) if column.widths else 0.0
    error = width / _SIGMAS_PER_INTERVAL / abs(scatter.median) if scatter.median else 0.0
    sigma_percent = 100 * scatter.sigma(usual_sigma if scatter.median else 0.0, error)
    return Spread(
        model=series.model,
        family=first.family,
        config=group.config,
        suite=group.suite,
        case=group.case,
        params=group.params,
        metric=measure.metric,
        labels=dict(measure.labels),
        unit=measure.unit,
        better=measure.better,
        peers=len(column.values),
        median=scatter.median,
        sigma_percent=round(sigma_percent, 4),
        limit_percent=round(rule.limit_percent(sigma_percent), 4),
        deciles=deciles(column.values),
    )


def _restates(one: Outlier, other: Outlier) -> bool:
    return one.labels == other.labels and abs(one.change_percent - other.change_percent) <= ALIKE_PERCENT


class _Clues:
    """Finds the facts in which a device differs from most devices of its model."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._slots = {(member.node, str(member.index)): member for member in members}
        self._sizes = Counter(member.model for member in members)
        self._throttled = Counter(
            (each.model, reason) for each in members for reason in each.throttle_reasons
        )
        facts = Counter((member.model, *fact) for member in members for fact in member.facts.items())
        self._usual = {
            (model, key): value for (model, key, value), n in facts.items() if self._most(model, n)
        }

    def _most(self, model: str, count: int) -> bool:
        return 2 * count > self._sizes[model]

    def of(self, member: Member) -> tuple[str, ...]:
        model = member.model
        rare = (
            name
            for name in sorted(member.throttle_reasons)
            if not self._most(model, self._throttled[model, name])
        )
        facts = ((key, value, self._usual.get((model, key), value)) for key, value in member.facts.items())
        return (*rare, *(f"{key} {value}, not {usual}" for key, value, usual in facts if value != usual))

    def culprit(self, cells: Sequence[Outlier], group: Group) -> Member | None:
        """Returns the GPU that is the row or column of every slow cell of a matrix, if just one is."""
        if not group.built_in:  # a program's row 0 may be the host
            return None
        ends = [{(cell.node, end) for end in cell.labels.values()} for cell in cells if cell.labels]
        common = set.intersection(*ends) & self._slots.keys() if ends else set()
        return self._slots[common.pop()] if len(common) == 1 else None
