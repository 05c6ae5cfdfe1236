"""GitHub's Markdown: the verdict, what calls for a look, and then each suite folded away."""

import html
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from runner.model import Run
from runner.publish.digest import alarms, counts, failures, finding_sheets
from runner.publish.sheet import Sheet
from runner.publish.suites import suite_sheets
from runner.publish.text import clipped, printable, printable_lines

# Markup, and what starts a link, a formula or an emoji. An underscore inside a word is none of these.
_MARKUP = re.compile(r"[\\`*\[\]~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# These keep the head of the page short, whatever went wrong; the suites below hold every case.
_FINDING_ROWS = 50
_FINDING_LENGTH = 300
_LOGS = 10
_LOG_LENGTH = 4000
_CUT = "\n_Parts are left out, to fit the size limit. `runner show` prints the whole run._\n"


def _text(value: str) -> str:
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], printable(value))
    return html.escape(escaped, quote=False).replace("|", "&#124;")


def _table(sheet: Sheet) -> str:
    rule = [":--" if index in sheet.words else "--:" for index in range(len(sheet.headings))]
    lines = [map(_text, sheet.headings), rule, *(map(_text, row) for row in sheet.rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    # No line starts with users' text, which could begin a list or a code block there.
    caption = f"<sub>{_text(sheet.caption)}</sub>\n\n" if sheet.caption else ""
    return caption + table + "".join(f"\n<sub>{_text(note)}</sub>\n" for note in sheet.footnotes)


def _folded(title: str, body: str) -> str:
    return f"\n<details><summary>{html.escape(printable(title))}</summary>\n\n{body}\n</details>\n"


def _brief(sheet: Sheet) -> Sheet:
    rows = [[clipped(cell, _FINDING_LENGTH) for cell in row] for row in sheet.rows[:_FINDING_ROWS]]
    more = [f"and {len(sheet.rows) - len(rows):,} more"] if len(sheet.rows) > len(rows) else []
    return replace(sheet, rows=rows, footnotes=[*more, *sheet.footnotes])


def _blocks(run: Run) -> Iterator[str]:
    trouble = alarms(run)
    verdict = f"❌ {', '.join(trouble)}" if trouble else "✅ Passed"
    configs = clipped(", ".join(dict.fromkeys(result.config for result in run.results)), _FINDING_LENGTH)
    yield f"### {verdict}: {_text(configs)}\n\n{_text(f'Run {run.id} on {run.host}: {counts(run)}')}\n"
    for sheet in finding_sheets(run):
        yield f"\n#### {_text(sheet.title)}\n\n{_table(_brief(sheet))}"
    logs = [(result.id, result.log_tail) for result in failures(run) if result.log_tail]
    for case, tail in logs[:_LOGS]:
        yield _folded(f"Log of {case}", f"<pre>{html.escape(printable_lines(tail[-_LOG_LENGTH:]))}</pre>\n")
    for sheet in suite_sheets(run):
        yield _folded(sheet.title, _table(sheet))


def render(run: Run, limit_bytes: int = sys.maxsize) -> str:
    """Whole blocks are dropped to fit `limit_bytes`; nothing is left if even the verdict does not fit."""
    blocks = [(block, len(block.encode())) for block in _blocks(run)]
    if sum(size for _, size in blocks) <= limit_bytes:
        return "".join(block for block, _ in blocks)
    room, kept = limit_bytes - len(_CUT), []
    if blocks[0][1] > room:
        return ""
    for block, size in blocks:
        if size <= room:
            kept.append(block)
            room -= size
    return "".join(kept) + _CUT
