"""Rates each group of nodes that ran a program together, against the groups that did best."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.judge.peers.records import GroupRun, Outlier, Problem, Rule, Spread
from runner.judge.peers.statistics import deciles, distances_behind, scatter_of
from runner.model import Metric, Result

# The standard deviation of the upper half of a normal distribution, as a share of the whole's.
_SIGMA_OF_A_HALF = 0.6


@dataclass(frozen=True)
class Measured:
    """A group's job before it is compared with the others."""

    group: GroupRun
    results: Sequence[Result] = ()  # those that passed, if all did
    model: str = ""  # of the GPUs of the node that started the program
    family: str = ""


@dataclass(frozen=True)
class Ratings:
    groups: list[GroupRun]
    series: list[Spread]
    worst: Mapping[int, Outlier]  # each slow group's worst figure, by its position in `groups`
    compared: set[str]  # the nodes of the groups that had peers
    doubts: list[Problem]  # about figures that are far ahead of the rest


@dataclass(frozen=True)
class _Figure:
    position: int  # of its group
    measured: Measured
    result: Result
    metric: Metric


def rate(measured: Sequence[Measured], rule: Rule) -> Ratings:
    """Marks the groups that are slow, and those that are far behind among figures that vary too much."""
    groups, worst = [each.group for each in measured], dict[int, Outlier]()
    ratings = Ratings(groups, [], worst, set(), [])
    for figures in _comparable(measured):
        if not (spread := _spread(figures, rule)):
            continue
        ratings.series.append(spread)
        values = np.array([figure.metric.value for figure in figures])
        for figure, behind in zip(
            figures, distances_behind(values, spread.median, spread.better), strict=True
        ):
            position, group = figure.position, groups[figure.position]
            ratings.compared.update(group.nodes)
            percent, reason = 100 * float(behind), _describe(figure, spread)
            if percent > spread.limit_percent:
                if position not in worst or percent > -worst[position].change_percent:
                    worst[position] = spread.outlier(group.nodes[0], figure.metric.value, behind)
                    groups[position] = replace(group, status="slow", reason=reason)
            elif percent > rule.ceiling_percent and group.status == "passed":
                reason += ", but the groups vary too much to call it slow"
                groups[position] = replace(group, status="unclear", reason=reason)
            elif rule.is_far_ahead(behind):
                reason += ", so either this figure is wrong or most nodes are slow"
                ratings.doubts.extend(Problem(n, "inconclusive", reason, accuses=False) for n in group.nodes)
    return ratings


def _describe(figure: _Figure, spread: Spread) -> str:
    metric = figure.metric
    return f"{spread.case}: {metric.title} is {metric.value:.6g} {metric.unit} against {spread.median:.6g}"


def _comparable(measured: Sequence[Measured]) -> Iterator[list[_Figure]]:
    """Yields the figures of one metric of one case, on one model of GPU."""
    columns: dict[tuple[str, ...], list[_Figure]] = defaultdict(list)
    for position, each in enumerate(measured):
        for result in each.results:
            for metric in (metric for metric in result.metrics if metric.better != "none"):
                key = each.model, result.id, metric.title, metric.unit
                columns[key].append(_Figure(position, each, result, metric))
    yield from columns.values()


def _healthiest(figures: Sequence[_Figure]) -> list[float]:
    """Returns the figures that show what healthy nodes reach: the better half of the nodes' better halves.

    The median of all would not do. One slow node slows its whole group, and is then measured twice more.
    """
    ranked = sorted(figures, key=lambda f: f.metric.value, reverse=figures[0].metric.better == "higher")
    ranks: dict[str, list[int]] = defaultdict(list)
    for rank, figure in enumerate(ranked):
        for node in figure.measured.group.nodes:
            ranks[node].append(rank)
    better = sorted({rank for own in ranks.values() for rank in own[: max(1, len(own) // 2)]})
    return [ranked[rank].metric.value for rank in better[: max(2, math.ceil(len(better) / 2))]]


def _spread(figures: Sequence[_Figure], rule: Rule) -> Spread | None:
    measured, result, metric = figures[0].measured, figures[0].result, figures[0].metric
    scatter = scatter_of(np.array(_healthiest(figures)), metric.better, rule.tolerance_percent / 100)
    if scatter is None:
        return None
    sigma_percent = 100 * replace(scatter, own_sigma=scatter.own_sigma / _SIGMA_OF_A_HALF).sigma(0, 0)
    return Spread(
        model=measured.model,
        family=measured.family,
        config=result.config,
        suite=result.suite,
        case=result.id,
        params=result.params,
        metric=metric.name,
        labels=dict(metric.labels),
        unit=metric.unit,
        better=metric.better,
        peers=len(figures),
        median=scatter.median,
        sigma_percent=round(sigma_percent, 4),
        limit_percent=round(rule.limit_percent(sigma_percent), 4),
        deciles=deciles([figure.metric.value for figure in figures]),
    )
