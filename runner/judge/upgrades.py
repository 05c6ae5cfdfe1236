"""Series that restart because a release of runner measures differently, and not because the user does."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from runner.store.series import Series, Setup, as_text

# The keys of a result's `method` that runner sets for itself, each with the reason to print.
REASONS = {"rule": "runner now times a load at the power limit over a whole period of its oscillation"}


def users_method(method: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a method without the keys that runner sets for itself."""
    return {key: value for key, value in method.items() if key not in REASONS}


@cache
def users_setup(setup: Setup) -> Setup:
    return setup._replace(method=as_text(users_method(json.loads(setup.method))))


def lineage(series: Series) -> Series:
    """Returns what a series has in common with the ones that it continues across our upgrades."""
    return Series(users_setup(series.setup), series.measure)


@cache
def restart_reason(before: Setup, now: Setup) -> str:
    old, new = json.loads(before.method), json.loads(now.method)
    return "; ".join(reason for key, reason in REASONS.items() if old.get(key) != new.get(key))
