"""Times and verifies a `Work`, in the way that suits what its call does."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from runner.devices.sysfs import cpu_cache_bytes
from runner.errors import CaseFailed
from runner.harness.bench import Bench
from runner.harness.timing import Timing
from runner.measure.sampling import Queue
from runner.model import Case, Findings
from runner.model.facts import extended
from runner.work import Work
from runner.workloads.python import rates
from runner.workloads.python.arrays import Array, arrays_in
from runner.workloads.python.cold import cold_copies
from runner.workloads.python.libraries import Streams
from runner.workloads.python.settings import cache_of
from runner.workloads.python.timers import CallTimer, events_of, short_call_notes
from runner.workloads.python.verify import Call, Verifier


@dataclass(frozen=True)
class _Timed:
    timing: Timing
    timer: Literal["graph", "events", "host"]
    notes: Sequence[str] = ()
    on_device: bool = True  # false for a call that launches nothing on the back end's device
    no_graph: str | None = None  # why the call was not replayed from a graph


def measure(case: Case, bench: Bench, set_up: Callable[[], object]) -> Findings:
    """Measures the work that `set_up` returns. A cold case calls it once for each copy of the data."""
    with _default_stream(bench):
        return _Measurement(case, bench, set_up).findings()


@contextmanager
def _default_stream(bench: Bench) -> Iterator[None]:
    """Puts CuPy on the default stream, where the other libraries are, and then back on the back end's."""
    if bench.backend.name != "cupy":
        yield
        return
    from cupy import cuda

    try:
        with cuda.Stream.null:
            yield
    finally:
        bench.kernels.stream.use()


class _Measurement:
    def __init__(self, case: Case, bench: Bench, set_up: Callable[[], object]) -> None:
        self._case, self._bench, self._set_up = case, bench, set_up
        self._cache = cache_of(case)
        self._streams = Streams(bench.backend)
        self._call = self._new_call()
        self._calls = [self._call]
        self._verifier = Verifier(self._call, self._synchronize)

    def findings(self) -> Findings:
        self._verifier.check_first_call()
        self._streams.watch(self._call.work.call, self._call.output)
        self._check_device()
        self._check_threads()
        timed = self._time_on_cuda() if self._bench.backend.name == "cupy" else self._time_elsewhere()
        timing, work = timed.timing, self._call.work
        details = timing.details.copy()
        if timed.on_device:
            output_type = next((array.dtype for array in self._outputs().values()), "")
            details |= rates.check_bandwidth(self._bench, timing.estimate.seconds, work, len(self._calls))
            details |= rates.check_flops(self._bench, timing.estimate.seconds, work, output_type)
        details["verification"] = self._verifier.details
        own = {"timer": timed.timer, "no_graph": timed.no_graph, "copies": len(self._calls)}
        cached = ["fits in cache"] if details.get("fits_in_cache") else []
        return Findings(
            metrics=rates.metrics_of(timing, work),
            method={**timing.method, "cache": self._cache},
            details=extended(details, {key: value for key, value in own.items() if value}),
            notes=(*self._verifier.notes, *timed.notes, *timing.notes, *cached),
        )

    def _new_call(self) -> Call:
        work = self._set_up()
        if not isinstance(work, Work) and not callable(work):
            raise CaseFailed(
                "the function must return a runner.Work or a function to call, "
                f"and returned {'None' if work is None else type(work).__name__}"
            )
        call = Call(work if isinstance(work, Work) else Work(work))
        self._streams.watch(call.work.call, None)
        return call

    def _outputs(self) -> Mapping[str, Array]:
        return arrays_in(self._call.output)

    def _synchronize(self) -> None:
        self._streams.synchronize((self._call.output, self._calls[-1].output))

    def _check_device(self) -> None:
        device = self._bench.backend.device
        for name, array in self._outputs().items():
            if device.vendor != "cpu" and array.gpu not in (None, device.index):
                raise CaseFailed(
                    f"the {name} is on GPU {array.gpu}, but this case measures GPU {device.index}"
                )

    def _check_threads(self) -> None:
        """Fails a call that leaves a new thread running, unless it is a pool's, which waits for work."""
        before = set(threading.enumerate())
        self._call()
        if any(not thread.name.startswith("ThreadPool") for thread in set(threading.enumerate()) - before):
            raise CaseFailed("the call returned while a thread that it started was still running")

    def _make_copies(self, cache_bytes: int) -> None:
        def another() -> Call:
            call = self._new_call()
            call()
            return call

        if self._cache == "cold" and len(self._calls) == 1:
            self._calls = cold_copies(self._call, another, cache_bytes)

    def _time(self, queue: Queue, replay: Callable[[], object], on_device: bool = True) -> Timing:
        """Times the calls on a queue, and then checks `replay`, which runs them in the same way."""
        self._make_copies(self._bench.backend.cache_bytes if on_device else cpu_cache_bytes())
        self._synchronize()
        check = partial(self._verifier.check_replay, replay)
        # The parameters are the user's own, even one that is called `iterations`.
        case = replace(self._case, params={})
        timing = self._bench.time(case, self._calls, queue, flops=self._call.work.flops, check=check)
        check()
        return timing

    def _time_calls(self, timer: CallTimer, on_device: bool = True) -> Timing:
        self._verifier.check_replay(self._call)  # now too, before a backlog of work could fill the output
        return self._time(timer, self._call, on_device)

    def _event_timer(self) -> CallTimer:
        return CallTimer(self._synchronize, events_of(self._bench.kernels))

    def _time_with_events(self, no_graph: str | None = None) -> _Timed:
        timer = self._event_timer()
        timing = self._time_calls(timer)
        return _Timed(timing, "events", timer.pace_notes(), no_graph=no_graph)

    def _time_on_host(self) -> _Timed:
        """Times a call that launches nothing on the back end's own stream or queue."""
        backend, timer = self._bench.backend, CallTimer(self._synchronize)
        is_cpu = backend.device.vendor == "cpu"
        has_device_output = not all(array.is_on_host for array in self._outputs().values())
        timing = self._time_calls(timer, has_device_output)
        if has_device_output or not timer.is_host_bound:
            elsewhere = is_cpu and any(array.gpu is not None for array in self._outputs().values())
            note = "ran on a GPU, timed on the host's clock" if elsewhere else "timed on the host's clock"
            return _Timed(timing, "host", [note, *timer.pace_notes()], on_device=not elsewhere)
        notes = [] if is_cpu else ["no GPU work was seen: timed on the host's clock"]
        return _Timed(timing, "host", [*notes, *short_call_notes(timing.estimate.seconds)], on_device=is_cpu)

    def _time_elsewhere(self) -> _Timed:
        if self._bench.backend.name == "opencl" and self._streams.uses_opencl:
            return self._time_with_events()
        return self._time_on_host()

    def _time_on_cuda(self) -> _Timed:
        from runner.workloads.python import graphs, replay

        timer = graphs.GraphTimer(self._bench.backend)
        try:
            if replay.has_device_work(timer, self._call):
                notes = replay.check_graph_is_whole(timer, self._call, self._verifier, self._event_timer)
                return _Timed(self._time(timer, timer.replay), "graph", notes)
            no_graph = "the call launches nothing on the current stream"
            if all(array.is_on_host for array in self._outputs().values()):
                return self._time_on_host()
        except graphs.NotCaptured as reason:
            no_graph = str(reason)
            graphs.forget_errors(self._call)
        return self._time_with_events(no_graph)
