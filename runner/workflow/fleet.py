"""Starts, resumes, collects and cancels the run of a config on every node of a Slurm cluster."""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from runner import families
from runner.errors import UsageError
from runner.execute.environment import redactor_for
from runner.exports.hostlist import fold, unfold
from runner.exports.text import counted
from runner.fleet import slurm
from runner.fleet.fabric import Fabric, fabric_request
from runner.fleet.folder import DONE, Fleet, create_fleet
from runner.fleet.slurm_options import SlurmOptions
from runner.fleet.watch import Watcher
from runner.model import Case, timestamp
from runner.model.settings import resume_settings
from runner.store.folders import run_folders
from runner.store.journal import Busy, read_run
from runner.workflow import set_secrets
from runner.workflow.run import Observer, RunOptions, run
from runner.workflow.selection import Planner, Selection, validate
from runner.workflow.spans import job_sizes

Say = Callable[[str], None]

_LOCK_POLL_SECONDS = 0.25


def prepare(
    selection: Selection,
    slurm_options: SlurmOptions,
    results: Path,
    say: Say,
    nodes: str | None = None,
    exclude: str | None = None,
    all_pairs: bool = False,
    **request: Any,
) -> Fleet:
    """Checks all that can be checked from here, and makes the fleet's folder. `request` is kept in it."""
    selection = replace(selection.anchored(), device=selection.device or "all")
    validate(replace(selection, filters=()))
    cases = [case for plan in _plans(selection) for case in plan]
    selection, secrets = set_secrets.take_out(selection, cases)
    os.environ.update(secrets)  # the jobs inherit them
    request = redactor_for(cases)(request)
    request |= {"started": timestamp(), "selection": asdict(selection), "plan": _fingerprint(selection)}
    sizes = job_sizes(cases)
    group_sizes = [size for size in sizes if size > 1]
    if group_sizes and selection.device != "all":
        raise UsageError("--device cannot choose GPUs on other nodes; leave it out for a suite with `nodes`")
    slots = slurm.slots()
    chosen = slurm_options.choose(slots, nodes, exclude, say)
    request["fabric"] = asdict(fabric_request(group_sizes, chosen, slurm_options.usable(slots), all_pairs))
    return create_fleet(results, request, slurm_options, chosen if 1 in sizes else [])


def _plans(selection: Selection) -> list[list[Case]]:
    """Returns the cases with no family, and under each family that the configs name."""
    planner = Planner(selection)
    plans, refusals = [], []
    for chain in [(), *map(families.chain, planner.families())]:
        try:
            plans.append(planner.cases(chain))
        except UsageError as error:  # a filter may match under some families only
            refusals.append(error)
    if not plans:
        raise refusals[0]
    return plans


def _fingerprint(selection: Selection) -> str:
    """Returns a digest that changes when the configs would have any family measure something else."""
    digests = set()
    for cases in _plans(selection):
        redact = redactor_for(cases)
        facts = [
            (case.id, case.params, redact(resume_settings(type(case.settings), vars(case.settings))))
            for case in cases
        ]
        digests.add(hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16])
    return ",".join(sorted(digests))


def _unchanged_selection(fleet: Fleet) -> Selection:
    selection = msgspec.convert(fleet.request["selection"], Selection)
    if _fingerprint(selection) != fleet.request["plan"]:
        raise UsageError(
            f"{', '.join(selection.configs)} or an override has changed since fleet {fleet.id} began, "
            "so the nodes' figures would not belong together; undo the change, or start another fleet run"
        )
    return selection


def _nodes_of(fleet: Fleet) -> set[str]:
    return {*fleet.ledger().attempts, *(node for pool in Fabric(fleet).request.pools for node in pool)}


def start(fleet: Fleet, say: Say, detach: bool = False) -> None:
    with fleet.journal() as journal:
        watcher = Watcher(fleet, journal, say)
        say(f"Fleet {fleet.id}: {counted(len(_nodes_of(fleet)), 'node')}, in {fleet.folder}")
        _drive(watcher, say, detach)
    reasons = {attempt.reason or "" for attempt in watcher.attempts.values() if attempt.kind != "unavailable"}
    if reasons and all(reason.startswith("refused") for reason in reasons):
        raise UsageError(*(f"every job was {reason}" for reason in sorted(reasons)))
    _hand_over(fleet, watcher)


