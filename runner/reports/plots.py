"""The records that describe a chart to the page's script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Figures that span more than these get a logarithmic axis.
_LOG_SPAN = {"x": 16, "y": 100}


@dataclass(frozen=True, slots=True)
class PlotAxis:
    title: str  # with the unit
    log: bool | None = None
    bytes: bool | None = None
    unit: str | None = None  # lets the page restate large figures in a larger unit


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    x: Sequence[float | str]
    y: Sequence[float]
    cases: Sequence[int] = ()  # each point's position among its subject's cases
    # `odd` is the dotted line of unaligned sizes; `guide` is a limit, not a measurement.
    style: Literal["line", "odd", "points", "hollow", "alert", "guide"] = "line"
    tones: Sequence[int] = ()  # each bar's place in the palette


@dataclass(frozen=True, slots=True)
class Grid:
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    row_title: str = "row"  # the plot's x axis names the columns


@dataclass(frozen=True, slots=True)
class Plot:
    kind: Literal["lines", "bars", "heat"]
    x: PlotAxis
    y: PlotAxis  # of the figures, whichever way they are drawn
    lines: Sequence[Line] = ()
    grid: Grid | None = None
    tall: bool | None = None


@dataclass(frozen=True, slots=True)
class Chart:
    section: str
    title: str  # the same title in two subjects is the same chart
    plots: Sequence[Plot]  # the same cases in several units, of which the reader picks one
    caption: str | None = None


def rounded(value: float) -> float:
    """Rounds to seven digits, which is more than the page shows and halves the bytes."""
    return float(f"{value:.7g}")


def spans_decades(values: Sequence[float], axis: str) -> bool:
    return min(values) > 0 and max(values) >= min(values) * _LOG_SPAN[axis]
