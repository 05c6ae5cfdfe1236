"""Links to a case in the HTML report. templates/report/address.js reads them."""

import os
from collections.abc import Mapping
from urllib.parse import quote, urlencode, urlsplit

from runner.exports.series import device_labels
from runner.exports.table import grouped
from runner.exports.text import printable
from runner.model import Run

REPORT_URL = "RUNNER_REPORT_URL"
BAD_ADDRESS = f"There are no links to the report: {REPORT_URL} must be like https://host/path/report.html"


def fragment(run: Run, case: str = "", device: str = "", metric: str = "") -> str:
    """Returns the part of an address, from its `#`, that opens a run or one of its cases.

    It names the machine too, so that the link still finds the case once the report has moved on.
    """
    parts = {"case": case, "metric": metric, "run": run.id, "machine": run.machine_name, "device": device}
    given = {key: printable(value) for key, value in parts.items() if value}
    return "#" + urlencode(given, safe="/=,", quote_via=quote)


class RowLinks:
    """Finds the case, device and metric that a row of one run's finding tables names."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._results = grouped((result.id, result) for result in run.results)
        self._titles: dict[str, set[str]] = {}  # of the metrics of each case that a row has named
        self._devices = {label: key for key, label in device_labels(run).items()}
        facts = run.environment.get("devices", {})
        self._by_index = {str(each.get("index")): key for key, each in facts.items()}

    def __call__(self, row: Mapping[str, str]) -> str:
        """Returns the fragment for a row that is keyed by heading, or "" if it names no case."""
        if not (case := row.get("case")):
            return ""
        gpu = row.get("GPU", "").partition(" ")[0]
        device = self._devices.get(row.get("device", "")) or self._by_index.get(gpu, "")
        if case not in self._titles:
            self._titles[case] = {each.title for r in self._results.get(case, ()) for each in r.metrics}
        title = row.get("metric", "")
        while title and title not in self._titles[case]:  # the cell may add a unit in parentheses
            title = title.rpartition(" (")[0]
        return fragment(self._run, case, device, title)


def report_address() -> str | None:
    """Returns where the user publishes the report, without any login, or None if no usable address is set."""
    try:
        url = urlsplit(os.environ.get(REPORT_URL, "").strip())
    except ValueError:
        return None
    host = url.netloc.rpartition("@")[2]
    if not (url.scheme in ("http", "https") and host) and not (url.scheme == "file" and url.path):
        return None
    # What is left unquoted cannot end a link in Markdown or in a chat message.
    return quote(printable(url._replace(netloc=host, fragment="").geturl()), safe="%/:?&=+,;[]")


def address_problems() -> list[str]:
    """Returns a sentence if the address is set but unusable. That must not hold up an alarm."""
    return [BAD_ADDRESS] if os.environ.get(REPORT_URL, "").strip() and not report_address() else []
