import pytest

from runner.errors import UsageError
from runner.spec.workload import KERNEL_BACKENDS
from runner.workflow.selection import Planner, Selection
from runner.workloads.memory.spec import listed_chunks

from support import ROOT, runner_json, write

SMALL = """
    memory:
      "*": &once {timing: fixed, iterations: 1, cold_iterations: 0}
      bandwidth: &chunk {matrix: {chunk_bytes: 64KiB}}
      strided: *chunk
      pools: *chunk
      scan: *chunk
      stream: {matrix: {array_bytes: 64KiB}}
      cache_bandwidth: &sizes {matrix: {size_bytes: 64KiB}}
      cache_latency: *sizes
    transfer: {"*": *once, pinned: *sizes, pageable: *sizes, on_device: *sizes}
    transfer-sizes: {"*": {<<: [*once, *sizes]}}
    shared-memory: {"*": {<<: [*once, *sizes]}}
    module-load: {generated: {matrix: {kernels: 2, loads: 1}}}
    health: {"*": *once, memory: *chunk, transfer: *sizes}
    soak: {"*": {min_time: 0.02, max_time: 0.02}, memory: *chunk, transfer: *sizes, memtest: {enabled: false}}
"""
CONFIGS = ["memory", "transfer", "transfer-sizes", "shared-memory", "module-load", "health", "soak"]


def cases(benchmark, matrix):
    config = write("a.yaml", f"suites:\n  a:\n    benchmark: {benchmark}\n    matrix: {{{matrix}}}\n")
    return Planner(Selection([str(config)])).cases(())


def test_every_shipped_probe_passes_on_pocl(backend):
    results = runner_json("run", *CONFIGS, "--family", "cpu", "--override", write("small.yaml", SMALL))[
        "results"
    ]
    assert {r["config"] for r in results if r["status"] == "passed"} == set(CONFIGS)
    skipped = {r["suite"] for r in results if r["status"] != "passed"}
    assert skipped - {"sub_devices"} == {"sensors", "generated"}


def test_only_its_own_config_touches_shared_memory():
    users = [path.name for path in (ROOT / "configs").glob("*.*") if "shared_memory" in path.read_text()]
    assert users == ["shared-memory.yaml"]


@pytest.mark.parametrize("typed", ["1:5 8:0.5", "'8:.5, 1 : 5'", "[[1:5, 8:0.5]]"])
def test_chunks_are_ranges_not_base_60(typed):
    (case,) = cases("memory", f"chunks: {typed}")
    assert listed_chunks(case.params["chunks"]) == [(2**30, 5 * 2**30), (8 * 2**30, 2**29)]


def test_o2s_spellings_name_the_same_case():
    theirs = cases("memory", "test: rread, element_bytes: int4, mode: SEQ, pool: ab")
    assert theirs[0].id == cases("memory", "test: strided_read, pool: all")[0].id


@pytest.mark.parametrize(
    ("benchmark", "matrix", "message"),
    [
        ("memory", "chunks: 65", "'65' is not start:size"),
        ("memory", "chunks: 0:2 1:1", "0:2 and 1:1 overlap"),
        ("memory", "chunks: 1:0", "smaller than 4096"),
        ("memory", "chunks: 0:1, free_fraction: 0.5", "keep one"),
        ("memory", "chunks: 0:1, chunk_bytes: 1MiB", "no effect"),
        ("memory", "pool: manual", "go together"),
        ("memory", "threads: 64", "chooses its own threads"),
        ("memory", "test: rcopy, prime: 9", "not a prime"),
        ("stream", "precision: f16", "f32 or f64"),
        ("transfer", "test: host_to_device_memcpy_sm, host_memory: pageable", "pageable memory works only"),
        ("transfer", "test: launch_latency, size_bytes: 64", "no effect"),
        ("transfer", "test: host_device_latency_sm, size_bytes: 64", "the device's cache"),
        ("shared_memory", "size_bytes: 3GiB", "maximum"),
        ("module_load", "code_object: a.yaml", "both code_object and names"),
        ("module_load", "code_object: none.co, names: a.yaml", "no file"),
    ],
)
def test_cases_that_make_no_sense_are_refused(benchmark, matrix, message):
    with pytest.raises(UsageError, match=message):
        cases(benchmark, matrix)


def on_gpu(kernels, config):
    return runner_json("run", config, "--backend", kernels)["results"]


@pytest.mark.gpu
@pytest.mark.parametrize("kernels", KERNEL_BACKENDS)
@pytest.mark.parametrize("config", ["health", "memory", "module-load", "transfer", "transfer-sizes"])
def test_a_sound_gpu_passes(config, kernels):
    for result in on_gpu(kernels, config):
        params = result["params"]
        may_lack = result["suite"] == "sensors" or params.get("loading") == "eager"
        if kernels == "opencl":  # its kernels cannot reach the host, and CLBlast is optional
            may_lack |= params.get("test", "").endswith("_sm") or result["workload"] == "gemm"
        assert result["status"] == "passed" or may_lack, result["reason"]
        assert result["metrics"] or result["suite"] not in ("memory", "pageable")


@pytest.mark.gpu
@pytest.mark.parametrize("kernels", KERNEL_BACKENDS)
def test_a_gpus_chunks_are_as_far_apart_as_asked(kernels):
    suite = "{benchmark: memory, matrix: {chunks: 0:0.25 1:0.25, addresses: true}}"
    (result,) = on_gpu(kernels, write("a.yaml", f"suites:\n  a: {suite}\n"))
    first, second = (int(address, 16) for address in result["details"]["addresses"].values())
    assert second - first == 2**30
