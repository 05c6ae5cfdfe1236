"""Keeps a call's data out of the cache, by setting it up several times and taking the copies in turn."""

import math
from collections.abc import Callable

from runner.errors import CaseFailed, CaseSkipped
from runner.workloads.python.reachable import reachable
from runner.workloads.python.verify import Call

# A cold case goes through this many cache sizes of data before it returns to a copy.
_CACHES = 3
_MAX_COPIES = 20_000
# The copies may share this much of their data, such as a table of constants.
_MAX_SHARED = 0.1


def cold_copies(first: Call, another: Callable[[], Call], cache_bytes: int) -> list[Call]:
    """Returns `first` and enough other copies. `another` sets one up, and makes its first call."""
    if not cache_bytes:
        raise CaseSkipped("a cold cache needs the cache's size, which is not available on this device")
    calls = [first, another()]
    one, other = (reachable(call.work.call, call.output).sizes for call in calls)
    own = sum(size for address, size in one.items() if address not in other)
    shared = sum(one.values()) - own
    if shared > _MAX_SHARED * (own + shared) and shared < _CACHES * cache_bytes:
        raise CaseFailed(
            f"cache: cold needs new data from each call of the function, but {shared:,} bytes are shared"
        )
    # A call may touch only part of what it can reach, and `bytes` may count some data twice.
    touched = min(filter(None, [own + shared, first.work.bytes]), default=0)
    if not touched:
        raise CaseFailed("cache: cold needs the size of the call's data; give `bytes`")
    copies = math.ceil(_CACHES * cache_bytes / touched)
    if copies > _MAX_COPIES:
        raise CaseSkipped(f"too small to keep out of the cache: it would take over {_MAX_COPIES:,} copies")
    return [*calls, *(another() for _ in range(copies - len(calls)))]
