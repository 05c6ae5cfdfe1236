"""Series that restart because a release of runner measures differently, and not because the user does."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from runner.model import Result
from runner.store.series import Series, Setup, as_text

# The keys of a result's `method` that runner sets for itself, each with the reason to print.
REASONS = {"rule": "runner now times a load at the power limit over a whole period of its oscillation"}
BURN_REASON = "soak's compute suite is now a burn, whose figure includes its checks"


class _Retimed(NamedTuple):
    """A setting that a shipped config had in release 0.1, and no longer has."""

    former: Mapping[str, object]  # what the methods of that release's results hold
    key: str
    now: object  # None if the key is left out
    reason: str


_RETIMED = {
    "rocblas": _Retimed(
        {"program": "rocblas-bench", "timing": "fixed"},
        "timing",
        "adaptive",
        "rocblas-bench's timing differs, and is now adaptive by default",
    ),
    "gemm-ml": _Retimed({"min_time": 2}, "min_time", None, "gemm-ml no longer holds each case for 2 s"),
}


def users_method(method: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a method without the keys that runner sets for itself."""
    return {key: value for key, value in method.items() if key not in REASONS}


def current_method(method: Mapping[str, Any], config: str) -> dict[str, Any]:
    """Returns `users_method`, with a former setting of a shipped config replaced by today's."""
    current = users_method(method)
    if (change := _RETIMED.get(config)) and change.former.items() <= current.items():
        del current[change.key]
        current |= {} if change.now is None else {change.key: change.now}
    return current


@cache
def users_setup(setup: Setup, config: str) -> Setup:
    return setup._replace(method=as_text(current_method(json.loads(setup.method), config)))


def lineage(series: Series) -> Series:
    """Returns what a series has in common with the ones that it continues across our upgrades."""
    return Series(users_setup(series.setup, series.measure.config), series.measure)


@cache
def restart_reason(before: Setup, now: Setup, config: str) -> str:
    old, new = json.loads(before.method), json.loads(now.method)
    reasons = REASONS | ({change.key: change.reason} if (change := _RETIMED.get(config)) else {})
    return "; ".join(reason for key, reason in reasons.items() if old.get(key) != new.get(key))


def became_burns(results: Sequence[Result]) -> set[str]:
    """Returns the ids of the GEMMs of release 0.1's `soak` whose place these results have taken."""
    burns = (r for r in results if (r.config, r.suite, r.workload) == ("soak", "compute", "burn"))
    return {f"{result.id},transpose=NN" for result in burns if result.status == "passed"}
