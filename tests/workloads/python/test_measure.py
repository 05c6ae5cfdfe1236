"""Calls that could fool a timer, in this process through `runner.timeit`, on the CPU and on PoCL."""

import itertools
import pickle
import threading
import time
from concurrent.futures import Future
from dataclasses import make_dataclass
from functools import cache, partial

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from scipy.sparse import csr_array

import runner
from runner import Work
from runner.workloads.python.settings import PythonSettings

from support import without_gpu

X = np.linspace(1, 2, 1000)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """Stops sampling early, as these tests need no precise figure."""
    monkeypatch.setattr("runner.workflow.timeit.PythonSettings", partial(PythonSettings, max_time=0.02))


def timeit(work, backend="cpu"):
    return runner.timeit(work, backend=backend)


def test_the_metrics_follow_the_counts():
    result = timeit(Work(lambda: (time.sleep(0.002), X * 2)[1], X + X, flops=4e6, bytes=np.int64(2e6)))
    flops, bandwidth, duration = result.metrics
    assert [(m.name, m.unit) for m in result.metrics] == [
        *(("gflops", "GFLOP/s"), ("bandwidth", "GB/s"), ("time", "us"))
    ]
    assert duration.value >= 2000
    assert (flops.value, bandwidth.value) == pytest.approx((4000 / duration.value, 2000 / duration.value))
    assert result.details["verification"]["entries"] == 1000 and "not verified" not in result.notes


def test_the_first_call_is_not_timed():
    compiled = cache(lambda: time.sleep(0.5))
    result = timeit(compiled)
    assert [metric.name for metric in result.metrics] == ["time"] and result.metrics[0].value < 1000
    assert result.notes[0] == "not verified"


def stale(kind):
    turns, out = itertools.count(), np.empty_like(X)
    first, second, frozen = X * 2, X * 2, np.broadcast_to(X * 2, X.shape)
    return {
        "cached": cache(lambda: X * 2),
        "cached later": lambda: out if next(turns) > 20 else np.multiply(X, 2, out),
        "every other time": lambda: out if next(turns) % 2 else np.multiply(X, 2, out),
        "two in turn": lambda: first if next(turns) % 2 else second,
        "a view": lambda: first[:],
        "read-only": lambda: frozen,
    }[kind]


@pytest.mark.parametrize("reference", [X * 2, None], ids=["verified", "not verified"])
@pytest.mark.parametrize(
    "kind", ["cached", "cached later", "every other time", "two in turn", "a view", "read-only"]
)
def test_an_old_result_fails(kind, reference):
    result = timeit(Work(stale(kind), reference))
    assert (result.status, result.metrics) == ("failed", ()) and "old result" in result.reason


def test_a_long_hold_is_checked_while_it_lasts():
    start = time.monotonic()
    result = runner.timeit(Work(lambda: X + (time.monotonic() - start > 0.3), X), backend="cpu", min_time=60)
    assert result.status == "failed" and result.seconds < 30


def test_an_old_number_fails_and_a_new_one_passes():
    assert "old result" in timeit(Work(cache(X.sum), 1500.0)).reason
    assert timeit(Work(X.sum, 1500.0)).status == "passed"
    assert timeit(Work(lambda: bool(X.all()), True)).status == "passed"


def test_a_reference_that_shares_the_outputs_memory_proves_nothing():
    out = np.ones(4)
    assert timeit(Work(lambda: np.add(X[:4], 7, out), lambda: out)).status == "failed"


def test_a_call_may_work_in_place_only_without_a_reference():
    counts = np.zeros(100)
    assert timeit(lambda: np.add(counts, 1, counts)).status == "passed" and counts.min() > 0
    assert "works in place" in timeit(Work(lambda: np.add(counts, 1, counts), counts + 1)).reason


def test_work_left_to_a_thread_fails():
    result = timeit(lambda: threading.Thread(target=time.sleep, args=[0.2]).start())
    assert "a thread that it started was still running" in result.reason


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ((X, {"sum": 1500.0, "order": [0, 1]}), None),
        ([X, {"order": np.arange(2), "sum": X.sum()}], None),
        ((X, {"sum": 1500.1, "order": [0, 1]}), "output[1]['sum'] is 1500.1, and the reference has 1500 "),
        ((X, {"sum": 1500.0, "order": [0, 2]}), "output[1]['order'][1] is 2"),
        ((X,), "the call gave output[0], and the reference has output[0], output[1]['sum']"),
        (None, "the call returned None"),
    ],
)
def test_tuples_and_dicts_are_compared_whole(output, reason):
    stored = pickle.dumps(output)
    result = timeit(Work(lambda: pickle.loads(stored), (X, {"sum": 1500.0, "order": [0, 1]})))
    assert reason in result.reason if reason else result.status == "passed", result.reason


def test_a_reference_that_checks_nothing_is_not_trusted():
    assert "the reference gave None" in timeit(Work(X.copy, lambda: None)).reason
    assert timeit(Work(X.copy, X, atol=5)).notes[0].startswith("not verified: the tolerance is so wide")


def test_an_exception_and_a_skip_are_results():
    def skip():
        raise runner.Skip("no fp8 here")

    failed, skipped = timeit(lambda: X[5000]), timeit(skip)
    assert failed.reason.startswith("IndexError") and failed.log_tail.count('  File "') == 1
    assert (skipped.status, skipped.reason) == ("skipped", "no fp8 here")


@pytest.mark.parametrize("arguments", [{"call": X}, {"flops": -1}, {"bytes": "1e9"}, {"rtol": np.nan}])
def test_work_refuses_what_makes_no_sense(arguments):
    with pytest.raises((TypeError, ValueError), match=r"must be|needs a function"):
        Work(**{"call": X.copy, **arguments})


@without_gpu
@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_work_on_a_queue_of_the_users_own_is_timed_in_full(backend):
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
    source, target = (cl.array.to_device(queue, np.ones(2**22)) for _ in range(2))

    def call():
        cl.enqueue_copy(queue, target.data, source.data)
        return target

    result = timeit(Work(call, np.ones(2**22), bytes=2 * source.nbytes), backend)
    assert result.status == "passed", result.reason
    assert result.metrics[0].value < 1000  # queueing alone would give over 5,000 GB/s
    assert "old result" in timeit(Work(lambda: target, np.ones(2**22)), backend).reason


@pytest.mark.parametrize(
    "call", [lambda: (x for x in X), lambda: map(np.exp, X), lambda: [X * 2, Future()], lambda: timeit]
)
def test_a_call_that_leaves_its_work_for_later_fails(call):
    assert "would not be timed" in timeit(Work(call, flops=1e9)).reason


def test_no_part_of_a_reference_is_left_unchecked():
    Out = make_dataclass("Out", ["y"])
    assert timeit(Work(lambda: Out(X * 2), Out(X + X))).status == "passed"
    assert "output[1].y[" in timeit(Work(lambda: (X * 2, Out(X * 3)), (X + X, Out(X + X)))).reason
    assert (
        "cannot be compared"
        in timeit(Work(lambda: (X * 2, csr_array([[3]])), (X + X, csr_array([[2]])))).reason
    )
    assert timeit(Work(lambda: (X * 2, "any text"), (X + X, None))).status == "passed"
