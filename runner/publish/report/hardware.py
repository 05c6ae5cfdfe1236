"""Charts of the device itself: its roofline, and its clock, power and temperature under each case."""

from collections.abc import Iterator, Sequence

from runner.model import Params, Result
from runner.publish.report.plots import Axis, Chart, Line, Plot

# reading: (title, unit, the key of its limit in a device's state)
_SENSORS = {
    "clock_mhz": ("Clock", "MHz", "max_clock_mhz"),
    "power_w": ("Power", "W", "power_limit_w"),
    "temperature_c": ("Temperature", "°C", ""),
}


def sensor_charts(results: Sequence[Result], state: Params) -> Iterator[Chart]:
    ran = sorted(range(len(results)), key=lambda case: results[case].started)
    readings = [(case, found) for case in ran if (found := results[case].details.get("telemetry"))]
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
                "lines", Axis("case, in the order of running"), Axis(f"{title.lower()} ({unit})"), lines
            )
            yield Chart(
                "Clocks and throttling", title, [plot], told if throttled else "No case was throttled"
            )
