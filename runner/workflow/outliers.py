"""Compares nodes with each other, from a fleet run or from collected results."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from runner.errors import UsageError
from runner.exports.files import write_file
from runner.exports.hostlist import unfold
from runner.exports.peers import document
from runner.fleet.fabric import Fabric
from runner.fleet.folder import Attempt, Fleet, fleet_folders, fleet_named, read_json
from runner.fleet.merge import Merged, merge
from runner.judge.peers.assess import assess
from runner.judge.peers.records import Assessment, Problem, Rule
from runner.store.folders import find_run, run_folders


def judge_fleet(fleet: Fleet, rule: Mapping[str, float]) -> Assessment:
    """Judges a fleet run and stores the assessment. `rule` changes the rule that it was started with."""
    attempts = fleet.ledger().attempts
    merged = merge(_runs_of(fleet))
    known = _problems(_unfinished(fleet), merged, list(attempts))
    selection = fleet.request["selection"]
    on_every_gpu = selection["device"] == "all" and "cpu" not in (selection["backend"], selection["family"])
    allotted = {node: attempt.gpus for node, attempt in attempts.items() if on_every_gpu}
    chosen = msgspec.convert({**fleet.request["rule"], **rule}, Rule)
    # A run on one node asks for no peers: it checks that node's failures and `expect` limits.
    assessment = replace(assess(merged.figures, chosen, known, allotted, len(attempts) > 1), id=fleet.id)
    assessment = Fabric(fleet, chosen).add_to(assessment)
    with suppress(OSError):  # another user's fleet can be judged too
        write_file(fleet.assessment, json.dumps(document(assessment)))
    return assessment


def _runs_of(fleet: Fleet) -> list[Path]:
    return [run for node in fleet.ledger().attempts for run in run_folders(fleet.node_folder(node))[-1:]]


def _unfinished(fleet: Fleet) -> dict[str, Attempt]:
    return {node: attempt for node, attempt in fleet.ledger().attempts.items() if not fleet.is_done(attempt)}


def _problems(unfinished: Mapping[str, Attempt], merged: Merged, expected: Sequence[str]) -> list[Problem]:
    """Returns the problems of nodes without whole results. Slurm's account of a node is preferred."""
    known = [*map(_problem, unfinished.values()), *(p for p in merged.problems if p.node not in unfinished)]
    heard = merged.figures.statuses.keys() | {problem.node for problem in known}
    return known + [
        Problem(node, "absent", "has no results", accuses=False) for node in _unheard(expected, heard)
    ]


def _problem(attempt: Attempt) -> Problem:
    waiting = {
        "waiting": "not yet submitted",
        "queued": "still queued or running",
        "ended": "has no whole run",
    }
    kind = attempt.kind or "absent"
    return Problem(attempt.node, kind, attempt.reason or waiting[attempt.state], accuses=kind == "lost")


def judge(
    names: Sequence[str], results: Path, rule: Mapping[str, float], nodes: str | None = None
) -> Assessment:
    """Judges the named fleets, runs and files of results, or folders of these."""
    found = [_find(name, results) for name in names]
    if len(found) == 1 and isinstance(found[0], Fleet) and not nodes:
        return judge_fleet(found[0], rule)
    fleets = [each for each in found if isinstance(each, Fleet)]
    merged = merge(path for each in found for path in (_runs_of(each) if isinstance(each, Fleet) else [each]))
    if not merged.figures.statuses and not any(fleet.ledger().groups for fleet in fleets):
        raise UsageError(*(p.reason for p in merged.problems), f"no results in {', '.join(names)}")
    unfinished = {
        node: attempt
        for fleet in fleets
        for node, attempt in _unfinished(fleet).items()
        if node not in merged.figures.statuses
    }
    fabrics = [Fabric(fleet, Rule(**rule)) for fleet in fleets]
    grouped = {node for fabric in fabrics for pool in fabric.request.pools for node in pool}
    known = _problems(
        unfinished, merged, [node for node in (unfold(nodes) if nodes else []) if node not in grouped]
    )
    assessment = replace(assess(merged.figures, Rule(**rule), known), notes=tuple(merged.notes))
    for fabric in fabrics:
        assessment = fabric.add_to(assessment)
    return assessment


def _unheard(expected: Sequence[str], heard: set[str]) -> Iterator[str]:
    """Yields the expected nodes that sent nothing. A name matches with or without its domain."""
    whole = {name.lower() for name in heard}
    short = whole | {name.partition(".")[0] for name in whole}
    for node in expected:
        if node.lower() not in short and node.lower().partition(".")[0] not in whole:
            yield node


def _find(name: str, results: Path) -> Fleet | Path:
    if name == "latest":
        newest = [*fleet_folders(results)[-1:], *run_folders(results)[-1:]]
        name = str(max(newest, key=lambda folder: folder.name, default=name))
    return fleet_named(name, results) or (Path(name) if Path(name).exists() else find_run(name, results))


def _stored_assessments(results: Path, damaged: list[str]) -> Iterator[tuple[Assessment, Mapping[str, Any]]]:
    """Yields each fleet run's assessment and selection, newest first, and adds read errors to `damaged`."""
    for fleet in map(Fleet, reversed(fleet_folders(results))):
        assessment, selection = None, {}
        try:
            if fleet.assessment.is_file():
                assessment = read_json(fleet.assessment, Assessment)
                selection = fleet.request["selection"]
        except (UsageError, OSError) as error:
            damaged.append(str(error))
        if assessment:
            yield assessment, selection


def standing_assessment(results: Path, damaged: list[str]) -> Assessment | None:
    """Returns the assessment that a report shows: the newest whose bad nodes stand, or else the newest.

    A bad node stands until a later fleet run covers that node with the same configs, unfiltered.
    """
    newest, covered = None, defaultdict[str, set[str]](set)
    for assessment, selection in _stored_assessments(results, damaged):
        configs = [Path(config).stem for config in selection.get("configs", ())]
        if any(assessment.bad_nodes - covered[config] for config in configs):
            return assessment
        newest = newest or assessment
        if not selection.get("filters") and not selection.get("sets"):
            drained = {problem.node for problem in assessment.problems if problem.kind == "unavailable"}
            for config in configs:
                covered[config] |= {node.name for node in assessment.nodes} | drained
    return newest
