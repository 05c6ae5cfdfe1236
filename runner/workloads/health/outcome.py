"""What the health checks share in wording and judging a result."""

from collections.abc import Iterable, Mapping, Sequence

from runner.errors import CaseFailed
from runner.model import Findings, Metric

# Errors that a link corrects by itself are faults only above this rate.
FEW_ERRORS_PER_MINUTE = 100


def outcome(
    faults: Sequence[str], advice: str, metrics: Iterable[Metric], notes: Iterable[str] = ()
) -> Findings:
    """Fails if there is a fault, and then ends the reason with what to do about it."""
    reason = f"{'; '.join(faults)}. {advice}" if faults else None
    return Findings("failed" if faults else "passed", reason, tuple(metrics), notes=tuple(notes))


def figures(unit: str, **values: float | None) -> list[Metric]:
    """Returns a metric for each known value. `expect` can limit them, and `--check` ignores them."""
    return [Metric(name, value, unit, "none") for name, value in values.items() if value is not None]


def counted(counts: Mapping[str, int | None]) -> list[str]:
    """Returns "what: count" for each count above zero."""
    return [f"{what}: {count:,}" for what, count in counts.items() if count]


def growth(what: str, before: int | None, now: int | None) -> int | None:
    """Returns how much a counter has grown, or None if it was never known."""
    if before is None:
        return None
    if now is None or now < before:
        change = (
            "could be read when the run began, but not now" if now is None else f"fell from {before} to {now}"
        )
        raise CaseFailed(f"the count of {what} {change}. The device was lost or reset: read the kernel's log")
    return now - before


def allowed(per_minute: float, seconds: float) -> float:
    """Returns how many errors pass in a run of this length. A short run is allowed a whole minute's."""
    return per_minute * max(1, seconds / 60)
