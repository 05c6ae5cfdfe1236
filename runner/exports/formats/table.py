"""For a terminal: a table for each suite and device, and last, where the eye lands, what went wrong."""

from prettytable import PrettyTable, TableStyle

from runner.exports.digest import check_lines, counts, finding_tables, is_comparison
from runner.exports.fitness import fitness_lines
from runner.exports.suites import suite_tables
from runner.exports.table import Table
from runner.exports.text import printable
from runner.model import Run

_MAX_WIDTH = 80  # of a column of words; longer text wraps


def render(run: Run) -> str:
    findings = list(finding_tables(run))
    tables = findings if is_comparison(run) else [*suite_tables(run), *reversed(findings)]
    lines = [*check_lines(run), f"Run {run.id}: {counts(run)}", *fitness_lines(run)]
    return "\n".join([*map(draw, tables), *map(printable, lines), ""])


def draw(table: Table) -> str:
    headings: list[str] = []
    for heading in map(printable, table.headings):
        while heading in headings:  # PrettyTable wants them distinct
            heading += " "
        headings.append(heading)
    drawn = PrettyTable(headings, align="r")
    drawn.set_style(TableStyle.SINGLE_BORDER)
    for heading in (headings[index] for index in table.words):
        drawn.align[heading] = "l"
        if heading != "case":  # an id stays whole, to be copied
            drawn.max_width[heading] = _MAX_WIDTH
    drawn.add_rows([[printable(cell) for cell in row] for row in table.rows])
    above = [printable(line) for line in (table.title, table.caption) if line]
    return "\n".join([*above, drawn.get_string(), *map(printable, table.footnotes), ""])