def resume(
    fleet: Fleet, changes: Mapping[str, Any], again: str | None, say: Say, detach: bool = False
) -> None:
    """Runs the nodes that have no whole run, each from where it stopped.

    `changes` apply to the first run's options, so that a reservation for one repair binds no later resume.
    """
    _unchanged_selection(fleet)
    first, repeated = fleet.ledger().submissions[0], unfold(again) if again else []
    slurm_options = replace(first, **{**changes, "sbatch": [*first.sbatch, *changes.get("sbatch", ())]})
    if strangers := set(repeated) - _nodes_of(fleet):
        raise UsageError(f"--again: fleet {fleet.id} has no {fold(strangers)}")
    with fleet.journal() as journal:
        watcher = Watcher(fleet, journal, say)
        watcher.reopen(slurm_options, repeated)
        nodes = fold(node for attempt in watcher.having("waiting") for node in attempt.nodes)
        say(f"Fleet {fleet.id}: " + (f"resuming on {nodes}" if nodes else "no node needs another job"))
        _drive(watcher, say, detach)
    _hand_over(fleet, watcher)


def _drive(watcher: Watcher, say: Say, detach: bool) -> None:
    try:
        watcher.step() if detach else watcher.wait()
    except KeyboardInterrupt:
        try:
            watcher.cancel()
            say("Cancelled our jobs. Finished cases are kept; go on with `runner fleet resume`")
        except slurm.SlurmError as error:
            say(f"Our jobs are still queued ({error}); try `runner fleet cancel`")
        raise


def _hand_over(fleet: Fleet, watcher: Watcher) -> None:
    """Starts a background `collect` to submit the remaining jobs. If it dies, any other takes over."""
    if watcher.having("waiting") or watcher.has_rounds_left:
        with (fleet.folder / "watcher.log").open("ab") as log:
            command = [sys.executable, "-m", "runner", "fleet", "collect", str(fleet.folder)]
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            subprocess.Popen(command, cwd=fleet.folder, start_new_session=True, **streams)


@contextmanager
def _watching(fleet: Fleet, say: Say, wait: bool) -> Iterator[Watcher | None]:
    """Yields a watcher, or None if every job has ended.

    While another process is watching the fleet, this waits for it, or without `wait` yields None. Without
    `wait` it also yields None for a folder that it cannot write, so that anyone can judge what is there.
    """
    journal = None
    for tries in count():
        if fleet.is_over():
            break
        try:
            journal = fleet.journal()
        except Busy:
            if wait and not tries:
                say(f"Waiting for the process that is watching fleet {fleet.id}")
        except UsageError as error:
            if wait:
                raise UsageError(
                    f"{error}. `runner fleet judge {fleet.folder}` judges what is there"
                ) from error
        if journal or not wait:
            break
        time.sleep(_LOCK_POLL_SECONDS)
    with journal or nullcontext():
        yield Watcher(fleet, journal, say) if journal and not fleet.is_over() else None


def collect(fleet: Fleet, say: Say, wait: bool = True) -> None:
    """Follows the fleet's jobs. An interrupt leaves them running, as this command did not start them."""
    with _watching(fleet, say, wait) as watcher:
        if watcher:
            watcher.wait() if wait else watcher.step()


def cancel(fleet: Fleet, say: Say) -> None:
    fleet.cancelled.touch()
    slurm.cancel(fleet.job_name)
    with _watching(fleet, say, wait=True) as watcher:
        if watcher:
            watcher.cancel()
    say(f"Fleet {fleet.id} has no jobs left")


def run_node(fleet: Fleet, node: str, observer: Observer) -> None:
    """Runs the suites for single nodes on this node, as each job does."""
    _run_job(fleet, fleet.node_folder(node), _unchanged_selection(fleet), node, 1, observer)


def run_group(fleet: Fleet, name: str, size: int, observer: Observer) -> None:
    """Runs the suites for `size` nodes across this job's nodes."""
    # Naming this node's GPUs would hide those of the others, which inherit the program's environment.
    selection = replace(_unchanged_selection(fleet), device=None)
    machine = os.environ.get("SLURM_JOB_NODELIST", name)
    _run_job(fleet, fleet.group_folder(name), selection, machine, size, observer)


def _run_job(
    fleet: Fleet, folder: Path, selection: Selection, machine: str, nodes: int, observer: Observer
) -> None:
    """Runs or resumes a job's cases. The job counts as done even if cases failed."""
    labels = {**fleet.request.get("labels", {}), "fleet": fleet.id}
    run_options = RunOptions(machine=machine, labels=labels, nodes=nodes)
    for last in run_folders(folder)[-1:]:
        try:
            if not read_run(last).finished:
                run(selection, folder, observer, last, run_options)
                return (folder / DONE).touch()
        except UsageError as error:  # as when the node was repaired in between
            observer.say(f"Starting afresh: {error}")
    run(selection, folder, observer, None, run_options)
    (folder / DONE).touch()
