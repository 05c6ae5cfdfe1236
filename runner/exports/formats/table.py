"""The terminal format: a table for each suite and device, and then what went wrong."""

from runner.exports.digest import check_lines, counts, finding_tables, is_comparison
from runner.exports.fitness import fitness_lines
from runner.exports.paired import SAME_TITLE, is_paired
from runner.exports.suites import suite_tables
from runner.exports.terminal import draw, terminal_width
from runner.exports.text import printable
from runner.model import Run


def render(run: Run) -> str:
    findings = list(finding_tables(run))
    tables = findings if is_comparison(run) else [*suite_tables(run), *reversed(findings)]
    if is_paired(run):
        tables = sorted(findings, key=lambda table: table.title == SAME_TITLE)[::-1]
    lines = [*check_lines(run), f"Run {run.id}: {counts(run)}", *fitness_lines(run)]
    return "\n".join([*(draw(table, terminal_width()) for table in tables), *map(printable, lines), ""])
