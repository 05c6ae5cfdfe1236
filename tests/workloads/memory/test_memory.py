import numpy as np
import pytest

from runner.devices.backends.base import Buffer
from runner.devices.sensors import Sensors
from runner.errors import CaseFailed, CaseSkipped
from runner.model import Findings
from runner.workloads.memory import passes
from runner.workloads.memory.chunks import Chunk
from runner.workloads.memory.scan import with_scan

SMALL = {"chunk_bytes": 37 * 4096}  # several tiles, and a part of one
TESTS = ["read", "write", "copy", "strided_read", "strided_write", "strided_copy"]


def drop_last_block(kernel, blocks, threads, arguments):
    return kernel(blocks - 1, threads, arguments)


def moved_bytes(found):
    rate, time = (metric.value for metric in found.metrics[:2])
    return pytest.approx(rate * time * 1000)


@pytest.mark.parametrize("test", TESTS[:3])
@pytest.mark.parametrize("element_bytes", [1, 4, 8, 16])
def test_a_pass_counts_its_chunk_once(probe, test, element_bytes):
    found = probe("memory", test=test, element_bytes=element_bytes, **SMALL)
    assert found.status == "passed" and moved_bytes(found) == 37 * 4096
    assert "fits in cache" in found.notes


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    "shape",
    [{}, {"mode": "distributed"}, {"mode": "distributed", "pool": "manual", "blocks": 7, "threads": 8}],
    ids=["peak", "distributed", "manual"],
)
def test_a_kernel_that_misses_a_part_fails(probe, tamper, test, shape):
    params = {"test": test, "chunks": ["0:0.0003 0.001:0.0007"], "slow_percent": 100, **shape}
    assert probe("memory", **params).status == "passed"
    tamper("pass", drop_last_block)
    with pytest.raises(CaseFailed, match="wrong data"):
        probe("memory", **params)


@pytest.mark.parametrize("test", ["read", "copy", "triad", "dot"])
def test_gpu_shapes_are_tried_and_verified(probe, monkeypatch, test):
    """The unrolled kernels and the block's reduction, which the CPU's own shape never uses."""
    shapes = [passes.BlockShape(8, 4, 2), passes.BlockShape(16, 1, 2)]
    for module in ("chunked", "stream"):
        monkeypatch.setattr(f"runner.workloads.memory.{module}.peak_shapes", lambda *_: shapes)
    found = (
        probe("memory", test=test, **SMALL)
        if test in TESTS
        else probe("stream", test=test, array_bytes=50_000)
    )
    launch = found.details["launch"]
    assert (launch["threads"], launch["unroll"]) in [(8, 4), (16, 1)]


def test_tuning_takes_the_faster_shape(backend):
    shapes, launch = [passes.BlockShape(1, 200), passes.BlockShape(1, 1)], backend.empty_kernel()
    assert passes.fastest(backend, shapes, lambda s: lambda: [launch() for _ in range(s.unroll)]) == shapes[1]


@pytest.mark.parametrize("mode", ["sequential", "concurrent", "distributed"])
@pytest.mark.parametrize("pool", ["single", "multi", "all"])
def test_pools_launch_blocks_even_with_more_chunks_than_units(probe, backend, mode, pool):
    count = backend.compute_units + 1
    params = {"chunk_count": count, "threads": 16, "thread_fraction": 0.5, "streams": 2, "slow_percent": 100}
    found = probe("memory", test="copy", mode=mode, pool=pool, **params, **SMALL)
    blocks = count if mode == "distributed" else backend.compute_units if pool == "all" else 1
    assert found.details["launch"] == {"blocks": blocks, "threads": 8}
    assert moved_bytes(found) == count * 37 * 4096


def test_a_prime_must_reach_every_element(probe, monkeypatch):
    with pytest.raises(CaseFailed, match="the prime 37 divides"):
        probe("memory", test="strided_read", prime=37, **SMALL)
    monkeypatch.setattr("runner.workloads.memory.chunked._FIRST_PRIME", 37)
    assert probe("memory", test="strided_read", **SMALL).details["launch"]["prime"] == 41


def test_a_scan_names_the_slow_chunk(probe, tamper):
    def slow_third(kernel, blocks, threads, arguments):
        launch, times = kernel(blocks, threads, arguments), 100 if arguments[1].offset == 2**21 else 1
        return lambda: [launch() for _ in range(times)]

    tamper("pass", slow_third)
    found = probe("memory", test="write", chunk_bytes=2**20, chunk_count=5, slow_percent=80)
    assert found.status == "failed" and found.reason.startswith(
        "chunk 3 (0.00195312:0.000976562 GiB) runs at"
    )
    assert [m.labels["start_bytes"] for m in found.metrics[2:]] == [str(i * 2**20) for i in range(5)]


