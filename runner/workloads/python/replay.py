"""Decides whether a graph does all of a call's work, so that the graph may be timed in its place."""

import math
from collections.abc import Callable

from runner.errors import CaseFailed
from runner.workloads.python.graphs import GraphTimer, NotCaptured
from runner.workloads.python.timers import CallTimer
from runner.workloads.python.verify import Call, Verifier

# Work outside the graph shows as plain calls that keep the device busy for longer than both the graph and
# the host take. They are run for about this long, and up to three times, as a late host looks the same.
_PROBE_SECONDS, _MAX_PROBE_CALLS, _PROBES = 0.001, 64, 3
_SLACK, _SLACK_SECONDS = 1.1, 40e-6
# Launches from Python take less than this, so a call that takes more also computes on the host.
_LONG_HOST_SECONDS = 0.001


def has_device_work(timer: GraphTimer, call: Call) -> bool:
    """Captures one call, and returns whether it launched anything. Raises NotCaptured."""
    timer.warm_up(call)
    return timer.record([call]).nodes > 0


def check_graph_is_whole(
    timer: GraphTimer, call: Call, verifier: Verifier, synchronize: Callable[[], object]
) -> list[str]:
    """Raises NotCaptured if the graph leaves out part of the call's work. Returns notes for the result."""
    timer.replay()
    try:
        verifier.check_replay(timer.replay)
    except CaseFailed:
        raise NotCaptured("its replay does not produce the output") from None
    graph_seconds = timer.replay()
    count = min(math.ceil(_PROBE_SECONDS / graph_seconds), _MAX_PROBE_CALLS)
    for _ in range(_PROBES):
        plain = CallTimer(synchronize)
        seconds = plain.submit([[call] * count])()
        if seconds <= _SLACK * max(count * graph_seconds, plain.host_seconds) + _SLACK_SECONDS:
            is_long = plain.host_seconds / count > max(_LONG_HOST_SECONDS, 2 * graph_seconds)
            return ["the call takes longer on the host, which the graph leaves out"] if is_long else []
    raise NotCaptured("the call does work on a stream that the graph leaves out")
