"""A fleet's assessment as sentences, tables and data."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from statistics import median
from typing import Any

from runner.exports.hostlist import fold
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import change, counted, figure, pairs
from runner.judge.peers.records import Assessment, Outlier, Problem
from runner.store.records import FORMAT_VERSION

# Past this, a comparison would miss the faults that people look for.
_BLUNT_PERCENT = 25
_UUID_TAIL = re.compile(r"(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


def _device(found: Outlier | Problem) -> str:
    """A UUID's first group tells it from the node's others, and the JSON has it whole."""
    return f"{found.gpu} ({_UUID_TAIL.sub('', found.device)})" if found.device else ""


def _outlier_table(assessment: Assessment) -> Table:
    sizes = {node.name: len(node.devices) for node in assessment.nodes}
    slow = Counter(node for node, device in {(o.node, o.device) for o in assessment.outliers} if device)
    throughout = {node for node, count in slow.items() if count == sizes[node] > 1}
    places = grouped(
        ((o.node, f"all {slow[o.node]}" if o.node in throughout else _device(o)), o)
        for o in assessment.outliers
    )
    rows, footnotes = [], []
    for (node, gpu), (worst, *rest) in places.items():
        rows.append(
            {
                "node": node,
                "GPU": gpu,
                "cases": str(len({outlier.case for outlier in (worst, *rest)})),
                "case": worst.case,
                "metric": " ".join(filter(None, [worst.metric, pairs(worst.labels), f"({worst.unit})"])),
                "value": figure(worst.value),
                "median": figure(worst.median),
                "distance": change(worst.change_percent),
                "sigmas": f"{worst.sigmas:.1f}",
            }
        )
        if worst.clues:
            footnotes.append(f"{node}, GPU {worst.gpu}, also differs in: {'; '.join(worst.clues)}")
    caption = "The number of cases that each is slow in, and the worst of them beside its peers' median"
    return replace(
        table_of("Outliers", rows, ("node", "GPU", "case", "metric"), caption), footnotes=footnotes
    )


def _problem_table(assessment: Assessment) -> Table:
    ranked = sorted(assessment.problems, key=lambda problem: not problem.accuses)
    alike = grouped(((problem.kind, problem.reason), problem) for problem in ranked)
    rows = []
    for (kind, reason), found in alike.items():
        several = counted(len(found), "device") if found[0].device else ""
        device = several if len(found) > 1 else _device(found[0])
        rows.append({"nodes": fold(p.node for p in found), "GPU": device, "problem": kind, "reason": reason})
    return table_of("Nodes with problems", rows, list(rows[0]))


def peer_tables(assessment: Assessment) -> Iterator[Table]:
    if assessment.outliers:
        yield _outlier_table(assessment)
    if assessment.problems:
        yield _problem_table(assessment)


def summary(assessment: Assessment) -> Iterator[str]:
    """What was compared, and how keenly; the verdict comes last."""
    models = Counter(model for node in assessment.nodes for model in node.devices.values())
    devices = ", ".join(f"{count:,} x {model}" for model, count in models.most_common())
    title = f"Fleet {assessment.id}: results" if assessment.id else "Results"
    yield f"{title} from {counted(len(assessment.nodes), 'node')}" + (f" ({devices})" if devices else "")
    yield from assessment.notes
    blunt = [series for series in assessment.series if series.limit_percent > _BLUNT_PERCENT]
    if keen := [each.limit_percent for each in assessment.series if each.limit_percent <= _BLUNT_PERCENT]:
        yield (
            f"Compared {counted(len(keen), 'metric')} among like devices. "
            f"In a typical one, an outlier is over {median(keen):.1f}% behind the median."
        )
    if blunt:
        yield (
            f"In {counted(len(blunt), 'metric')}, such as {blunt[0].metric} of {blunt[0].case}, "
            f"a device {_BLUNT_PERCENT}% behind would not stand out."
        )
    if assessment.missing_nodes:
        yield f"Missing nodes: {fold(assessment.missing_nodes)}"
    if assessment.bad_nodes:
        yield f"Bad nodes: {fold(assessment.bad_nodes)}"
    elif not assessment.nodes:
        yield "No node has results."
    elif assessment.exit_status:
        yield "Not every node ran and passed, but no node stands out from the rest."
    elif not assessment.series:
        yield "Nothing was compared: no two devices are alike."
    else:
        yield "No outliers." if keen else "No outliers, but only a very wide gap could have shown."


def document(assessment: Assessment) -> dict[str, Any]:
    """The JSON form. Figures are in `series` and `outliers`; each node's whole results stay in its runs."""
    return {
        "format_version": FORMAT_VERSION,
        "exit_status": assessment.exit_status,
        "bad_nodes": sorted(assessment.bad_nodes),
        "missing_nodes": sorted(assessment.missing_nodes),
        **asdict(assessment),
    }
