"""GitHub's Markdown: the verdict, the findings, and then each suite in a folded section."""

import html
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from runner.errors import and_more
from runner.exports.bisect_command import bisect_lines
from runner.exports.digest import alarms, check_lines, configs_of, counts, failures, finding_tables
from runner.exports.fitness import fitness_lines
from runner.exports.links import RowLinks, address_problems, fragment, report_address
from runner.exports.paired import SAME_TITLE, is_paired
from runner.exports.suites import suite_tables
from runner.exports.table import Table
from runner.exports.text import clipped, pairs, printable, printable_lines
from runner.model import Run

# Markup, and what starts a link, a formula or an emoji. An underscore inside a word is none of these.
_MARKUP = re.compile(r"[\\`*\[\]~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# These keep the head of the page short, whatever went wrong; the suites below hold every case.
_FINDING_ROWS = 50
_FINDING_LENGTH = 300
_LINE_LENGTH = 1000
_LOGS = 10
_LOG_LENGTH = 4000
# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_BYTES = 65_000
_CUT = "\n_Parts are left out, to fit the size limit. `runner show` prints the whole run._\n"


def _text(value: str) -> str:
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], printable(value))
    return html.escape(escaped, quote=False).replace("|", "&#124;")


def _paragraph(value: str) -> str:
    """Returns a paragraph, escaped so that its start cannot begin a code block or a list."""
    return "\n" + re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _text(value).strip()) + "\n"


def _table(table: Table, links: Sequence[str] = ()) -> str:
    """Draws a table. `links` has an address for the case of each row."""
    rows = [list(map(_text, row)) for row in table.rows]
    for row, address in zip(rows, links, strict=False):
        at = table.headings.index("case")
        row[at] = f"[{row[at]}]({address})"
    rule = [":--" if index in table.words else "--:" for index in range(len(table.headings))]
    lines = [map(_text, table.headings), rule, *rows]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    caption = _paragraph(table.caption) if table.caption else ""
    return f"{caption}\n{body}{''.join(map(_paragraph, table.footnotes))}"


def _folded(title: str, body: str) -> str:
    return f"\n<details><summary>{html.escape(printable(title))}</summary>\n{body}\n</details>\n"


def _brief(table: Table) -> Table:
    rows = [[clipped(cell, _FINDING_LENGTH) for cell in row] for row in table.rows[:_FINDING_ROWS]]
    more = and_more(len(table.rows) - len(rows))
    return replace(table, rows=rows, footnotes=[*more, *table.footnotes[:_FINDING_ROWS]])


def lead(
    title: str,
    lines: Sequence[str],
    tables: Iterable[Table],
    link: Callable[[Mapping[str, str]], str] | None = None,
) -> Iterator[str]:
    """Yields a heading with a few sentences, and each table's first rows. `link` gives a row's link."""
    sentences = (_paragraph(clipped(line, _LINE_LENGTH)) for line in lines[:_FINDING_ROWS])
    yield f"### {_text(clipped(title, _FINDING_LENGTH))}\n{''.join(sentences)}"
    for table in tables:
        rows = (dict(zip(table.headings, row, strict=True)) for row in table.rows[:_FINDING_ROWS])
        links = list(map(link, rows)) if link and "case" in table.headings else ()
        yield f"\n#### {_text(table.title)}\n{_table(_brief(table), links)}"


def fitted(blocks: Iterable[str], limit_bytes: int) -> str:
    """Joins the blocks, and drops whole ones to fit the limit. Returns "" if the first does not fit."""
    sized = [(block, len(block.encode())) for block in blocks]
    if sum(size for _, size in sized) <= limit_bytes:
        return "".join(block for block, _ in sized)
    room, kept = limit_bytes - len(_CUT), []
    if sized[0][1] > room:
        return ""
    for block, size in sized:
        if size <= room:
            kept.append(block)
            room -= size
    return "".join(kept) + _CUT


def _blocks(run: Run) -> Iterator[str]:
    trouble = alarms(run)
    verdict = f"❌ {', '.join(trouble)}" if trouble else "✅ Passed"
    configs = ", ".join(configs_of(run))
    labels = f" ({pairs(run.labels, ', ')})" if run.labels else ""
    lines = [f"Run {run.id} on {run.machine_name}{labels}: {counts(run)}", *check_lines(run)]
    lines += fitness_lines(run)[-1:]  # the faults are in the table of failures
    lines += [*bisect_lines(run), *address_problems()]
    findings = list(finding_tables(run))
    unchanged = [table for table in findings if table.title == SAME_TITLE]
    leading = (table for table in findings if table.title != SAME_TITLE)
    report, fragment_of = report_address(), RowLinks(run)
    link = (lambda row: report + fragment_of(row)) if report else None
    heading, *tables = lead(f"{verdict}: {configs}", lines, leading, link)
    yield heading + (f"\n[Open the report]({report}{fragment(run)})\n" if report else "")
    yield from tables
    logs = [(result.id, result.log_tail) for result in failures(run) if result.log_tail]
    for case, tail in logs[:_LOGS]:
        yield _folded(f"Log of {case}", f"\n<pre>{html.escape(printable_lines(tail[-_LOG_LENGTH:]))}</pre>\n")
    for table in unchanged if is_paired(run) else suite_tables(run):
        yield _folded(table.title, _table(table))


def render(run: Run, limit_bytes: int = sys.maxsize) -> str:
    return fitted(_blocks(run), min(limit_bytes, _COMMENT_BYTES) if is_paired(run) else limit_bytes)
