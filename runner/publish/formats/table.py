"""For a terminal: a table for each suite and device, and last, where the eye lands, what went wrong."""

from prettytable import PrettyTable, TableStyle

from runner.model import Run
from runner.publish.digest import check_lines, counts, finding_sheets, is_comparison
from runner.publish.sheet import Sheet
from runner.publish.suites import suite_sheets
from runner.publish.text import printable

_MAX_WIDTH = 80  # of a column of words; longer text wraps


def render(run: Run) -> str:
    findings = list(finding_sheets(run))
    sheets = findings if is_comparison(run) else [*suite_sheets(run), *reversed(findings)]
    lines = [*check_lines(run), f"Run {run.id}: {counts(run)}"]
    return "\n".join([*map(draw, sheets), *map(printable, lines), ""])


def draw(sheet: Sheet) -> str:
    headings: list[str] = []
    for heading in map(printable, sheet.headings):
        while heading in headings:  # PrettyTable wants them distinct
            heading += " "
        headings.append(heading)
    table = PrettyTable(headings, align="r")
    table.set_style(TableStyle.SINGLE_BORDER)
    for heading in (headings[index] for index in sheet.words):
        table.align[heading] = "l"
        if heading != "case":  # an id stays whole, to be copied
            table.max_width[heading] = _MAX_WIDTH
    table.add_rows([[printable(cell) for cell in row] for row in sheet.rows])
    above = [printable(line) for line in (sheet.title, sheet.caption) if line]
    return "\n".join([*above, table.get_string(), *map(printable, sheet.footnotes), ""])
