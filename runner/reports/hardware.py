"""Charts of the device itself: its roofline, and its clock, power and temperature under each case."""

from collections.abc import Iterator, Sequence

from runner.exports.analysis import RooflinePoint
from runner.exports.table import grouped
from runner.exports.text import figure
from runner.model import Params, Result
from runner.reports.plots import Chart, Line, Plot, PlotAxis, rounded

# reading: (title, unit, the key of its limit in a device's state)
_SENSORS = {
    "clock_mhz": ("Clock", "MHz", "max_clock_mhz"),
    "power_w": ("Power", "W", "power_limit_w"),
    "temperature_c": ("Temperature", "°C", ""),
}


def sensor_charts(results: Sequence[Result], state: Params) -> Iterator[Chart]:
    ran = sorted(range(len(results)), key=lambda case: results[case].started)
    readings: list[tuple[int, Params]] = [
        (case, found) for case in ran if (found := results[case].details.get("telemetry"))
    ]
    throttled = [reading for _, reading in readings if reading.get("throttle_reasons")]
    reasons = sorted({reason for reading in throttled for reason in reading["throttle_reasons"]})
    told = f"{len(throttled)} of {len(readings)} cases were throttled: {', '.join(reasons)}"
    for key, (title, unit, limit) in _SENSORS.items():
        lines = []
        for alert in (False, True):
            points = [
                (place, reading[key], case)
                for place, (case, reading) in enumerate(readings, start=1)
                if key in reading and bool(reading.get("throttle_reasons")) == alert
            ]
            if points:
                x, y, cases = zip(*points, strict=True)
                lines.append(
                    Line(
                        "throttled" if alert else "not throttled", x, y, cases, "alert" if alert else "points"
                    )
                )
        if lines and limit in state:
            lines.append(Line("limit", [1, len(readings)], [state[limit]] * 2, style="guide"))
        if lines:
            plot = Plot(
                "lines",
                PlotAxis("case, in the order of running"),
                PlotAxis(f"{title.lower()} ({unit})"),
                lines,
            )
            yield Chart(
                "Clocks and throttling", title, [plot], told if throttled else "No case was throttled"
            )


def _kind(row: RooflinePoint) -> str:
    return str(row.result.params.get("precision", row.result.suite))


def _roofs(rows: Sequence[RooflinePoint]) -> Iterator[Line]:
    bandwidth = rows[0].peak_bandwidth
    peaks = {(_kind(row), row.peak_gflops): None for row in rows}
    left, right = min(row.intensity for row in rows) / 2, max(row.intensity for row in rows) * 2
    for name, peak in peaks:
        if peak and (start := max(left, peak / bandwidth) if bandwidth else left) < right:
            yield Line(name, [rounded(start), rounded(right)], [rounded(peak)] * 2, style="guide")
    if bandwidth:
        top = max([*(peak or 0 for _, peak in peaks), *(row.gflops for row in rows)])
        ends = [left, max(left * 2, min(right, top / bandwidth))]
        name = f"memory, {figure(bandwidth)} GB/s"
        yield Line(name, list(map(rounded, ends)), [rounded(x * bandwidth) for x in ends], style="guide")


def roofline_chart(results: Sequence[Result], rows: Sequence[RooflinePoint]) -> Iterator[Chart]:
    """Yields the roofline. Of BLAS calls it has only the library's; the headroom table has the tuned ones."""
    if len(rows) < 2:
        return
    cases = {result.id: case for case, result in enumerate(results)}
    kinds = grouped(((_kind(row), row.bound == "cache"), row) for row in rows)
    lines = [
        Line(
            name,
            [rounded(row.intensity) for row in own],
            [rounded(row.gflops) for row in own],
            [cases[row.result.id] for row in own],
            "hollow" if cached else "points",
        )
        for (name, cached), own in sorted(kinds.items())
    ]
    roofs = list(_roofs(rows))
    notes = ["dashed: the device's peaks" if roofs else "this device's peaks are not known"]
    notes += ["hollow: served by the cache, which the memory's roof does not bound"] * any(
        c for _, c in kinds
    )
    axes = (
        PlotAxis("arithmetic intensity (FLOP/byte)", log=True),
        PlotAxis("GFLOP/s", log=True, unit="GFLOP/s"),
    )
    plot = Plot("lines", *axes, [*lines, *roofs], tall=True)
    yield Chart("Roofline", "Rates against the device's peaks", [plot], "; ".join(notes))
