"""Checks results while a case is held under load for `min_time`."""

import time
from collections.abc import Callable
from contextlib import closing

from runner.errors import CaseFailed
from runner.measure.sampling import Sampler
from runner.measure.stopping import Estimate, StoppingRule

# Checks the latest result, and raises CaseFailed if it is wrong. The launches must be able to go on after it.
Check = Callable[[], object]

CHECK_SECONDS = 1.0
# Slow checks are spaced out, so that they lengthen a hold by neither this share nor this long.
_MAX_SHARE, _MAX_ADDED_SECONDS = 0.2, 300


def hold(sampler: Sampler, rule: StoppingRule, check: Check, hold_seconds: float) -> Estimate:
    """Samples until the rule is satisfied, with a check about once a second. No sample times a check."""
    share = min(_MAX_SHARE, _MAX_ADDED_SECONDS / hold_seconds)
    held, due = 0.0, CHECK_SECONDS
    with closing(sampler.samples()) as samples:
        while True:
            seconds, launches = next(samples)
            if estimate := rule.add(seconds, launches):
                return estimate
            if (held := held + seconds) < due:
                continue
            started = time.monotonic()
            try:
                check()
            except CaseFailed as failure:
                raise CaseFailed(f"after {held:.0f} s under load: {failure}") from None
            due = held + max(CHECK_SECONDS, (time.monotonic() - started) / share)
