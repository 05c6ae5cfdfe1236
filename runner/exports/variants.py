"""The speed-ups that `relative_to` asks for, as tables and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from runner.errors import first_few
from runner.exports.analysis import Analysis, RooflinePoint
from runner.exports.series import device_labels
from runner.exports.suites import parameter_columns
from runner.exports.table import Table
from runner.exports.text import counted
from runner.judge.variants import Comparison, Entry, Mean, Shape, Speedup, comparisons, name_of
from runner.model import Run
from runner.work import NOT_VERIFIED

# With more variants than this, each gets rows in a second table instead of a column.
_MAX_COLUMNS = 5
MEAN_ROW = "geometric mean"


class Variants(Analysis):
    section = "Speed-ups"

    def tables(self, in_full: bool) -> list[Table]:
        devices = device_labels(self.run)
        return [table for each in comparisons(self.run) for table in _tables(each, devices[each.device])]

    def roofline(self) -> Sequence[RooflinePoint]:
        return ()


def _number(ratio: float) -> str:
    return f"{ratio:,.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _times(speedup: Speedup) -> str:
    interval = speedup.interval if speedup.margin else None
    return f"{_number(speedup.value)}x" + (f" ({' to '.join(map(_number, interval))})" if interval else "")


def _cell(entry: Entry) -> str:
    if entry.speedup:
        return _times(entry.speedup)
    return "not compared" if entry.result.status == "passed" else entry.result.status


def _mean(mean: Mean | None, shapes: int) -> str:
    if not mean:
        return ""
    return _times(mean.speedup) + (f" on {mean.shapes} of {shapes} shapes" if mean.shapes < shapes else "")


def _best(shape: Shape) -> str:
    if not shape.best:
        reference = shape.entries[0].result
        return "" if reference.status == "passed" else f"unknown; reference: {reference.status}"
    tied = first_few(name_of(entry.variant) for entry in shape.tied)
    return name_of(shape.best.variant) + (f", tied with {tied}" if tied else "")


def _footnotes(comparison: Comparison) -> Iterator[str]:
    entries = [entry for shape in comparison.shapes for entry in shape.entries]
    unverified = (entry for entry in entries if entry.result.is_unverified)
    if names := first_few(name_of(entry.variant) for entry in unverified):
        yield f"{NOT_VERIFIED}: {names}"
    if len(backends := sorted({entry.result.backend for entry in entries if entry.speedup})) > 1:
        yield f"These figures come from different back ends: {', '.join(backends)}."
    if unpaired := comparison.unpaired:
        yield (
            f"Not compared: {counted(len(unpaired), 'case')}, such as {unpaired[0].id}. "
            f"Each needs exactly one case of its shape with {name_of(comparison.reference)}."
        )


def _tables(comparison: Comparison, device: str) -> Iterator[Table]:
    shapes, reference = comparison.shapes, name_of(comparison.reference)
    title = f"{comparison.config}/{comparison.suite} on {device}: speed-up over {reference}"
    footnotes = list(_footnotes(comparison))
    if not shapes:
        rows = [[result.id] for result in comparison.unpaired[:_MAX_COLUMNS]]
        yield Table(title, ["case"], rows, frozenset({0}), footnotes=footnotes)
        return
    shared, columns = parameter_columns([shape.params for shape in shapes])
    places = [[cells[at] for cells in columns.values()] for at in range(len(shapes))]
    mean_place = [MEAN_ROW, *[""] * (len(columns) - 1)] if columns else None
    means = {name_of(variant): _mean(mean, len(shapes)) for variant, mean in comparison.variants()}
    cells = [{name_of(entry.variant): _cell(entry) for entry in shape.entries[1:]} for shape in shapes]
    across = list(means) if len(means) <= _MAX_COLUMNS else []
    rows = [
        [
            *place,
            *(own.get(name, "") for name in across),
            _cell(shape.best) if shape.best else "",
            _best(shape),
        ]
        for shape, place, own in zip(shapes, places, cells, strict=True)
    ]
    if mean_place:
        rows.append(
            [*mean_place, *map(means.__getitem__, across), _mean(comparison.best_mean, len(shapes)), ""]
        )
    headings = [*columns, *across, "best", "best variant"]
    metrics = ", ".join(dict.fromkeys(m.title for shape in shapes if (m := shape.entries[0].metric)))
    caption = "; ".join(filter(None, [shared, metrics and f"by {metrics}, with 95% intervals where known"]))
    yield Table(title, headings, rows, frozenset({len(headings) - 1}), caption, footnotes)
    if not across:
        listed = [*zip(places, cells, strict=True), *([(mean_place, means)] if mean_place else [])]
        rows = [[*place, name, cell] for place, own in listed for name, cell in own.items()]
        yield Table(
            f"{title}, by variant", [*columns, "variant", "speed-up"], rows, frozenset({len(columns)})
        )


def _ratio(speedup: Speedup | None) -> dict[str, Any]:
    return {"speedup": speedup and speedup.value, "interval": speedup and speedup.interval}


def _mean_data(mean: Mean | None) -> dict[str, Any]:
    return _ratio(mean.speedup if mean else None) | {"shapes": mean.shapes if mean else 0}


def _shape_data(shape: Shape) -> dict[str, Any]:
    reference, *others = shape.entries
    return {
        "params": shape.params,
        "reference": reference.result.id,
        "metric": reference.metric and reference.metric.title,
        "variants": [{"id": e.result.id, "params": e.variant, **_ratio(e.speedup)} for e in others],
        "best": shape.best and shape.best.variant,
        "tied": [entry.variant for entry in shape.tied],
    }


def document(run: Run) -> list[dict[str, Any]]:
    """Returns the `speedups` of `--format json`."""
    return [
        {
            "config": each.config,
            "suite": each.suite,
            "device": each.device,
            "relative_to": each.reference,
            "shapes": list(map(_shape_data, each.shapes)),
            "geometric_means": [{"params": variant, **_mean_data(mean)} for variant, mean in each.variants()],
            "best_of_each_shape": _mean_data(each.best_mean),
            "unpaired": [result.id for result in each.unpaired],
        }
        for each in comparisons(run)
    ]
