"""One table for each suite and device."""

from collections.abc import Sequence

from prettytable import PrettyTable, TableStyle

from runner.model import Metric, Result, Run
from runner.plan.ids import format_value
from runner.publish.text import figure, margin, printable, tally

# A suite with more kinds of metric than this gets a row for each metric instead of a column.
_MAX_METRIC_COLUMNS = 5
_TELEMETRY = {"clock_mhz": "MHz", "power_w": "W", "temperature_c": "°C"}
_TEXT_COLUMNS = ("metric", "status", "notes")
# Columns are keyed by (heading, kind), since a parameter may share its name with any other column.
Row = dict[tuple[str, str], str]


def render(run: Run) -> str:
    suites: dict[tuple[str, str, str, str], list[Result]] = {}
    for result in run.results:
        suites.setdefault((result.config, result.suite, result.device, result.backend), []).append(result)
    parts = []
    for (config, suite, device, backend), results in suites.items():
        where = f"{run.device_name(device)} ({device}, {backend} back end)"
        parts.append(f"{printable(f'{config}/{suite} on {where}')}\n{_table(results)}\n")
    return "\n".join([*parts, f"Run {printable(run.id)}: {tally(run)}\n"])


def _title(metric: Metric) -> str:
    return " ".join([metric.name, *(f"{key}={value}" for key, value in metric.labels.items())])


def _rows(result: Result, wide: bool) -> list[Row]:
    lead: Row = {(key, "1 parameter"): format_value(value) for key, value in result.params.items()}
    telemetry = result.details.get("telemetry", {})
    notes = [result.reason, *result.notes, *telemetry.get("throttle_reasons", ())]
    tail: Row = {
        (unit, "4 sensor"): f"{telemetry[key]:.0f}" for key, unit in _TELEMETRY.items() if key in telemetry
    }
    tail["status", "5 status"] = (
        result.status if result.status in ("passed", "skipped") else result.status.upper()
    )
    tail["notes", "6 notes"] = "; ".join(filter(None, notes))
    if wide or not result.metrics:
        values = {(f"{_title(m)} ({m.unit})", "2 value"): figure(m.value) for m in result.metrics}
        values["95%", "3 margin"] = margin(result.metrics[0]) if result.metrics else ""
        return [lead | values | tail]
    rows = [
        {
            ("metric", "2 name"): _title(metric),
            ("value", "2 value"): f"{figure(metric.value)} {metric.unit}",
            ("95%", "3 margin"): margin(metric),
        }
        for metric in result.metrics
    ]
    return [lead | rows[0] | tail, *rows[1:]]


def _table(results: Sequence[Result]) -> str:
    wide = len({_title(metric) for result in results for metric in result.metrics}) <= _MAX_METRIC_COLUMNS
    rows = [row for result in results for row in _rows(result, wide)]
    columns = sorted({key: None for row in rows for key, cell in row.items() if cell}, key=lambda key: key[1])
    headings: list[str] = []
    for heading, _ in columns:
        heading = printable(heading)
        while heading in headings:
            heading += " "
        headings.append(heading)
    table = PrettyTable(headings, align="r")
    table.set_style(TableStyle.SINGLE_BORDER)
    for heading in set(headings) & set(_TEXT_COLUMNS):
        table.align[heading] = "l"
        table.max_width[heading] = 60
    table.add_rows([[printable(row.get(column, "")) for column in columns] for row in rows])
    return table.get_string()
