"""A fleet's assessment as sentences, tables and data."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from statistics import median
from typing import Any

from runner.exports.hostlist import fold
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import change, counted, figure, pairs, with_unit
from runner.judge.peers.records import Assessment, Outlier, Problem
from runner.store.records import FORMAT_VERSION

_UUID_TAIL = re.compile(r"(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


def _device(found: Outlier | Problem) -> str:
    """Returns the GPU's index and the first group of its UUID. The JSON has the whole UUID."""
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
                "metric": with_unit(f"{worst.metric} {pairs(worst.labels)}".strip(), worst.unit),
                "value": figure(worst.value),
                "median": figure(worst.median),
                "distance": change(worst.change_percent) if worst.median else f"0 to {figure(worst.value)}",
                "sigmas": f"{worst.sigmas:.1f}" if worst.median else "",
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


def _group_table(assessment: Assessment) -> Table:
    """Returns the groups that did not pass. Unless all pairs ran, it adds their nodes' other groups."""
    bad = [group for group in assessment.groups if group.status not in ("passed", "absent")]
    suspects = {node for group in bad for node in group.nodes}
    related = [g for g in assessment.groups if g.status != "absent" and not suspects.isdisjoint(g.nodes)]
    rows = [
        {
            "round": str(group.round),
            "nodes": group.title,
            "status": group.status,
            "reason": group.reason or "",
        }
        for group in (bad if assessment.all_pairs else related)
    ]
    return table_of("Between nodes", rows, ("nodes", "status", "reason"), "The evidence for the findings")


def peer_tables(assessment: Assessment) -> Iterator[Table]:
    if assessment.outliers:
        yield _outlier_table(assessment)
    if assessment.problems:
        yield _problem_table(assessment)
    if (groups := _group_table(assessment)).rows:
        yield groups


def summary(assessment: Assessment) -> Iterator[str]:
    """Yields sentences on what was compared and how closely. The last one is the verdict."""
    models = Counter(model for node in assessment.nodes for model in node.devices.values())
    devices = ", ".join(f"{count:,} x {model}" for model, count in models.most_common())
    title = f"Fleet {assessment.id}: results" if assessment.id else "Results"
    yield f"{title} from {counted(len(assessment.nodes), 'node')}" + (f" ({devices})" if devices else "")
    if ran := [group for group in assessment.groups if group.status != "absent"]:
        statuses = ", ".join(f"{n:,} {status}" for status, n in Counter(g.status for g in ran).most_common())
        rounds = counted(len({group.round for group in ran}), "round")
        yield f"Ran {counted(len(ran), 'job')} across nodes in {rounds}: {statuses}."
    yield from assessment.notes
    if assessment.series:
        typical = median(series.limit_percent for series in assessment.series)
        yield (
            f"Compared {counted(len(assessment.series), 'metric')} among like devices. "
            f"In a typical one, an outlier is over {typical:.1f}% behind the median."
        )
    if assessment.missing_nodes:
        yield f"Missing nodes: {fold(assessment.missing_nodes)}"
    if assessment.unchecked_nodes:
        yield f"Nodes that could not be judged: {fold(assessment.unchecked_nodes)}"
    if linked := {problem.node for problem in assessment.problems if problem.kind == "link"}:
        yield f"Nodes at the ends of bad links: {fold(linked)}"
    if assessment.bad_nodes:
        yield f"Bad nodes: {fold(assessment.bad_nodes)}"
    elif not assessment.nodes:
        yield "No node has results."
    elif assessment.exit_status:
        yield "The check failed because of the problems above. No node is listed as bad."
    elif not assessment.series:
        yield "Nothing failed. No metric was compared between devices."
    else:
        yield "No outliers."


def document(assessment: Assessment) -> dict[str, Any]:
    """Returns the assessment as JSON data. Each node's whole results stay in its runs."""
    return {
        "format_version": FORMAT_VERSION,
        "exit_status": assessment.exit_status,
        "bad_nodes": sorted(assessment.bad_nodes),
        "missing_nodes": sorted(assessment.missing_nodes),
        "unchecked_nodes": sorted(assessment.unchecked_nodes),
        **asdict(assessment),
    }
