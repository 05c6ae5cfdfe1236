"""The formats of `runner fleet`."""

import json
import sys

from runner.exports import peers
from runner.exports.hostlist import fold
from runner.exports.text import printable
from runner.judge.peers.records import Assessment

NAMES = ("table", "json", "markdown", "hosts", "html")


def table(assessment: Assessment) -> str:
    from runner.exports.terminal import draw, terminal_width

    sentences = "".join(f"{printable(sentence)}\n" for sentence in peers.summary(assessment))
    return "\n".join([*(draw(each, terminal_width()) for each in peers.peer_tables(assessment)), sentences])


def markdown(assessment: Assessment, limit_bytes: int = sys.maxsize) -> str:
    from runner.exports.formats.markdown import fitted, lead

    title = "❌ Fleet check failed" if assessment.exit_status else "✅ Fleet check passed"
    return fitted(lead(title, list(peers.summary(assessment)), peers.peer_tables(assessment)), limit_bytes)


def hosts(assessment: Assessment) -> str:
    """Returns the bad nodes as a host list, or an empty string that a script can test for."""
    return f"{printable(fold(assessment.bad_nodes))}\n" if assessment.bad_nodes else ""


def html(assessment: Assessment) -> str:
    from runner.reports.page import render_page

    return render_page(fleet=assessment)


def render(assessment: Assessment, name: str) -> str:
    if name == "json":
        return json.dumps(peers.document(assessment)) + "\n"
    if name == "markdown":
        return markdown(assessment)
    return {"table": table, "hosts": hosts, "html": html}[name](assessment)
