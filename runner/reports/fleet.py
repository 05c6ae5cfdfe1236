"""A fleet's part of the page: its verdict, a tile for each node, and how far like devices lie apart."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from runner.exports import peers
from runner.exports.hostlist import fold
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import clipped, counted, figure, pairs, with_unit
from runner.judge.peers.records import Assessment
from runner.reports.counts import State
from runner.reports.overview import Overview
from runner.reports.plots import Chart, Grid, Plot, PlotAxis, rounded

_LIST_LENGTH = 200


@dataclass(frozen=True)
class FleetView:
    sentences: Sequence[str]
    nodes: Sequence[tuple[str, State, str]]  # name, state, and what is wrong
    tables: Sequence[Table]
    charts: Sequence[Chart]  # a heat map for each case, if all pairs were measured


def _spread_table(assessment: Assessment) -> Table:
    rows = [
        {
            "case": series.case,
            "model": series.model,
            "metric": with_unit(f"{series.metric} {pairs(series.labels)}".strip(), series.unit),
            "devices": f"{series.peers:,}",
            "least": figure(series.deciles[0]),
            "median": figure(series.median),
            "greatest": figure(series.deciles[-1]),
            "spread": f"{series.sigma_percent:.1f}%",
        }
        for series in sorted(assessment.series, key=lambda series: -series.sigma_percent)
    ]
    return table_of("Spread among like devices", rows, ("case", "model", "metric"), "The widest first")


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (len(name), name))


def _heat_maps(assessment: Assessment) -> Iterator[Chart]:
    """Yields each case's figures by pair of nodes. Of a pair that ran twice, the later run is shown."""
    latest = {frozenset(group.nodes): group for group in assessment.groups if assessment.all_pairs}
    names = _in_order(node for pair in latest for node in pair)
    cases = grouped((each.case, (pair, each)) for pair, group in latest.items() for each in group.figures)
    for case, cells in cases.items():
        values, first = {pair: rounded(each.value) for pair, each in cells}, cells[0][1]
        grid = Grid(
            names, names, [[values.get(frozenset((row, column))) for column in names] for row in names]
        )
        plot = Plot("heat", PlotAxis("node"), PlotAxis(first.unit), grid=replace(grid, row_title="node"))
        caption = f"{first.better} is better; a pair that failed or did not run is blank"
        yield Chart("Between nodes", f"{case} · {first.metric}", [plot], caption)


def fleet_view(assessment: Assessment) -> FleetView:
    nodes: dict[str, tuple[State, str]] = {node.name: ("good", "healthy") for node in assessment.nodes}
    nodes |= {p.node: ("idle", p.reason) for p in assessment.problems if not p.accuses}
    nodes |= {p.node: ("slow", p.reason) for p in assessment.problems if p.kind == "link"}
    nodes |= {o.node: ("slow", f"behind its peers in {o.case}") for o in reversed(assessment.outliers)}
    nodes |= {p.node: ("bad", p.reason) for p in assessment.problems if p.accuses}
    tiles = [(name, *nodes[name]) for name in _in_order(nodes)]
    tables = [*peers.peer_tables(assessment), *([_spread_table(assessment)] if assessment.series else [])]
    return FleetView(list(peers.summary(assessment)), tiles, tables, list(_heat_maps(assessment)))


def _started(assessment: Assessment) -> str:
    with suppress(ValueError):  # a fleet's id begins as a run's does
        return datetime.strptime((assessment.id or "")[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC).isoformat()
    return ""


def with_fleet(overview: Overview | None, assessment: Assessment) -> Overview:
    """Returns the overview with the fleet's verdict added to its headline."""
    bad, time = assessment.bad_nodes, _started(assessment)
    states: dict[int, State] = {0: "good", 1: "bad", 3: "slow"}
    state = states[assessment.exit_status]
    headline = counted(len(bad), "bad node") if bad else "The fleet check failed"
    detail = f"Bad nodes: {clipped(fold(bad), _LIST_LENGTH)}." if bad else list(peers.summary(assessment))[-1]
    if overview is None:
        return Overview(state, "No node stands out" if state == "good" else headline, detail, time)
    newest = max(time, overview.time)
    if state == "good":
        return replace(overview, time=newest)
    if overview.state != "good":
        headline = f"{overview.headline}; {headline.lower()}"
    state = "bad" if overview.state == "bad" else state
    return replace(
        overview, state=state, headline=headline, detail=f"{detail} {overview.detail}", time=newest
    )
