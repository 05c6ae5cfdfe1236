"""Each suite's results on each device, laid out compactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from runner.exports.analysis import analyses_of
from runner.exports.series import device_labels
from runner.exports.table import Table, grouped
from runner.exports.text import figure, margin, pairs, parameter, verdict_text, with_unit
from runner.model import FAILING, Metric, Params, Result, Run

# A suite with more kinds of metric than this gets a row for each metric instead of a column.
_MAX_METRIC_COLUMNS = 5
# A longer note, or one that repeats, goes below the table.
_MAX_NOTE_LENGTH = 30
# Figures of one metric in one case. The exports and the report hold a longer series whole.
_MAX_SERIES, _MAX_LEVEL_SERIES = 200, 40
_LEVEL_RATIO = 2  # of the ninth decile to the first
_SENSORS = {"clock_mhz": "MHz", "power_w": "W", "temperature_c": "°C"}

_Kind = IntEnum("_Kind", "PARAMETER NAME VALUE UNIT PEAK MARGIN VERDICT SENSOR STATUS NOTES")
_WORDS = (_Kind.NAME, _Kind.UNIT, _Kind.VERDICT, _Kind.STATUS, _Kind.NOTES)
# Columns are keyed by kind and heading, since a parameter may share its name with any other column.
_Row = dict[tuple[_Kind, str], str]


class _Line(NamedTuple):
    """The metrics of a case that have the same labels."""

    result: Result
    place: Params
    metrics: Sequence[Metric]


def suite_tables(run: Run) -> Iterator[Table]:
    suites = grouped(((r.config, r.suite, r.device, r.backend), r) for r in run.results)
    devices = device_labels(run)
    for (config, suite, device, backend), results in suites.items():
        yield from _tables(f"{config}/{suite} on {devices[device]} ({backend} back end)", results)
        for result in results:
            yield from _grids(result)
    for analysis in analyses_of(run):
        yield from analysis.tables(in_full=False)


def matrices(result: Result) -> dict[str, list[Metric]]:
    """Returns the metrics that are labelled with a row and a column, by the title of their matrix."""
    found: dict[str, list[Metric]] = {}
    for metric in result.metrics:
        if "row" in metric.labels and "column" in metric.labels:
            others = {key: value for key, value in metric.labels.items() if key not in ("row", "column")}
            found.setdefault(f"{metric.name} {pairs(others)}".strip(), []).append(metric)
    return {title: cells for title, cells in found.items() if len(cells) > 1}


def matrix_axis(cells: Sequence[Metric], label: str) -> list[str]:
    return sorted({cell.labels[label] for cell in cells}, key=lambda name: (len(name), name))


def _grids(result: Result) -> Iterator[Table]:
    for title, cells in matrices(result).items():
        rows, columns = matrix_axis(cells, "row"), matrix_axis(cells, "column")
        marked = {id(cell) for cell in cells if cell.verdict and cell.verdict.outcome == "regressed"}
        text = {
            (cell.labels["row"], cell.labels["column"]): "! " * (id(cell) in marked) + figure(cell.value)
            for cell in cells
        }
        body = [[row, *(text.get((row, column), "") for column in columns)] for row in rows]
        footnotes = ["! regressed"] if marked else []
        yield Table(f"{result.id}: {title} ({cells[0].unit})", ["", *columns], body, footnotes=footnotes)


def parameter_columns(places: Sequence[Params]) -> tuple[str, dict[str, list[str]]]:
    """Returns the parameters that all rows share, and a column for each other. Equal sizes share one."""
    shared, columns = {}, dict[tuple[object, ...], tuple[list[str], list[str]]]()
    for key in {key: None for place in places for key in place}:
        cells = [parameter(key, place[key]) if key in place else "" for place in places]
        if len(set(cells)) == 1:
            shared[key] = cells[0]
        else:
            identity = tuple(cells) if all(map(str.isdigit, cells)) else (key,)
            columns.setdefault(identity, ([], cells))[0].append(key)
    return pairs(shared), {"=".join(keys): cells for keys, cells in columns.values()}


def remarks(result: Result) -> list[str]:
    throttling = result.details.get("telemetry", {}).get("throttle_reasons", ())
    flaky = [f"flaky: passed on the second try; the first: {result.flaky}"] if result.flaky else []
    return [*flaky, *result.notes, *(f"throttled: {reason}" for reason in throttling)]


def share_of_peak(result: Result) -> str:
    """Returns the headline as a share of the hardware's peak, if the benchmark knows the peak."""
    peak = result.details.get("peak")
    return f"{peak['percent']:.1f}%" if peak else ""


