"""Finds the charts in a suite's results, from their parameters, labels and units alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, islice, pairwise
from math import isfinite

from runner.exports.suites import matrices, matrix_axis, outside_matrices, place_of
from runner.exports.table import grouped
from runner.exports.text import pairs, parameter, with_unit
from runner.model import Metric, Result
from runner.reports.plots import Chart, Grid, Line, Plot, PlotAxis, rounded, spans_decades

_MAX_LINES = 7  # colours that colour-blind readers can tell apart
_FEW_LINES = 4
_MAX_BARS = 32
_MAX_CHARTS = 24  # of one suite and unit; the table has the rest
_MIN_POINTS = 2.5  # on the average line: with fewer, bars read better
_NEAR = 1.01  # sizes this close differ in alignment, not in size
_ALIGNED = 8
_EXTENTS = ("size", "m", "n", "k")
_NO_AXIS = ("calls",)  # how often an application made the call, which is not a size
_NAME = "\0metric"  # a coordinate that no parameter or label can be
_SIZE = re.compile(r"([\d.]+) ?([KMGT])(i?)B", re.IGNORECASE)
_MEMORY_UNIT = re.compile(r"[KMGT]?i?B/s|[nuµm]?s|cycles")


@dataclass(frozen=True, slots=True)
class _Point:
    case: int
    metric: Metric
    at: dict[str, str]  # parameters and labels
    known: bool  # its parameters are the project's, not those of a user's program


@lru_cache(maxsize=2**16)
def _number(text: str) -> float | None:
    with suppress(ValueError):
        if size := _SIZE.fullmatch(text):
            return float(size[1]) * float(1024 if size[3] else 1000) ** ("KMGT".index(size[2].upper()) + 1)
        return number if isfinite(number := float(text)) else None
    return None


def _varying(points: Sequence[_Point]) -> list[str]:
    keys = {key: None for point in points for key in point.at}
    return [key for key in keys if len({point.at.get(key) for point in points}) > 1]


def _name(point: _Point, keys: Iterable[str]) -> str:
    """Names a line or a bar by its values of `keys`. Numbers and flags are given with their key."""
    parts = []
    for text, same in groupby((key for key in keys if key in point.at), point.at.__getitem__):
        names = list(same)
        terse = _NAME in names or (text[:1].isalpha() and text not in ("true", "false"))
        parts += [text] * len(names) if terse else ["=".join([*names, text])]
    return ", ".join(parts)


def _follows(points: Sequence[_Point], key: str, x: str) -> bool:
    """Whether `key` only grows with `x`, as a leading dimension does with its size."""
    steps = {(_number(point.at[x]), _number(point.at.get(key, ""))) for point in points}
    known = sorted((a, b) for a, b in steps if a is not None and b is not None)
    return len(known) == len(steps) and all(a < c and b <= d for (a, b), (c, d) in pairwise(known))


def _sweep(points: Sequence[_Point]) -> tuple[str, list[str]] | None:
    """Returns the key to draw along x and the keys that tell lines apart, if the points form curves."""
    varying = _varying(points)
    numeric = [key for key in varying if all(_number(point.at.get(key, "")) is not None for point in points)]
    for x in sorted(numeric, key=lambda key: -len({point.at[key] for point in points})):
        keys = [key for key in varying if key != x and not _follows(points, key, x)]
        if len(points) >= _MIN_POINTS * len({tuple(map(point.at.get, keys)) for point in points}):
            return x, keys
    return None


def _split(points: Sequence[_Point], keys: Sequence[str]) -> Iterable[list[_Point]]:
    return grouped((tuple(map(point.at.get, keys)), point) for point in points).values()


def _facets(points: list[_Point], sweep: tuple[str, list[str]] | None) -> Iterator[list[_Point]]:
    """Splits by the suite's first parameters until each part is few enough lines or bars to read."""
    keys = [key for key in _varying(points) if not sweep or key in sweep[1]]
    parts = list(_split(points, keys))
    limit = _MAX_BARS if not sweep else _FEW_LINES if len(keys) > 1 else _MAX_LINES
    key = next((key for key in keys if 2 * len({part[0].at.get(key) for part in parts}) <= len(parts)), None)
    if len(parts) <= limit:
        yield points
    elif key:
        for part in _split(points, [key]):
            yield from _facets(part, sweep)
    else:
        limit = _MAX_LINES if sweep else limit
        for start in range(0, len(parts), limit):
            yield [point for part in parts[start : start + limit] for point in part]


def _value_axis(points: Sequence[_Point], log: bool) -> PlotAxis:
    names = {point.metric.name for point in points}
    unit = points[0].metric.unit
    title = with_unit(names.pop(), unit) if len(names) == 1 and unit != "GFLOP/s" else unit
    return PlotAxis(title, log, unit=unit)


