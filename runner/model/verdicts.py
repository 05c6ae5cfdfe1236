"""What judging a run finds."""

from dataclasses import dataclass
from typing import Literal

# A metric with `none` is recorded and never judged.
Better = Literal["higher", "lower", "none"]
Outcome = Literal["new", "same", "improved", "regressed", "inconclusive"]
WORST_FIRST: tuple[Outcome, ...] = ("regressed", "inconclusive", "improved", "same", "new")


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a metric compares with its baseline."""

    outcome: Outcome
    baseline: float | None = None
    # Positive is better. A time counts as the rate that it stands for, so twice the time is -50%.
    change_percent: float | None = None
    reason: str | None = None
    threshold_percent: float | None = None  # the tolerance or the series' noise, whichever is greater
    runs: int | None = None  # that the baseline rests on
    figures: tuple[float, ...] = ()  # of a suspect that was measured again; the value is their median
    unconfirmed: bool | None = None  # it looked regressed, and could not be measured again


@dataclass(frozen=True, slots=True)
class SuiteChange:
    """The geometric mean of a suite's changes, in which each case weighs the same."""

    config: str
    suite: str
    device: str
    change_percent: float
    cases: int


@dataclass(frozen=True, slots=True)
class Missing:
    """A case, or one of its metrics, that had a figure before and has none now."""

    id: str
    device: str  # as people read it, for it may be gone too
    reason: str


@dataclass(frozen=True, slots=True)
class Difference:
    """A fact of the environment that changed."""

    what: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """What judging a run found, beside each metric's verdict."""

    baseline: str  # in words that follow "compared with"
    suites: tuple[SuiteChange, ...] = ()
    missing: tuple[Missing, ...] = ()
    differences: tuple[Difference, ...] = ()
    problems: tuple[str, ...] = ()  # each fails the run
    notes: tuple[str, ...] = ()
    remeasurements: int = 0
    against: str | None = None  # the other run's id, when two runs were compared