def _notes(results: Sequence[Result]) -> tuple[list[str], list[str]]:
    """Returns a cell of notes for each result, and the footnotes that the cells point to."""
    notes = [[*filter(None, [result.reason]), *remarks(result)] for result in results]
    counts = Counter(note for own in notes for note in own)
    below = [note for note, count in counts.items() if count > 1 or len(note) > _MAX_NOTE_LENGTH]
    marks = {note: f"[{number}]" for number, note in enumerate(below, start=1)}
    cells = [
        "".join(sorted(marks.get(note, "") for note in own))
        + " "
        + "; ".join(n for n in own if n not in marks)
        for own in notes
    ]
    return [cell.strip() for cell in cells], [f"{mark} {note}" for note, mark in marks.items()]


def _judged(metric: Metric) -> _Row:
    return {
        (_Kind.MARGIN, "95%"): margin(metric),
        (_Kind.VERDICT, "vs baseline"): verdict_text(metric),
    }


def _across(metrics: Sequence[Metric]) -> list[_Row]:
    row = {(_Kind.VALUE, with_unit(m.name, m.unit)): figure(m.value) for m in metrics}
    row |= _judged(metrics[0])
    failing = [metric for metric in metrics if metric.verdict and metric.verdict.category in FAILING]
    if failing and failing[0] is not metrics[0]:
        row[_Kind.VERDICT, "vs baseline"] = f"{failing[0].name} {verdict_text(failing[0])}"
    return [row]


def _down(metrics: Sequence[Metric]) -> list[_Row]:
    return [
        {
            (_Kind.NAME, "metric"): metric.name,
            (_Kind.VALUE, "value"): figure(metric.value),
            (_Kind.UNIT, "unit"): metric.unit,
            **_judged(metric),
        }
        for metric in metrics
    ]


def brief(result: Result, metric: Metric) -> Metric:
    """Returns the metric without labels that repeat a parameter, or that place a 1 x 1 matrix's cell."""
    if not metric.labels:
        return metric
    known = {key: str(value) for key, value in result.params.items()}
    if (
        metric.labels.get("row") == metric.labels.get("column") == "0"
        and len(result.metrics) <= _MAX_METRIC_COLUMNS
    ):
        known |= {} if matrices(result) else {"row": "0", "column": "0"}
    kept = {key: parameter(key, text) for key, text in metric.labels.items() if known.get(key) != text}
    return replace(metric, labels=kept)


def outside_matrices(result: Result) -> list[Metric]:
    cells = {id(cell) for cells in matrices(result).values() for cell in cells}
    return [brief(result, metric) for metric in result.metrics if id(metric) not in cells]


def place_of(params: Params, metric: Metric) -> dict[str, Any]:
    """Returns a case's parameters together with a metric's labels."""
    return {**params, **{f"{k} (label)" if k in params else k: text for k, text in metric.labels.items()}}


