"""The tables of a paired comparison: each change with its interval, and how many pairs it rests on."""

from collections.abc import Iterator, Mapping, Sequence

from runner.exports.table import Table, table_of
from runner.exports.text import category_text, figure
from runner.judge.paired import SIDE_A
from runner.model import WORST_FIRST, Change, Run
from runner.work import NOT_VERIFIED

SAME_TITLE = "Within the tolerance"
_WORDS = ("case", "suite", "device", "metric", "verdict", "reason")
_CAPTION = "A change is that of B's rate: negative is worse, and twice the time is -50%."


def is_paired(run: Run) -> bool:
    return bool(run.check and run.check.against == SIDE_A)


def signed(percent: float | None) -> str:
    return "" if percent is None else f"{round(percent, 1) + 0.0:+,.1f}%"


def interval_text(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(signed, interval)) if interval else "unknown"


def worst_first(run: Run) -> list[Change]:
    """Returns the changes by verdict, and within each by size."""
    return sorted(run.changes(), key=lambda change: WORST_FIRST.index(change.verdict.category))


def _change_table(title: str, changes: Sequence[Change], devices: Mapping[str, str]) -> Table:
    rows = [
        {
            "case": change.result.id,
            "device": devices.get(change.result.device, ""),
            "metric": f"{change.metric.title} ({change.metric.unit})".removesuffix(" ()"),
            "A": figure(change.verdict.baseline or 0),
            "B": figure(change.metric.value),
            "change": signed(change.verdict.change_percent),
            "interval": interval_text(change.verdict.interval_percent),
            "pairs": str(change.verdict.pairs),
            "verdict": category_text(change.metric),
            "reason": "; ".join(
                filter(None, [change.verdict.reason, NOT_VERIFIED * change.result.is_unverified])
            ),
        }
        for change in changes
    ]
    return table_of(title, rows, _WORDS, _CAPTION)


def change_tables(run: Run, devices: Mapping[str, str]) -> Iterator[Table]:
    """Yields the changes that call for a look, the cases that only B measured, and then the rest."""
    changes = worst_first(run)
    if notable := [change for change in changes if change.verdict.outcome != "same"]:
        yield _change_table("Changes", notable, devices)
    new = [
        {"case": result.id, "device": devices.get(result.device, ""), "reason": verdict.reason or ""}
        for result in run.results
        for verdict in dict.fromkeys(
            m.verdict for m in result.metrics if m.verdict and m.verdict.outcome == "new"
        )
    ]
    if new:
        yield table_of("Measured only on B", new, _WORDS)
    if same := [change for change in changes if change.verdict.outcome == "same"]:
        yield _change_table(SAME_TITLE, same, devices)
