"""What the commands do, for Python. It prints nothing, and raises UsageError where they exit 2."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.devices import backends
from runner.errors import UsageError, suggest
from runner.exports import formats
from runner.exports.rows import rows as _rows
from runner.model import Case, Metric, Result, Run, Verdict
from runner.store.folders import find_run
from runner.store.journal import read_run
from runner.work import Skip, Work
from runner.workflow import placement
from runner.workflow import run as running
from runner.workflow.selection import Planner, Selection

__all__ = [
    "Benchmarks", "Case", "Metric", "Result", "Run", "Skip", "UsageError", "Verdict", "Work",
    "compare", "export", "load", "read", "report", "rows", "runs", "timeit",
]  # fmt: skip

_Path = str | os.PathLike[str]
_Stored = Run | _Path  # a run, its id, its folder, or "latest"
_RESULTS = "results"


class _Listener(running.Observer):
    def __init__(self, on_result: Callable[[Result], object] | None) -> None:
        self._on_result = on_result

    def finished(self, result: Result) -> None:
        if self._on_result:
            self._on_result(result)


@dataclass(frozen=True)
class Benchmarks:
    """Configs with the options that select their cases; `load` makes one."""

    _selection: Selection

    def plan(self) -> list[Case]:
        """Returns the cases that `run` would measure here. It needs no device."""
        return placement.plan(self._selection)

    def run(
        self,
        results: _Path = _RESULTS,
        *,
        check: bool = False,
        trial: bool | None = None,
        machine: str | None = None,
        labels: Mapping[str, object] | None = None,
        resume: _Stored | None = None,
        on_result: Callable[[Result], object] | None = None,
    ) -> Run:
        """Measures every case and stores the run. A failed case raises nothing: see `Run.exit_status`."""
        filed = {str(key): str(value) for key, value in (labels or {}).items()}
        run_options = running.RunOptions(
            running.machine_label(machine), filed, check or bool(trial), trial=trial
        )
        folder = None if resume is None else _folder(resume, results)
        return running.run(self._selection, Path(results), _Listener(on_result), folder, run_options)


def _listed(given: _Path | Iterable[_Path]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _choice(what: str, given: str, choices: Iterable[str]) -> str:
    if given.lower() not in choices:
        raise UsageError(f"unknown {what} '{given}'; {suggest(given, choices)}")
    return given.lower()


def _plain(value: Any) -> Any:
    """Converts NumPy's numbers and arrays, ranges and paths to the types of JSON."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Iterable) else os.fspath(value)


def load(
    *configs: _Path,
    family: str | None = None,
    overrides: _Path | Iterable[_Path] = (),
    set: Mapping[str, Any] | None = None,
    filters: str | Iterable[str] = (),
    backend: str = "auto",
    device: int | str | None = None,
    bin_dir: _Path | None = None,
    timing: str | None = None,
    library: _Path | None = None,
) -> Benchmarks:
    """Reads and checks config files or shipped configs. The options are those of `runner run`."""
    if not configs:
        raise UsageError("name a config to load")
    selection = Selection(
        _listed(configs),
        family=family,
        overrides=_listed(overrides),
        sets=[f"{key}={json.dumps(v, default=_plain, ensure_ascii=False)}" for key, v in (set or {}).items()],
        filters=_listed(filters),
        backend=_choice("back end", backend, backends.CHOICES),
        device=None if device is None else str(device),
        bin_dir=None if bin_dir is None else os.fspath(bin_dir),
        timing=timing and _choice("timing", timing, ["adaptive", "fixed"]),
        library=None if library is None else os.fspath(library),
    ).anchored()
    Planner(selection)  # a mistake in a config is reported here, not at the first use
    return Benchmarks(selection)


def _folder(run: _Stored, results: _Path) -> Path:
    return find_run(os.fspath(run.folder or run.id if isinstance(run, Run) else run), Path(results))


def read(run: _Path = "latest", results: _Path = _RESULTS) -> Run:
    """Returns a stored run, by its id, its folder, or as `latest`."""
    return read_run(_folder(run, results))


def runs(
    results: _Path = _RESULTS,
    *,
    config: str | None = None,
    machine: str | None = None,
    last: int | None = None,
) -> list[Run]:
    """Returns the stored runs, oldest first."""
    from runner.store.history import History

    if not Path(results).is_dir():
        raise UsageError(f"there is no results folder {results}")
    with History(Path(results)) as history:
        if history.unreadable:
            raise UsageError(*history.unreadable)
        return [read_run(Path(results, entry.name)) for entry in history.entries(config, machine, last=last)]


def rows(runs: Run | Iterable[Run]) -> list[dict[str, Any]]:
    """Returns a flat row for each metric, with the columns of `--format csv`, as pandas takes them."""
    return [row for run in ([runs] if isinstance(runs, Run) else runs) for row in _rows(run)]


def compare(
    before: _Stored, after: _Stored, results: _Path = _RESULTS, *, filters: str | Iterable[str] = ()
) -> Run:
    """Returns `after`, with each metric's verdict against `before`."""
    from runner.workflow.compare import compare

    return compare(_folder(before, results), _folder(after, results), Path(results), filters=_listed(filters))


def export(run: Run, format: str) -> str:
    """Returns the run as text, in any format that `--format` knows."""
    return formats.render(_choice("format", format, formats.names()), run)


def report(*runs: _Stored, results: _Path = _RESULTS, output: _Path | None = None) -> Path:
    """Writes the HTML report, of these runs or else the latest, and returns its path."""
    from runner.workflow.report import write_report

    named = [str(_folder(run, results).absolute()) for run in runs]
    return write_report(Path(results), None if output is None else Path(output), named)


def timeit(
    work: Work | Callable[[], Any],
    *,
    backend: str = "auto",
    device: int | str | None = None,
    min_time: float = 0,
) -> Result:
    """Times and verifies one call in this process, and stores nothing. A failure shows in the result."""
    from runner.workflow.timeit import time_here

    if not isinstance(work, Work) and not callable(work):
        raise UsageError(f"timeit needs a runner.Work or a function to call, and got {type(work).__name__}")
    chosen = None if device is None else str(device)
    return time_here(work, _choice("back end", backend, backends.CHOICES), chosen, min_time)
