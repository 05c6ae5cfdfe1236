"""Gathers nodes' results, however they were run: run folders, or what `--format json` printed."""

import os
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from pathlib import Path

from runner.errors import UsageError
from runner.fleet.choice import Source, choose, without_repeats
from runner.fleet.documents import NotResults, document_header, read_document
from runner.judge.peers.figures import Figures
from runner.judge.peers.records import Problem
from runner.model import Run
from runner.store.journal import JOURNAL, read_header, read_run

_NODES_PER_BATCH = 25
_MAX_WORKERS = 8  # a login node is shared
UNREADABLE = (UsageError, OSError, ValueError, KeyError)


@dataclass
class Merged:
    figures: Figures = field(default_factory=Figures)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def merge(paths: Iterable[Path]) -> Merged:
    """Reads the runs under `paths`. One that cannot be read becomes a problem of its node."""
    merged = Merged()
    headers = []
    for source, named in _sources(paths).items():
        try:
            headers.append((source, read_header(source) if source.is_dir() else document_header(source)))
        except NotResults as error:
            if named:
                raise
            if not error.is_ours:
                merged.problems.append(_unreadable(source.stem, source, error))
        except UNREADABLE as error:
            merged.problems.append(_unreadable(source.stem, source, error))
    choice = choose(headers)
    merged.problems += choice.problems
    merged.notes += choice.notes
    nodes = [sources for _, sources in sorted(choice.nodes.items())]
    batches = [nodes[first : first + _NODES_PER_BATCH] for first in range(0, len(nodes), _NODES_PER_BATCH)]
    for part in _read_all(batches):
        merged.figures.absorb(part.figures)
        merged.problems += part.problems
    return merged


def _read_all(batches: list[list[list[Source]]]) -> Iterator[Merged]:
    """Reads the batches in parallel, as decoding JSON takes nearly all of a merge's time."""
    workers = min(len(batches), len(os.sched_getaffinity(0)), _MAX_WORKERS)
    if workers < 2:
        yield from map(_read, batches)
        return
    pool = ProcessPoolExecutor(workers, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(_read, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def _read(nodes: list[list[Source]]) -> Merged:
    merged = Merged()
    for sources in nodes:
        runs = {s.path: run for s in reversed(sources) if (run := _read_source(s, merged.problems))}
        for path, run in zip(runs, without_repeats(list(runs.values())), strict=True):
            try:
                merged.figures.add(str(path), run)
            except UNREADABLE as error:
                merged.problems.append(_unreadable(run.machine_name, path, error))
    return merged


def _read_source(source: Source, problems: list[Problem]) -> Run | None:
    """Returns the run with the results that count, and adds what is wrong with it to `problems`."""
    node = source.header.machine_name
    try:
        run = read_run(source.path) if source.path.is_dir() else read_document(source.path)
    except UNREADABLE as error:
        problems.append(_unreadable(node, source.path, error))
        return None
    if not run.environment["devices"]:
        reason = ": ".join(["its run could not start", *(run.check.problems if run.check else ())[:1]])
        problems.append(Problem(node, "absent", reason, accuses=False))
        return None
    if not run.finished:
        problems.append(
            Problem(node, "lost", f"its run stopped after {len(run.results)} of {run.planned} cases")
        )
    if replaced := set(run.environment["configs"]) - source.configs:
        return replace(run, results=tuple(each for each in run.results if each.config not in replaced))
    return run


def _unreadable(node: str, source: Path, error: Exception) -> Problem:
    is_plain = isinstance(error, UsageError | OSError)
    reason = str(error) if is_plain else f"{source}: damaged ({type(error).__name__}: {error})"
    return Problem(node, "absent", reason, accuses=False)


def _sources(paths: Iterable[Path]) -> dict[Path, bool]:
    """Returns each run folder and file, with whether the user named it."""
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
