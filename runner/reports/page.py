"""Puts the page together: one file that needs no network."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from runner import __version__
from runner.exports.text import printable
from runner.exports.units import LARGER, STEP
from runner.judge.peers.records import Assessment
from runner.reports.fleet import fleet_view, with_fleet
from runner.reports.overview import Overview
from runner.reports.subjects import Subject, subject_data
from runner.reports.trends import Trends
from runner.resources import TEMPLATES
from runner.store.records import to_data

_FOLDER = TEMPLATES / "report"
_SCRIPTS = "common address plots trend canvas listing beside detail cases analyses page"
_START = "drawNext();"  # runs after Plotly, which comes late so that the text does not wait for it
_MAX_TABLE_ROWS = 200
_UNUSUAL = re.compile(r"\\u....|\\.|[^ -~]")  # an escape of JSON's, or a character beyond ASCII


def _library() -> str:
    """Returns Plotly's JavaScript, without importing its Python package."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(path)).read_text(encoding="utf-8")


def _script_hash(script: str) -> str:
    """Returns the script's hash for the content security policy, which lets no other script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _readable_json(data: Any) -> str:
    """Returns JSON with control characters escaped, which is far quicker on the text than on the records."""

    def spell(match: re.Match[str]) -> str:
        return json.dumps(printable(json.loads(f'"{match[0]}"')))[1:-1]

    return _UNUSUAL.sub(spell, json.dumps(data, default=to_data, ensure_ascii=False, separators=(",", ":")))


def _finalize(value: Any) -> Any:
    return value if isinstance(value, Markup) else printable(value)


def render_page(
    overview: Overview | None = None,
    subjects: Sequence[Subject] = (),
    trends: Trends | None = None,
    fleet: Assessment | None = None,
    folder: Path | None = None,
) -> str:
    """Returns the page's HTML, which opens on the first subject. Logs are linked from its `folder`."""
    trends, view = trends or Trends(), fleet_view(fleet) if fleet else None
    data = {
        "subjects": [subject_data(subject, trends, folder) for subject in subjects],
        "trends": trends.packed,
        "timelines": trends.timelines,
        "fleetCharts": view.charts if view else (),
        "units": {"larger": LARGER, "step": STEP},
    }
    sources = ((_FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS.split())
    script = "\n".join(['"use strict";', *sources])
    library = _library() if subjects or data["fleetCharts"] else ""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER), autoescape=True, finalize=_finalize, trim_blocks=True
    )
    return environment.get_template("page.html.j2").render(
        overview=with_fleet(overview, fleet) if fleet else overview,
        subjects=subjects,
        fleet=view,
        max_rows=_MAX_TABLE_ROWS,
        version=__version__,
        style=(_FOLDER / "style.css").read_text(encoding="utf-8"),
        data=htmlsafe_json_dumps(data, _readable_json),
        script=script,
        library=library,
        start=_START,
        script_hashes=" ".join(map(_script_hash, (script, library, _START))),
    )
