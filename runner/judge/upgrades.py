"""Series that restart because a release of runner measures differently, and not because the user does."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from runner.store.series import Series, Setup, as_text

# The keys of a result's `method` that runner sets for itself, each with the reason to print.
REASONS = {"rule": "runner now times a load at the power limit over a whole period of its oscillation"}
# This shipped config had rocblas-bench's fixed counts by default, and is now adaptive.
_RETIMED_CONFIG, _RETIMED_PROGRAM = "rocblas", "rocblas-bench"


def users_method(method: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a method without the keys that runner sets for itself."""
    return {key: value for key, value in method.items() if key not in REASONS}


@cache
def users_setup(setup: Setup, config: str) -> Setup:
    method = users_method(json.loads(setup.method))
    if (config, method.get("program")) == (_RETIMED_CONFIG, _RETIMED_PROGRAM):
        method.pop("timing", None)
    return setup._replace(method=as_text(method))


def lineage(series: Series) -> Series:
    """Returns what a series has in common with the ones that it continues across our upgrades."""
    return Series(users_setup(series.setup, series.measure.config), series.measure)


@cache
def restart_reason(before: Setup, now: Setup) -> str:
    old, new = json.loads(before.method), json.loads(now.method)
    reasons = REASONS | {"timing": f"rocblas-bench's timing is now {new.get('timing')}"}
    return "; ".join(reason for key, reason in reasons.items() if old.get(key) != new.get(key))
