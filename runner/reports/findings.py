"""Merges the findings of the latest runs into one table of each kind, with a link for each row's case."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runner.exports.digest import difference_table, finding_tables
from runner.exports.links import RowLinks
from runner.exports.paired import SAME_TITLE
from runner.exports.series import device_labels
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import change_text, figure, with_unit
from runner.exports.units import LARGER, fitting_unit
from runner.judge.summary import differences
from runner.model import Run
from runner.reports.decisions import is_accepted
from runner.reports.latest import Latest

# The order of the tables, by the first word of their titles. The urgent ones stand above the list of runs.
_URGENT = ("Failed", "Outliers", "Nodes", "Regressed", "Too", "May", "Changes", "No")
_ORDER = (*_URGENT, "What", "Known", "Accepted", "Flaky", "Geometric")
# The columns whose unit is in the row's `metric` cell.
_FIGURES = ("baseline", "now", "A", "B", "value", "median")
_LONG_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{30}\b")


@dataclass(frozen=True)
class FindingTable(Table):
    links: Sequence[str] = ()  # for each row, the fragment of its case or ""

    @property
    def kind(self) -> str:
        return self.title.partition(" ")[0].rstrip(",")

    @property
    def is_urgent(self) -> bool:
        return self.kind in _URGENT


def short_hashes(text: str) -> str:
    """Shortens each git commit in a text to ten digits."""
    return _LONG_HASH.sub(r"\1", text)


def _quiet_tables(run: Run) -> list[Table]:
    """Returns the tables of what is not red but worth knowing: accepted regressions, and flaky cases."""
    labels = device_labels(run)
    devices = labels if len(labels) > 1 else {}
    accepted = [
        {
            "case": each.result.id,
            "device": devices.get(each.result.device, ""),
            "metric": with_unit(each.metric.title, each.metric.unit),
            "baseline": figure(each.verdict.baseline or 0),
            "now": figure(each.metric.value),
            "change": change_text(each.metric),
            "reason": each.verdict.reason or "",
        }
        for each in run.changes()
        if is_accepted(each.metric)
    ]
    flaky = [
        {"case": result.id, "device": devices.get(result.device, ""), "reason": result.flaky}
        for result in run.results
        if result.flaky
    ]
    words = ("case", "device", "metric", "reason")
    return [
        table_of("Accepted", accepted, words, "These series start afresh from this run."),
        table_of("Flaky", flaky, words, "These passed on a second try. The reason is that of the first."),
    ]


def _tables_of(latest: Latest) -> Iterator[Table]:
    if latest.run:
        # The forest plot has the rows of a paired comparison that are within the tolerance.
        yield from (table for table in finding_tables(latest.run) if table.title != SAME_TITLE)
        yield from (table for table in _quiet_tables(latest.run) if table.rows)
    elif latest.earlier and (found := differences(latest.earlier[-1].run, latest.entry.run)):
        yield difference_table("What changed", found)


def _in_fitting_unit(row: dict[str, str]) -> dict[str, str]:
    """Restates a row's large figures, such as 650,123 GFLOP/s, in a larger unit."""
    name, _, unit = row.get("metric", "").removesuffix(")").rpartition(" (")
    if unit not in LARGER:
        return row
    values = {key: float(row[key].replace(",", "")) for key in _FIGURES if row.get(key)}
    larger, divisor = fitting_unit(unit, max(values.values(), default=0))
    if divisor == 1:
        return row
    return row | {"metric": f"{name} ({larger})"} | {key: figure(v / divisor) for key, v in values.items()}


def merged_findings(latest: Sequence[Latest]) -> list[FindingTable]:
    """Returns one table of each kind for all the runs, with machine and run columns where those differ."""
    jobs = Counter((each.entry.run.machine_name, config) for each in latest for config in each.entry.configs)
    machines = len({each.entry.run.machine_name for each in latest}) > 1
    # A run without results has no list of cases to link to.
    links = {each.entry.name: RowLinks(each.run) for each in latest if each.run and each.run.results}
    tables = ((table.title, (each.entry, table)) for each in latest for table in _tables_of(each))
    merged = []
    for title, parts in grouped(tables).items():
        rows: dict[tuple[tuple[str, str], ...], str] = {}  # a change that several runs share is one row
        words = ["machine", "run"]
        for entry, table in parts:
            run, link = entry.run, links.get(entry.name)
            repeats = any(jobs[run.machine_name, config] > 1 for config in entry.configs)
            where = {"machine": run.machine_name * machines, "run": run.id * repeats}
            for cells in table.rows:
                row = where | dict(zip(table.headings, cells, strict=True))
                row |= {"began": short_hashes(row["began"])} if "began" in row else {}
                rows[tuple(_in_fitting_unit(row).items())] = link(row) if link else ""
            words += [table.headings[index] for index in table.words]
        plain = table_of(title, list(map(dict, rows)), words, parts[0][1].caption)
        plain = replace(plain, footnotes=[note for _, table in parts for note in table.footnotes])
        merged.append(FindingTable(**vars(plain), links=list(rows.values())))
    return sorted(merged, key=lambda each: _ORDER.index(each.kind) if each.kind in _ORDER else len(_ORDER))
