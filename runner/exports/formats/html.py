"""The report's page for one run, with no trends."""

from runner.model import Run
from runner.reports.counts import entry_of
from runner.reports.latest import Latest
from runner.reports.overview import overview_of
from runner.reports.page import render_page
from runner.reports.subjects import subjects_of


def render(run: Run) -> str:
    return render_page(overview_of([Latest(entry_of(run), run=run)], (), True), subjects_of([(run.id, run)]))
