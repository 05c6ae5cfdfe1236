"""Judges the geometric mean of a suite, which can show a loss that none of its cases proves alone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median_low

from runner.judge.paired.decision import (
    FALSE_ALARM,
    LAST_MISS,
    MIN_PAIRS,
    Criteria,
    Pair,
    excludes_zero,
    interval_percent,
    mean_of,
)
from runner.judge.paired.statistics import Mean, percent
from runner.judge.suites import SuiteKey
from runner.model import SuiteChange

# The pairs of a case's headline: one list, or one for each row that a program prints.
Headline = Sequence[Sequence[Pair]]


def _mean(cases: Sequence[Headline], criteria: Criteria) -> Mean:
    """Averages the cases. Errors that come from one process add up, and do not average out."""
    value, errors, freedoms = 0.0, [], []
    by_process: dict[object, float] = defaultdict(float)
    for position, case in enumerate(cases):
        weight, means = 1 / len(cases) / len(case), [mean_of(pairs, criteria) for pairs in case]
        for pairs, mean in zip(case, means, strict=True):
            value += weight * mean.value
            for number, (pair, residual) in enumerate(zip(pairs, mean.residuals, strict=True)):
                by_process[(position, number) if pair.workers is None else pair.workers] += weight * residual
        errors.append(fmean(mean.error for mean in means) / len(cases))
        freedoms.append(min(mean.freedom for mean in means))
    error = max(math.hypot(*errors), math.hypot(*by_process.values()))
    is_shared = any(pairs[0].workers is not None for case in cases for pairs in case)
    return Mean(value, error, min(freedoms) and (median_low(freedoms) if is_shared else sum(freedoms)))


def judge_suite(suite: SuiteKey, cases: Sequence[Headline], criteria: Criteria) -> SuiteChange:
    """Returns a suite's change. `criteria.comparisons` is the number of suites."""
    mean = _mean(cases, criteria)
    change, interval = percent(mean.value), interval_percent(mean, LAST_MISS)
    regressed = (
        change < -criteria.tolerance_percent
        and len(cases) > 1
        and median_low(len(case[0]) for case in cases) >= MIN_PAIRS
        and excludes_zero(mean, FALSE_ALARM / criteria.comparisons)
    )
    return SuiteChange(*suite, change, len(cases), regressed or None, interval)
