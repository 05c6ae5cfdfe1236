"""What judging a run finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# A metric with `none` is recorded and never judged.
Better = Literal["higher", "lower", "none"]
Outcome = Literal["new", "same", "improved", "regressed", "inconclusive"]
# What is shown and counted. The two further ones are stored as flags, so that earlier releases can read them.
Category = Outcome | Literal["too noisy", "known"]
WORST_FIRST: tuple[Category, ...] = (
    "regressed", "too noisy", "known", "inconclusive", "improved", "same", "new",
)  # fmt: skip
FAILING: tuple[Category, ...] = ("regressed", "too noisy")


@dataclass(frozen=True, slots=True)
class Known:
    """The user's decision that a problem is listed, but does not fail the check."""

    until: str  # the last day, as YYYY-MM-DD in UTC
    reason: str


@dataclass(frozen=True, slots=True)
class RunRef:
    id: str
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Onset:
    """The two runs between which a regression began."""

    first_bad: RunRef
    last_good: RunRef | None = None
    standing: bool = False  # an earlier check has already reported it


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a metric compares with its baseline."""

    outcome: Outcome
    baseline: float | None = None
    # Positive is better. A time counts as the rate that it stands for, so twice the time is -50%.
    change_percent: float | None = None
    reason: str | None = None
    threshold_percent: float | None = None  # the tolerance, widened to the series' noise up to the ceiling
    runs: int | None = None  # how many runs the baseline rests on
    figures: tuple[float, ...] = ()  # every measurement, if there were several; the value is their median
    unconfirmed: bool | None = None  # it looked regressed, and could not be measured again
    too_noisy: bool | None = None  # a loss as large as the ceiling is neither confirmed nor ruled out
    known: Known | None = None
    onset: Onset | None = None
    interval_percent: tuple[float, float] | None = None  # of the change, in a paired comparison
    pairs: int | None = None  # how many independent pairs that rests on

    @property
    def category(self) -> Category:
        return "known" if self.known else "too noisy" if self.too_noisy else self.outcome


@dataclass(frozen=True, slots=True)
class SuiteChange:
    """The geometric mean of a suite's changes, in which each case weighs the same."""

    config: str
    suite: str
    device: str
    change_percent: float
    cases: int
    regressed: bool | None = None  # its cases slowed down together
    interval_percent: tuple[float, float] | None = None  # in a paired comparison


@dataclass(frozen=True, slots=True)
class Missing:
    """A case, or one of its metrics, that had a figure before and has none now."""

    id: str
    device: str  # its name rather than its id, since the device may be gone too
    reason: str
    known: Known | None = None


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
