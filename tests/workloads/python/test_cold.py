"""The copies of a cold case."""

import numpy as np
import pytest

from runner import Work
from runner.errors import CaseFailed, CaseSkipped
from runner.workloads.python.cold import cold_copies
from runner.workloads.python.verify import Call

SHARED = np.ones(1000)


def copies(set_up, cache_bytes=160_000):
    def another():
        (call := Call(set_up()))()
        return call

    return cold_copies(another(), another, cache_bytes)


def fresh(**counts):
    data = {"x": [np.ones(1000)]}
    return Work(lambda: data["x"][0] + 1, **counts)


@pytest.mark.parametrize(("counts", "count"), [({}, 30), ({"bytes": 8000}, 60), ({"bytes": 1e9}, 30)])
def test_the_copies_fill_the_cache_three_times_and_keep_their_own_outputs(counts, count):
    calls = copies(lambda: fresh(**counts))
    assert len({call.output.ctypes.data for call in calls}) == count


def test_data_that_the_copies_share_would_stay_cached():
    with pytest.raises(CaseFailed, match="8,000 bytes are shared"):
        copies(lambda: Work(lambda: SHARED + 1))


def test_data_that_is_too_small_is_skipped():
    with pytest.raises(CaseSkipped, match="too small"):
        copies(fresh, 10**9)
