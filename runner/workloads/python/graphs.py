"""Captures a user's calls in CUDA or HIP graphs, which replay them without Python's launch cost."""

import ctypes
import gc
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
from cupy.cuda import runtime

from runner.devices.backends.base import Backend
from runner.devices.clibrary import already_loaded, c_function
from runner.measure.sampling import Launch
from runner.workloads.python.libraries import torch_gpus


class NotCaptured(Exception):
    """A graph cannot stand for the call; the message is the reason."""


@dataclass(frozen=True)
class Recording:
    graph: Any
    nodes: int


class GraphTimer:
    """A `measure.sampling.Queue` that captures on a stream of its own, and replays on the back end's."""

    asynchronous = True

    def __init__(self, backend: Backend) -> None:
        self._backend, self._stream = backend, _capture_stream(runtime.getDevice())
        self._torch_graphs: list[Any] = []  # they keep the memory that captured calls use
        self.latest: Recording | None = None  # the calls' outputs belong to this one
        self._nodes_per_launch: float | None = None

    def warm_up(self, launch: Launch) -> None:
        """Runs a call on the capture's stream, for which libraries then make their handles and workspaces."""
        runtime.deviceSynchronize()
        with self._on_stream():
            launch()
        runtime.deviceSynchronize()

    def record(self, launches: Sequence[Launch]) -> Recording:
        runtime.deviceSynchronize()
        with self._on_stream(), _without_collections(), self._capturing():
            graph = self._capture(launches)
        runtime.deviceSynchronize()
        nodes = _count_nodes(graph)
        if self._nodes_per_launch not in (None, nodes / len(launches)):
            raise NotCaptured("the calls do not all launch the same work")
        self._nodes_per_launch, self.latest = nodes / len(launches), Recording(graph, nodes)
        if nodes and not runtime.is_hip:
            graph.upload(self._stream)
            self._stream.synchronize()
        return self.latest

    def submit(self, recordings: Sequence[Recording]) -> Callable[[], float]:
        return self._backend.submit([recording.graph for recording in recordings])

    def replay(self) -> float:
        """Runs the latest recording once, and returns its seconds."""
        assert self.latest
        return self.submit([self.latest])()

    def _capture(self, launches: Sequence[Launch]) -> Any:
        """Runs the launches and ends the capture, whether or not it succeeds."""
        try:
            with ExitStack() as on_error:
                on_error.callback(self._abandon_capture)
                for launch in launches:
                    launch()
                on_error.pop_all()
            return self._stream.end_capture()
        except Exception as error:
            raise NotCaptured(str(error).strip().partition("\n")[0]) from None

    def _abandon_capture(self) -> None:
        with suppress(runtime.CUDARuntimeError):
            self._stream.end_capture()

    @contextmanager
    def _on_stream(self) -> Iterator[None]:
        with self._stream, ExitStack() as stack:
            if gpus := torch_gpus():
                stack.enter_context(gpus.stream(gpus.ExternalStream(self._stream.ptr)))
            yield

    @contextmanager
    def _capturing(self) -> Iterator[None]:
        """Begins a capture, which the body must end.

        The first is strict, so that it fails if the call waits for a stream that the graph would leave out.
        Later ones are relaxed, which lets CuPy allocate the outputs of a cold case's copies.

        If PyTorch is in use it begins the capture, so that its allocator and random generator take part. They
        stay in capture mode for good if PyTorch ends a failed capture, so it is given an empty one to end.
        """
        is_strict = self.latest is None
        if not (gpus := torch_gpus()):
            self._stream.begin_capture(runtime.streamCaptureModeThreadLocal if is_strict else None)
            yield
            return
        graph = gpus.CUDAGraph()
        pool = self._torch_graphs[0].pool() if self._torch_graphs else None
        graph.capture_begin(pool=pool, capture_error_mode="thread_local" if is_strict else "relaxed")
        try:
            yield
        finally:
            runtime.streamBeginCapture(self._stream.ptr)
            with warnings.catch_warnings(action="ignore"):  # that the graph is empty
                graph.capture_end()
            self._torch_graphs.append(graph)


def forget_errors(launch: Launch) -> None:
    """Clears the error that a failed capture leaves in each copy of the runtime for its next caller."""
    if torch_gpus():
        with suppress(RuntimeError):
            sys.modules["torch"].ones(1, device="cuda")
    with suppress(Exception):
        launch()


@cache
def _capture_stream(_device: int) -> Any:
    """Returns a blocking stream, so that a launch on the default stream fails a capture."""
    return cupy.cuda.Stream(non_blocking=False)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Holds the garbage collector off, as freeing device memory would break a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _get_nodes() -> Callable[..., int]:
    library, symbol = ("libamdhip64.so", "hip") if runtime.is_hip else ("libcuda.so.1", "cu")
    pointers = ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t)
    loaded = already_loaded(library, library) if runtime.is_hip else ctypes.CDLL(library)
    return c_function(loaded, f"{symbol}GraphGetNodes", *pointers)


def _count_nodes(graph: Any) -> int:
    count = ctypes.c_size_t()
    if status := _get_nodes()(graph.graph, None, count):
        raise NotCaptured(f"the driver cannot list the graph's nodes (error {status})")
    return count.value
