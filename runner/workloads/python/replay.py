"""Decides whether a graph does all of a call's work, so that the graph may be timed in its place."""

import math
from collections.abc import Callable

from runner.errors import CaseFailed
from runner.workloads.python.graphs import GraphTimer, NotCaptured
from runner.workloads.python.timers import CallTimer, probe
from runner.workloads.python.verify import Call, Verifier

# Plain calls are run for about this long, to see whether they use a stream that the graph leaves out.
_PROBE_SECONDS, _MAX_PROBE_CALLS = 0.002, 64
# Launches from Python take less than this, so a call that takes more also computes on the host.
_LONG_HOST_SECONDS = 0.001


def has_device_work(timer: GraphTimer, call: Call) -> bool:
    """Captures one call, and returns whether it launched anything. Raises NotCaptured."""
    timer.warm_up(call)
    return timer.record([call]).nodes > 0


def check_graph_is_whole(
    timer: GraphTimer, call: Call, verifier: Verifier, new_timer: Callable[[], CallTimer]
) -> list[str]:
    """Raises NotCaptured if the graph leaves out part of the call's work. Returns notes for the result."""
    timer.replay()
    try:
        verifier.check_replay(timer.replay)
    except CaseFailed:
        raise NotCaptured("its replay does not produce the output") from None
    graph_seconds = timer.replay()
    count = min(math.ceil(_PROBE_SECONDS / graph_seconds), _MAX_PROBE_CALLS)
    plain = probe(call, count, new_timer)
    if plain.waited_for_others:
        raise NotCaptured("the call does work on a stream that the graph leaves out")
    is_long = plain.host_seconds / plain.calls > max(_LONG_HOST_SECONDS, 2 * graph_seconds)
    return ["the call takes longer on the host, which the graph leaves out"] if is_long else []