def _lines(points: Sequence[_Point], x: str, keys: Sequence[str]) -> Plot:
    keys = [key for key in _varying(points) if key in keys]
    sizes = sorted({_number(point.at[x]) or 0 for point in points})
    # A line through 4095 and 4096 would zigzag, so aligned and unaligned sizes get a line each.
    twins = any(b <= a * _NEAR and (a % _ALIGNED == 0) != (b % _ALIGNED == 0) for a, b in pairwise(sizes))
    twins &= sum(size % _ALIGNED == 0 for size in sizes) * 4 > len(sizes)
    lines = []
    for part in _split(points, keys):
        placed = sorted(((_number(point.at[x]) or 0, point) for point in part), key=lambda pair: pair[0])
        sides = grouped((twins and size % _ALIGNED != 0, (size, point)) for size, point in placed)
        for odd, side in sorted(sides.items()):
            values = [rounded(point.metric.value) for _, point in side]
            line = Line(_name(part[0], keys), [size for size, _ in side], values, [p.case for _, p in side])
            lines.append(replace(line, style="odd") if odd else line)
    in_bytes = x.endswith("bytes") or any(_SIZE.fullmatch(point.at[x]) for point in points)
    unit = " (elements)" if x in _EXTENTS and points[0].known and not in_bytes else ""
    across = PlotAxis(x + unit, spans_decades(sizes, "x"), in_bytes)
    tall = spans_decades([point.metric.value for point in points], "y")
    return Plot("lines", across, _value_axis(points, tall), lines)


def _bars(points: Sequence[_Point]) -> Plot:
    keys = _varying(points)
    values = [rounded(point.metric.value) for point in points]
    names = [_name(point, keys) or "default" for point in points]
    # Bars are coloured by `impl`, or else by the first key that groups them.
    kinds = {key: list(dict.fromkeys(point.at.get(key) for point in points)) for key in keys}
    fitting = [key for key in keys if len(kinds[key]) <= min(_MAX_LINES, len(points) // 2)]
    key = "impl" if "impl" in fitting else next(iter(fitting), None)
    tones = [kinds[key].index(point.at.get(key)) for point in points] if key else []
    line = Line("", names, values, [point.case for point in points], tones=tones)
    return Plot("bars", PlotAxis(""), _value_axis(points, spans_decades(values, "y")), [line])


def _plot(points: Sequence[_Point], sweep: tuple[str, list[str]] | None) -> Plot:
    return _lines(points, *sweep) if sweep and all(sweep[0] in p.at for p in points) else _bars(points)


def _section(unit: str) -> str:
    if unit.upper().endswith(("OP/S", "OPS")):
        return "Throughput"
    return "Bandwidth and latency" if _MEMORY_UNIT.fullmatch(unit) else "Other figures"


def _points(case: int, result: Result) -> Iterator[_Point]:
    params = {key: parameter(key, value) for key, value in result.params.items() if key not in _NO_AXIS}
    for metric in outside_matrices(result):
        yield _Point(
            case, metric, place_of(params, metric) | {_NAME: metric.name}, result.workload != "command"
        )


def _suite_charts(suite: str, cases: Sequence[tuple[int, Result]]) -> Iterator[Chart]:
    # A case's plain figures in other units restate its headline, and become other views of that chart.
    leading: list[tuple[tuple[str, frozenset[str]], _Point]] = []
    restating: dict[int, list[_Point]] = {}
    for case, result in cases:
        points = list(_points(case, result))
        for point in points:
            metric = point.metric
            if metric.unit == points[0].metric.unit or metric.labels:
                leading.append(((metric.unit, frozenset(metric.labels)), point))
            else:
                restating.setdefault(case, []).append(point)
    groups = grouped(leading)
    for (unit, labels), points in groups.items():
        sweep, varying = _sweep(points), _varying(points)
        shared = {key: text for key, text in points[0].at.items() if key not in (*varying, _NAME)}
        kind = f"{unit} by {', '.join(sorted(labels))}" if labels else unit
        for part in islice(_facets(points, sweep), _MAX_CHARTS):
            if len(part) < 2:
                continue
            fixed = _name(part[0], [key for key in varying if key not in _varying(part)])
            own = [] if labels else [p for case in {p.case: 0 for p in part} for p in restating.get(case, ())]
            views = grouped(((point.metric.name, point.metric.unit), point) for point in own).values()
            plots = [_plot(view, sweep) for view in (part, *views) if len(view) > 1]
            title = " · ".join(filter(None, [suite, kind if len(groups) > 1 else "", fixed]))
            odd = any(line.style == "odd" for line in plots[0].lines)
            note = f"dotted: {sweep[0]} not a multiple of {_ALIGNED}" if odd and sweep else ""
            yield Chart(_section(unit), title, plots, "; ".join(filter(None, [pairs(shared), note])))


def _heat_maps(result: Result) -> Iterator[Chart]:
    for title, cells in matrices(result).items():
        rows, columns = matrix_axis(cells, "row"), matrix_axis(cells, "column")
        values = {(cell.labels["row"], cell.labels["column"]): rounded(cell.value) for cell in cells}
        grid = Grid(rows, columns, [[values.get((row, column)) for column in columns] for row in rows])
        plot = Plot("heat", PlotAxis("column"), PlotAxis(cells[0].unit), grid=grid)
        caption = "" if cells[0].better == "none" else f"{cells[0].better} is better"
        yield Chart("Device to device", f"{result.id} · {title}", [plot], caption)


def charts(results: Sequence[Result]) -> Iterator[Chart]:
    """Yields the charts of the cases that passed. A failed case's figures may be wrong."""
    passed = [(case, result) for case, result in enumerate(results) if result.status == "passed"]
    for suite, cases in grouped((f"{r.config}/{r.suite}", (case, r)) for case, r in passed).items():
        yield from _suite_charts(suite, cases)
        yield from islice((chart for _, result in cases for chart in _heat_maps(result)), _MAX_CHARTS)
