"""Each suite's results on each device, laid out compactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum

from runner.model import Metric, Result, Run
from runner.publish import headroom
from runner.publish.series import device_labels
from runner.publish.sheet import Sheet, grouped
from runner.publish.text import figure, margin, pairs, parameter, verdict_text

# A suite with more kinds of metric than this gets a row for each metric instead of a column.
_MAX_METRIC_COLUMNS = 5
# A longer note, or one that repeats, goes below the table.
_MAX_NOTE_LENGTH = 30
_MAX_SERIES = 40  # of one metric in one case; the exports and the report hold a longer one whole
_SENSORS = {"clock_mhz": "MHz", "power_w": "W", "temperature_c": "°C"}

_Kind = IntEnum("_Kind", "PARAMETER NAME VALUE UNIT PEAK MARGIN VERDICT SENSOR STATUS NOTES")
_WORDS = (_Kind.NAME, _Kind.UNIT, _Kind.VERDICT, _Kind.STATUS, _Kind.NOTES)
# Columns are keyed by kind and heading, since a parameter may share its name with any other column.
_Row = dict[tuple[_Kind, str], str]


def suite_sheets(run: Run) -> Iterator[Sheet]:
    suites = grouped(((r.config, r.suite, r.device, r.backend), r) for r in run.results)
    devices = device_labels(run)
    for (config, suite, device, backend), results in suites.items():
        yield from _sheets(f"{config}/{suite} on {devices[device]} ({backend} back end)", results)
        for result in results:
            yield from _grids(result)
    yield from headroom.tables(run)


def matrices(result: Result) -> dict[str, list[Metric]]:
    """The cells of each matrix in a result, by its title. One row or one column alone is no matrix."""
    found: dict[str, list[Metric]] = {}
    for metric in result.metrics:
        if "row" in metric.labels and "column" in metric.labels:
            others = {key: value for key, value in metric.labels.items() if key not in ("row", "column")}
            found.setdefault(f"{metric.name} {pairs(others)}".strip(), []).append(metric)
    return {title: cells for title, cells in found.items() if len(cells) > 1}


def matrix_axis(cells: Sequence[Metric], label: str) -> list[str]:
    return sorted({cell.labels[label] for cell in cells}, key=lambda name: (len(name), name))


def _grids(result: Result) -> Iterator[Sheet]:
    for title, cells in matrices(result).items():
        rows, columns = matrix_axis(cells, "row"), matrix_axis(cells, "column")
        marked = {id(cell) for cell in cells if cell.verdict and cell.verdict.outcome == "regressed"}
        text = {
            (cell.labels["row"], cell.labels["column"]): "! " * (id(cell) in marked) + figure(cell.value)
            for cell in cells
        }
        body = [[row, *(text.get((row, column), "") for column in columns)] for row in rows]
        footnotes = ["! regressed"] if marked else []
        yield Sheet(f"{result.id}: {title} ({cells[0].unit})", ["", *columns], body, footnotes=footnotes)


def _parameters(results: Sequence[Result]) -> tuple[str, dict[str, list[str]]]:
    """What all cases share, and a column for each of the rest. Sizes that move together share one."""
    shared, columns = {}, dict[tuple[object, ...], tuple[list[str], list[str]]]()
    for key in {key: None for result in results for key in result.params}:
        cells = [parameter(key, r.params[key]) if key in r.params else "" for r in results]
        if len(set(cells)) == 1:
            shared[key] = cells[0]
        else:
            identity = tuple(cells) if all(map(str.isdigit, cells)) else (key,)
            columns.setdefault(identity, ([], cells))[0].append(key)
    return pairs(shared), {"=".join(keys): cells for keys, cells in columns.values()}


def remarks(result: Result) -> list[str]:
    throttling = result.details.get("telemetry", {}).get("throttle_reasons", ())
    return [*result.notes, *(f"throttled: {reason}" for reason in throttling)]


def share_of_peak(result: Result) -> str:
    """Of the headline, where the benchmark knows what limits it."""
    peak = result.details.get("peak")
    return f"{peak['percent']:.1f}%" if peak else ""


def _notes(results: Sequence[Result]) -> tuple[list[str], list[str]]:
    """A cell for each result, and the footnotes that the cells point to."""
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
        (_Kind.VERDICT, "vs baseline"): verdict_text(metric.verdict),
    }


def _across(metrics: Sequence[Metric]) -> list[_Row]:
    row = {(_Kind.VALUE, f"{m.title} ({m.unit})"): figure(m.value) for m in metrics}
    row |= _judged(metrics[0])
    regressed = [metric for metric in metrics if metric.verdict and metric.verdict.outcome == "regressed"]
    if regressed and regressed[0] is not metrics[0]:
        row[_Kind.VERDICT, "vs baseline"] = f"{regressed[0].title} {verdict_text(regressed[0].verdict)}"
    return [row]


def _down(metrics: Sequence[Metric]) -> list[_Row]:
    return [
        {
            (_Kind.NAME, "metric"): metric.title,
            (_Kind.VALUE, "value"): figure(metric.value),
            (_Kind.UNIT, "unit"): metric.unit,
            **_judged(metric),
        }
        for metric in metrics
    ]


def brief(result: Result, metric: Metric) -> Metric:
    """Without the labels that only repeat a parameter, or place the one cell of a matrix."""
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


def _folded(metrics: Sequence[Metric]) -> list[Metric]:
    """A long series is told by its least, middle and greatest figure, and by any that regressed."""
    series = grouped(((metric.name, metric.unit), metric) for metric in metrics)
    if all(len(own) <= _MAX_SERIES for own in series.values()):
        return list(metrics)
    kept = []
    for (name, _), own in series.items():
        if len(own) > _MAX_SERIES:
            ranked = sorted(own, key=lambda metric: metric.value)
            picks = {"least": ranked[0], "median": ranked[len(own) // 2], "greatest": ranked[-1]}
            regressed = [m for m in own if m.verdict and m.verdict.outcome == "regressed"][:_MAX_SERIES]
            own = [
                *(replace(m, name=f"{name} ({word} of {len(own)})") for word, m in picks.items()),
                *regressed,
            ]
        kept += own
    return kept


def _fit_across(listed: Sequence[Sequence[Metric]]) -> bool:
    """Whether a column for each kind of metric would make a narrow table, and a mostly full one."""
    kinds = {(metric.title, metric.unit) for metrics in listed for metric in metrics}
    filled = [len(metrics) for metrics in listed if metrics]
    return len(kinds) <= _MAX_METRIC_COLUMNS and 2 * sum(filled) >= len(kinds) * len(filled)


def _sheets(title: str, results: Sequence[Result]) -> Iterator[Sheet]:
    """Labelled figures get a sheet of their own where that lets each case keep to one row."""
    shared, parameters = _parameters(results)
    places = [
        {(_Kind.PARAMETER, heading): cells[index] for heading, cells in parameters.items()}
        for index in range(len(results))
    ]
    listed = [_folded(outside_matrices(result)) for result in results]
    labelled: list[_Row] = []
    plain = [[metric for metric in metrics if not metric.labels] for metrics in listed]
    if not _fit_across(listed) and any(plain) and _fit_across(plain):
        for place, metrics in zip(places, listed, strict=True):
            own = _down([metric for metric in metrics if metric.labels])
            labelled += [place | row for row in own[:1]] + own[1:]
        listed = plain
    layout = _across if _fit_across(listed) else _down
    notes, footnotes = _notes(results)
    show_status = not any(listed) or any(result.status != "passed" for result in results)
    rows: list[_Row] = []
    for result, place, metrics, note in zip(results, places, listed, notes, strict=True):
        first, *others = layout(metrics) if metrics else [{}]
        rows += [
            first | place | _circumstances(result, show_status) | {(_Kind.NOTES, "notes"): note},
            *others,
        ]
    yield replace(_sheet(title, rows), caption=shared, footnotes=footnotes)
    if labelled:
        yield _sheet(f"{title}, in parts", labelled)


def _circumstances(result: Result, show_status: bool) -> _Row:
    telemetry = result.details.get("telemetry", {})
    status = result.status if result.status in ("passed", "skipped") else result.status.upper()
    return {
        **{(_Kind.SENSOR, unit): f"{telemetry[k]:.0f}" for k, unit in _SENSORS.items() if k in telemetry},
        (_Kind.PEAK, "of peak"): share_of_peak(result),
        (_Kind.STATUS, "status"): status if show_status else "",
    }


def _sheet(title: str, rows: Sequence[_Row]) -> Sheet:
    filled = {key for row in rows for key, cell in row.items() if cell}
    columns = sorted({key: None for row in rows for key in row if key in filled}, key=lambda key: key[0])
    cells = [[row.get(column, "") for column in columns] for row in rows]
    words = (
        index
        for index, (kind, _) in enumerate(columns)
        if kind in _WORDS or (kind == _Kind.PARAMETER and any(row[index][:1].isalpha() for row in cells))
    )
    return Sheet(title, [heading for _, heading in columns], cells, frozenset(words))
