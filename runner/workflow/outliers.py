"""Judges nodes against each other: those of a fleet run, or any that results can be had from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from runner.errors import UsageError
from runner.exports.files import write_file
from runner.exports.hostlist import unfold
from runner.exports.peers import document
from runner.fleet.folder import Attempt, Fleet, fleet_folders, fleet_named, read_json
from runner.fleet.merge import merge
from runner.judge.peers.assess import assess
from runner.judge.peers.records import Assessment, Problem, Rule
from runner.store.folders import find_run, run_folders


def judge_fleet(fleet: Fleet, rule: Mapping[str, float]) -> Assessment:
    """`rule` holds changes to the rule that the fleet was started with."""
    attempts = fleet.ledger().attempts
    unfinished = {node: attempt for node, attempt in attempts.items() if not fleet.is_done(node)}
    merged = merge(run for node in attempts for run in run_folders(fleet.node_folder(node))[-1:])
    # What Slurm told of a node says more than that its run stopped.
    known = [*map(_problem, unfinished.values()), *(p for p in merged.problems if p.node not in unfinished)]
    heard = merged.figures.statuses.keys() | {problem.node for problem in known}
    known += [_no_results(node) for node in attempts if node not in heard]
    selection = fleet.request["selection"]
    on_every_gpu = selection["device"] == "all" and "cpu" not in (selection["backend"], selection["family"])
    allotted = {node: attempt.gpus for node, attempt in attempts.items() if on_every_gpu}
    chosen = msgspec.convert({**fleet.request["rule"], **rule}, Rule)
    assessment = replace(assess(merged.figures, chosen, known, allotted), id=fleet.id)
    with suppress(OSError):  # another user's fleet can be judged too
        write_file(fleet.assessment, json.dumps(document(assessment)))
    return assessment


def _problem(attempt: Attempt) -> Problem:
    waiting = {
        "waiting": "not yet submitted",
        "queued": "still queued or running",
        "ended": "has no whole run",
    }
    kind = attempt.kind or "absent"
    return Problem(attempt.node, kind, attempt.reason or waiting[attempt.state], accuses=kind == "lost")


def _no_results(node: str) -> Problem:
    return Problem(node, "absent", "has no results", accuses=False)


def judge(
    names: Sequence[str], results: Path, rule: Mapping[str, float], nodes: str | None = None
) -> Assessment:
    """Each name is a fleet, a run, a file of results, or a folder with any of these below it."""
    found = [_find(name, results) for name in names]
    if len(found) == 1 and isinstance(found[0], Fleet) and not nodes:
        return judge_fleet(found[0], rule)
    merged = merge(each.folder if isinstance(each, Fleet) else each for each in found)
    if not merged.figures.statuses:
        raise UsageError(*(p.reason for p in merged.problems), f"no results in {', '.join(names)}")
    heard = merged.figures.statuses.keys() | {problem.node for problem in merged.problems}
    known = [*merged.problems, *map(_no_results, _unheard(unfold(nodes) if nodes else [], heard))]
    assessment = assess(merged.figures, Rule(**rule), known)
    return replace(assessment, notes=(*merged.notes, *assessment.notes))


def _unheard(expected: Sequence[str], heard: set[str]) -> Iterator[str]:
    """An inventory and a host often differ in whether they give the domain."""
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


def latest_assessment(results: Path) -> Assessment | None:
    """The verdict on the newest fleet run that has one."""
    stored = (Fleet(folder).assessment for folder in reversed(fleet_folders(results)))
    path = next((path for path in stored if path.is_file()), None)
    return read_json(path, Assessment) if path else None