@pytest.mark.parametrize("microseconds", [[22, 22], [22] * 8, [22, 22, 23, 22, 21]])
def test_a_scan_does_not_blame_a_chunk_for_its_place_in_the_queue(microseconds):
    class SlowAtBothEnds:  # synthetic
        def __init__(self):
            self.queued = []

        def record(self, launches):
            return launches[0]

        def submit(self, recordings):
            queued, place = self.queued, len(self.queued)
            queued.append(recordings[0])

            def wait():
                self.queued = []
                return (queued[place] + 13 * (place == 0) + 5 * (place == len(queued) - 1)) / 1e6

            return wait

    chunks = [Chunk(i + 1, i * 2**20, Buffer(None, 2**20)) for i in range(len(microseconds))]
    found = with_scan(Findings(metrics=()), SlowAtBothEnds(), chunks, microseconds, 10)
    assert [2**20 / 1e3 / metric.value for metric in found.metrics] == pytest.approx(microseconds)


def test_a_share_of_free_memory_spans_allocations(probe, backend, monkeypatch):
    monkeypatch.setattr(backend, "free_bytes", lambda: 11 * 2**20)
    monkeypatch.setattr(backend, "max_allocation_bytes", 2**21)
    found = probe("memory", test="write", chunk_bytes=2**20, free_fraction=0.5, slow_percent=100)
    assert found.details["chunks"] == 5
    with pytest.raises(CaseSkipped, match="in one piece"):
        probe("memory", chunk_bytes=2**20, free_fraction=0.5, mode="distributed")
    with pytest.raises(CaseSkipped, match="GB is free"):
        probe("memory", chunk_bytes=2**20, chunk_count=12)


def test_addresses_follow_the_listed_chunks(probe):
    found = probe("memory", chunks=["0.0078125:0.001", "0:0.001"], addresses=True, slow_percent=100)
    first, second = (int(address, 16) for address in found.details["addresses"].values())
    assert second - first == 2**23


@pytest.mark.parametrize(
    ("test", "precision", "arrays"),
    [("copy", "f64", 2), ("mul", "f32", 2), ("add", "f64", 3), ("triad", "f64", 3), ("dot", "f32", 2)],
)
def test_stream_counts_as_babelstream_and_is_verified(probe, tamper, test, precision, arrays):
    params = {"test": test, "precision": precision, "array_bytes": 1_000_000}
    assert moved_bytes(probe("stream", **params)) == arrays * 1_000_000
    tamper("pass", drop_last_block)
    with pytest.raises(CaseFailed, match="wrong"):
        probe("stream", **params)


@pytest.mark.parametrize("size_bytes", [2**14, 7 * 2**14 + 5])
def test_working_sets_are_verified(probe, tamper, size_bytes):
    def one_short(kernel, blocks, threads, arguments):
        return kernel(blocks, threads, [*arguments[:6], arguments[6] - np.uint64(1), arguments[7]])

    def wrong_step(kernel, blocks, threads, arguments):
        return kernel(blocks, threads, [*arguments[:2], np.uint64(0)])

    for test in ("bandwidth", "latency"):
        assert probe("working_set", test=test, size_bytes=size_bytes).metrics[0].name == test
    tamper("pass", one_short)
    tamper("link", wrong_step)
    for test in ("bandwidth", "latency"):
        with pytest.raises(CaseFailed, match="wrong data"):
            probe("working_set", test=test, size_bytes=size_bytes)


class Rated(Sensors):
    """Synthetic: a device with the given peak."""

    def __init__(self, peak):
        self.peak = peak

    def state(self):
        return {"memory_gb_per_s": self.peak}


def test_a_rate_stands_beside_the_peak_unless_it_is_the_caches(probe, backend, monkeypatch):
    assert "peak" not in probe("memory", Rated(1e-6), **SMALL).details
    monkeypatch.setattr(backend, "cache_bytes", 20 * 4096)
    assert "partly in cache" in probe("memory", Rated(1e-6), **SMALL).notes
    monkeypatch.setattr(backend, "cache_bytes", 4096)
    found = probe("memory", Rated(5000), **SMALL)
    assert found.details["peak"]["percent"] == pytest.approx(found.metrics[0].value / 50, abs=0.051)
    with pytest.raises(CaseFailed, match="the memory can carry only"):
        probe("memory", Rated(1e-6), **SMALL)
