"""Gathers nodes' results, however they were run: run folders, or what `--format json` printed."""

import os
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from runner.errors import UsageError
from runner.exports.hostlist import fold
from runner.fleet.documents import NotResults, document_header, read_document
from runner.judge.peers.figures import Figures
from runner.judge.peers.records import Problem
from runner.model import Run
from runner.store.journal import JOURNAL, read_header, read_run

_NODES_PER_BATCH = 25
_MAX_WORKERS = 8  # a login node is shared
_UNREADABLE = (UsageError, OSError, ValueError, KeyError)

_Runs = list[tuple[Path, Run]]  # each with where it is


@dataclass
class Merged:
    figures: Figures = field(default_factory=Figures)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def merge(paths: Iterable[Path]) -> Merged:
    """A source that cannot be read is a problem of the fleet, and costs none of the others."""
    merged = Merged()
    headers = []
    for source, named in _sources(paths).items():
        try:
            headers.append((source, read_header(source) if source.is_dir() else document_header(source)))
        except NotResults:
            if named:
                raise
        except _UNREADABLE as error:
            merged.problems.append(_unreadable(source.stem, source, error))
    nodes = list(_newest(headers, merged.notes).values())
    batches = [nodes[first : first + _NODES_PER_BATCH] for first in range(0, len(nodes), _NODES_PER_BATCH)]
    for part in _read_all(batches):
        merged.figures.absorb(part.figures)
        merged.problems += part.problems
    return merged


def _read_all(batches: list[list[_Runs]]) -> Iterator[Merged]:
    """Decoding JSON is nearly all of a merge's time, so the cores share it."""
    workers = min(len(batches), len(os.sched_getaffinity(0)), _MAX_WORKERS)
    if workers < 2:
        yield from map(_read, batches)
        return
    pool = ProcessPoolExecutor(workers, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(_read, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def _read(nodes: list[_Runs]) -> Merged:
    merged = Merged()
    for source, header in chain.from_iterable(nodes):
        node = header.machine_name
        try:
            run = read_run(source) if source.is_dir() else read_document(source)
            merged.figures.add(str(source), run)
        except _UNREADABLE as error:
            merged.problems.append(_unreadable(node, source, error))
            continue
        if not run.finished:
            reason = f"its run stopped after {len(run.results)} of {run.planned} cases"
            merged.problems.append(Problem(node, "lost", reason))
    return merged


def _unreadable(node: str, source: Path, error: Exception) -> Problem:
    told = isinstance(error, UsageError | OSError)
    reason = str(error) if told else f"{source}: damaged ({type(error).__name__}: {error})"
    return Problem(node, "absent", reason, accuses=False)


def _sources(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each run folder and file, with whether the user named it."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        path = path.parent if path.name == JOURNAL else path
        for source in _search(path) if path.is_dir() else [path]:
            found.setdefault(source.resolve(), (source, source == path))
    return dict(found.values())


def _search(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise UsageError(f"{error.filename}: {error.strerror}")

    seen = set()
    for name, folders, files in os.walk(top, onerror=fail, followlinks=True):
        folder, real = Path(name), os.path.realpath(name)
        folders[:] = sorted(each for each in folders if not each.startswith("."))
        if real in seen:
            folders.clear()
        elif JOURNAL in files:
            folders.clear()
            yield folder
        else:
            visible = (file for file in sorted(files) if not file.startswith("."))
            yield from (folder / file for file in visible if file.lower().endswith(".json"))
        seen.add(real)


def _covered(run: Run) -> tuple[set[str], set[str]]:
    """The run's configs and GPUs."""
    gpus = {key for key, facts in run.environment["devices"].items() if facts.get("vendor") != "cpu"}
    return set(run.environment["configs"]), gpus


def _newest(headers: _Runs, notes: list[str]) -> dict[str, _Runs]:
    """Each node's runs. An older one counts only if it is of other configs or other GPUs than the newer.

    It is left out whole otherwise, so that yesterday's figures cannot stand in for a GPU that is gone today.
    """
    taken: dict[str, _Runs] = defaultdict(list)
    seen, superseded = set(), []
    for source, run in sorted(headers, key=lambda pair: (pair[1].started, pair[0].is_dir()), reverse=True):
        configs, gpus = _covered(run)
        newer = (_covered(other) for _, other in taken[run.machine_name])
        if not any(configs & theirs and (gpus & used or not gpus or not used) for theirs, used in newer):
            taken[run.machine_name].append((source, run))
        elif run.id not in seen:
            superseded.append(run.machine_name)
        seen.add(run.id)
    if superseded:
        notes.append(
            f"Left out {len(superseded):,} older runs of {fold(superseded)}. "
            "If those were other machines of the same name, give each its own with `runner run --machine`."
        )
    return dict(sorted(taken.items()))
