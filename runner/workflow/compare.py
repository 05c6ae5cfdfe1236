"""Two stored runs, side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import UsageError
from runner.judge import baselines
from runner.judge.compare import compare as judge
from runner.judge.missing import cases_matching
from runner.model import Run
from runner.store.history import History
from runner.store.journal import read_renamed, read_run
from runner.store.plans import tolerances_of
from runner.store.series import series_of


def _filtered(runs: Sequence[Run], filters: Sequence[str]) -> Sequence[Run]:
    """Returns the runs with only the cases that the filters select. Each must select one in either run."""
    if not filters:
        return runs
    ids = [result.id for run in runs for result in run.results]
    if unmatched := [glob for glob in filters if not cases_matching(ids, [glob])]:
        raise UsageError(*(f"--filter {glob}: matches no case of either run" for glob in unmatched))
    chosen = cases_matching(ids, filters)
    kept = [tuple(result for result in run.results if result.id in chosen) for run in runs]
    return [
        replace(run, results=own, planned=run.planned - len(run.results) + len(own))
        for run, own in zip(runs, kept, strict=True)
    ]


def compare(
    first: Path,
    second: Path,
    results: Path,
    tolerance_percent: float | None = None,
    say: Callable[[str], None] = lambda _: None,
    filters: Sequence[str] = (),
) -> Run:
    """Returns the second run, judged against the first. The runs up to the first tell the noise."""
    before, after = read_renamed(first), read_renamed(second)
    series = [each for result in before.results for each in series_of(before, result)]
    with History(results, say) as history:
        entries = [e for e in history.entries() if e.run.order <= before.order and e.run.id != after.id]
        found = baselines.find(history, entries, series, [tolerance_percent] * len(series))
    stored = read_run(second)  # its config.json has the names from before any rename
    given = tolerances_of(stored) if tolerance_percent is None else lambda _: tolerance_percent
    allowed = {
        (new.id, new.device): given(old) for old, new in zip(stored.results, after.results, strict=True)
    }
    before, after = _filtered([before, after], filters)
    return judge(before, after, dict(zip(series, found, strict=True)), lambda r: allowed[r.id, r.device])