def _folded(series: list[Metric]) -> list[Metric]:
    """Shortens a long, flat sweep to its least, median and greatest figure, and any that regressed."""
    count, ranked = len(series), sorted(series, key=lambda metric: metric.value)
    is_level = ranked[-1 - count // 10].value <= _LEVEL_RATIO * ranked[count // 10].value
    if count <= (_MAX_LEVEL_SERIES if is_level else _MAX_SERIES):
        return series
    regressed = (m for m in series if m.verdict and m.verdict.outcome == "regressed")
    picks = [("least", ranked[0]), ("median", ranked[count // 2]), ("greatest", ranked[-1])]
    picks += (("regressed", metric) for metric in islice(regressed, _MAX_LEVEL_SERIES))
    return [replace(m, labels={"figure": f"{word} of {count}", **m.labels}) for word, m in picks]


def _parts(result: Result, metrics: Sequence[Metric]) -> list[_Line]:
    series = grouped(((metric.name, metric.unit), metric) for metric in metrics if metric.labels)
    parts = grouped((tuple(m.labels.items()), m) for own in series.values() for m in _folded(own))
    return [_Line(result, place_of(result.params, own[0]), own) for own in parts.values()]


def _tables(title: str, results: Sequence[Result]) -> Iterator[Table]:
    """Yields the table of a suite. If it has both plain and labelled figures, the labelled get a second."""
    listed = [(result, outside_matrices(result)) for result in results]
    wholes = [_Line(r, r.params, [m for m in metrics if not m.labels]) for r, metrics in listed]
    parts = [_parts(*pair) for pair in listed]
    if not any(line.metrics for line in wholes):
        wholes, parts = (
            [line for whole, own in zip(wholes, parts, strict=True) for line in own or [whole]],
            [],
        )
    notes, footnotes = _notes(results)
    show_status = not any(line.metrics for line in wholes) or any(r.status != "passed" for r in results)
    told = {r.id: _circumstances(r, note, show_status) for r, note in zip(results, notes, strict=True)}
    yield replace(_table(title, wholes, told), footnotes=footnotes)
    if any(parts):
        yield _table(f"{title}, in parts", [line for own in parts for line in own], {})


def _circumstances(result: Result, notes: str, show_status: bool) -> _Row:
    telemetry: Params = result.details.get("telemetry", {})
    status = result.status if result.status in ("passed", "skipped") else result.status.upper()
    return {
        **{(_Kind.SENSOR, unit): f"{telemetry[k]:.0f}" for k, unit in _SENSORS.items() if k in telemetry},
        (_Kind.PEAK, "of peak"): share_of_peak(result),
        (_Kind.STATUS, "status"): status if show_status else "",
        (_Kind.NOTES, "notes"): notes,
    }


def _fit_across(lines: Sequence[_Line]) -> bool:
    """Whether a column for each kind of metric would make a narrow table, and a mostly full one."""
    kinds = {(metric.name, metric.unit) for line in lines for metric in line.metrics}
    filled = [len(line.metrics) for line in lines if line.metrics]
    return len(kinds) <= _MAX_METRIC_COLUMNS and 2 * sum(filled) >= len(kinds) * len(filled)


def _table(title: str, lines: Sequence[_Line], circumstances: dict[str, _Row]) -> Table:
    """Builds a table. `circumstances` holds each case's sensors, status and notes, for its first row."""
    shared, parameters = parameter_columns([line.place for line in lines])
    layout = _across if _fit_across(lines) else _down
    rows: list[_Row] = []
    for index, line in enumerate(lines):
        first, *others = layout(line.metrics) if line.metrics else [{}]
        first |= {(_Kind.PARAMETER, heading): cells[index] for heading, cells in parameters.items()}
        rows += [first | circumstances.pop(line.result.id, {}), *others]
    filled = {key for row in rows for key, cell in row.items() if cell}
    columns = sorted({key: None for row in rows for key in row if key in filled}, key=lambda key: key[0])
    cells = [[row.get(column, "") for column in columns] for row in rows]
    words = (
        index
        for index, (kind, _) in enumerate(columns)
        if kind in _WORDS or (kind == _Kind.PARAMETER and any(row[index][:1].isalpha() for row in cells))
    )
    return Table(title, [heading for _, heading in columns], cells, frozenset(words), shared)
