"""GitHub's Markdown: the verdict, what calls for a look, and then each suite folded away."""

import html
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from runner.errors import and_more
from runner.exports.digest import alarms, check_lines, configs_of, counts, failures, finding_tables
from runner.exports.fitness import fitness_lines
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
_CUT = "\n_Parts are left out, to fit the size limit. `runner show` prints the whole run._\n"


def _text(value: str) -> str:
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], printable(value))
    return html.escape(escaped, quote=False).replace("|", "&#124;")


def _paragraph(value: str) -> str:
    """At the start of a line, spaces would begin a code block, and a dash or `1.` a list."""
    return "\n" + re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _text(value).strip()) + "\n"


def _table(table: Table) -> str:
    rule = [":--" if index in table.words else "--:" for index in range(len(table.headings))]
    lines = [map(_text, table.headings), rule, *(map(_text, row) for row in table.rows)]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    caption = _paragraph(table.caption) if table.caption else ""
    return f"{caption}\n{body}{''.join(map(_paragraph, table.footnotes))}"


def _folded(title: str, body: str) -> str:
    return f"\n<details><summary>{html.escape(printable(title))}</summary>\n{body}\n</details>\n"


def _brief(table: Table) -> Table:
    rows = [[clipped(cell, _FINDING_LENGTH) for cell in row] for row in table.rows[:_FINDING_ROWS]]
    more = and_more(len(table.rows) - len(rows))
    return replace(table, rows=rows, footnotes=[*more, *table.footnotes[:_FINDING_ROWS]])


def lead(title: str, lines: Sequence[str], tables: Iterable[Table]) -> Iterator[str]:
    """The blocks that open a page: a heading, a few sentences, and the first rows of each table."""
    sentences = (_paragraph(clipped(line, _LINE_LENGTH)) for line in lines[:_FINDING_ROWS])
    yield f"### {_text(clipped(title, _FINDING_LENGTH))}\n{''.join(sentences)}"
    for table in tables:
        yield f"\n#### {_text(table.title)}\n{_table(_brief(table))}"


def fitted(blocks: Iterable[str], limit_bytes: int) -> str:
    """Whole blocks are dropped to fit; nothing is left if even the first does not."""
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
    yield from lead(f"{verdict}: {configs}", lines, finding_tables(run))
    logs = [(result.id, result.log_tail) for result in failures(run) if result.log_tail]
    for case, tail in logs[:_LOGS]:
        yield _folded(f"Log of {case}", f"\n<pre>{html.escape(printable_lines(tail[-_LOG_LENGTH:]))}</pre>\n")
    for table in suite_tables(run):
        yield _folded(table.title, _table(table))


def render(run: Run, limit_bytes: int = sys.maxsize) -> str:
    return fitted(_blocks(run), limit_bytes)
