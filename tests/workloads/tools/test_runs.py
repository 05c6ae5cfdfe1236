"""The known tools' options and runs. Stand-ins are synthetic; clpeak is the real one."""

import re
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.execute.launch import Finder
from runner.execute.native import Native
from runner.model import Device, Job
from runner.programs.tool import Hardware
from runner.spec import registry
from runner.spec.registry import tool_of
from runner.workflow.placement import plan
from runner.workflow.selection import Selection

from helpers import logs as synthetic
from helpers.standins import CAPTURES, NVBANDWIDTH, calls, config, figures, install, planned, run
from helpers.tool_logs import HIPBLASLT_1500
from support import ROOT, capture, program, runner, without_gpu

O2 = "o2-gpu-memory-benchmark"
TOOLS = [name for name, workload in registry.workloads().items() if workload.kind == "tool"]
HOST_COPIES = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce"]


@pytest.mark.parametrize("tool", TOOLS)
def test_each_has_a_shipped_config_and_its_options_are_in_the_manual(tool):
    if tool not in ("google-benchmark", "nvbench", "ib_write_bw"):  # these need a user's program or host
        assert all(planned(tool, family="amd"))
    page = (ROOT / "docs/tools-known.md").read_text()
    section = next(part for part in page.split("\n## ") if tool in part.partition("\n")[0])
    documented = {*" ".join(re.findall("`([^`]*)`", section)).split(), "flags"}
    assert registry.workloads()[tool].params.keys() - documented == set()


@pytest.mark.parametrize(
    ("tool", "matrix", "expected"),
    [
        (
            "nvbandwidth",
            {"testcase": "a", "buffer_mib": 64, "samples": 5, "use_mean": True, "skip_verification": True},
            "nvbandwidth --bufferSize 64 --testSamples 5 --useMean --skipVerification --testcase a",
        ),
        (
            "nvbandwidth",
            {"testcase": "host_*", "numa_node": 0},
            "numactl --cpunodebind=0 --membind=0 nvbandwidth --disableAffinity --testcasePrefixes host_",
        ),
        (
            "ze_peak",
            {
                "test": "global_bw",
                "device": 0,
                "engine_group": 1,
                "engine_index": 2,
                "explicit_scaling": True,
            },
            "ze_peak -t global_bw -d 0 -g 1 -n 2 -x",
        ),
        (
            "ze_peak",
            {"device": 1, "sub_device": 0},
            "env ZE_AFFINITY_MASK=1.0 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ze_peak",
        ),
        (
            O2,
            {
                "test": "rread",
                "prime": 7,
                "mode": "concurrent",
                "pool": "cb",
                "blocks": 4,
                "chunks": "0:.5 1:1",
            },
            f"{O2}-hip --kind int4 --test rread --mode con --blockPool cb --blocks 4 --prime 7 --raw "
            "--arbitrary 0:.5 1:1",
        ),
        (
            "rocfft-bench",
            {"length": "8x16", "transform": "real_inverse", "precision": "half"},
            "rocfft-bench --length 8 16 -t 3 --precision half -b 10 -N 20",
        ),
        (
            "hipblaslt-bench",
            {"size": 2, "precision": "int8", "verify": False, "initialization": "rand_int", "lda": 4},
            "hipblaslt-bench -m 2 -n 2 -k 2 --transA N --transB N --alpha 1 --beta 0 --lda 4 --stride_a 8 "
            "--ldb 2 --stride_b 4 --ldc 2 --stride_c 4 --ldd 2 --stride_d 4 --precision i8_r --compute_type "
            "i32_r --activation_type none --batch_count 1 --initialization rand_int --iters 1000 "
            "--cold_iters 1000",
        ),
        (
            "babelstream",
            {"elements": 1024, "precision": "s", "iterations": 5},
            "hip-stream --csv --arraysize 1024 --numtimes 5 --float",
        ),
        (
            "clpeak",
            {"test": "compute_sp", "platform": 0, "version": 2},
            "clpeak --single-precision-compute --cl-platform 0",
        ),
    ],
)
def test_options(tool, matrix, expected, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert planned(config(s={"tool": tool, "matrix": matrix}), family="amd") == [expected]


@pytest.mark.parametrize(
    ("tool", "matrix", "message"),
    [
        (O2, {"test": "rread"}, "need a prime"),
        (O2, {"test": "rread", "prime": 1000001}, "not one"),
        (O2, {"chunk_gib": 0.5}, "hangs or overlaps"),
        (O2, {"chunks": "0:2 1:1"}, "overlap"),
        (O2, {"mode": "dis", "pool": "sb", "chunks": "0:1 1:1"}, "without a block"),
        (O2, {"pool": "cb"}, "needs blocks"),
        ("nvbandwidth", {"testcase": 3}, "does not match"),
        ("nvbandwidth", {"testcase": "multinode_bisect_write_ce", "json": True}, "wrong values"),
        ("nvbandwidth", {"buffer": 64}, "did you mean 'buffer_mib'"),
        ("ze_peak", {"flags": "-e"}, "microseconds for nanoseconds"),
        ("ze_peak", {"sub_device": 0, "explicit_scaling": True}, "cannot go with"),
        ("hipblaslt-bench", {"m": 8}, "needs n and k"),
        ("hipblaslt-bench", {"size": 8, "ldb": 4}, "less than the 8 rows"),
        ("nccl-tests", {"min_bytes": 8, "max_bytes": 4}, "more than max_bytes"),
        ("babelstream", {"iterations": 1}, "at least 2"),
        ("rocfft-bench", {"length": 8, "flags": "'"}, "no closing quotation"),
    ],
)
def test_what_would_crash_or_mislead_is_refused(tool, matrix, message):
    with pytest.raises(UsageError, match=message):
        planned(config(s={"tool": tool, "matrix": matrix}))


def test_therocks_hipblaslt_json():
    lines = planned(capture("therock/hipblaslt.json"))
    assert len(lines) == 19
    assert lines[11] == (
        "hipblaslt-bench -v -m 4096 -n 40 -k 4096 --transA N --transB N --alpha 1 --beta 0 --lda 4096 "
        "--stride_a 16777216 --ldb 4096 --stride_b 163840 --ldc 4096 --stride_c 163840 --ldd 4096 "
        "--stride_d 163840 --precision f16_r --compute_type f32_r --activation_type none --batch_count 16 "
        "--iters 1000 --cold_iters 1000"
    )
    # Under NT, its script's ldb is K, or N where the program has to raise it.
    assert [re.search(r"--ldb (\d+)", line)[1] for line in lines[14:]] == ["4096", "1024", "77", "160", "80"]


def test_a_suites_initialization_is_part_of_how_hipblaslt_was_measured():
    install("hipblaslt-bench", f"print({HIPBLASLT_1500!r})")
    plain = {"tool": "hipblaslt-bench", "matrix": {"size": 4096}}
    results = run(config(a=plain, b=plain | {"initialization": "rand_int"}), "--bin-dir=bin")
    assert [result["method"].get("initialization") for result in results] == [None, "rand_int"]


def test_therocks_rocfft_json():
    generic = planned(capture("therock/rocfft.json"), family="gfx1151", backend="native")
    assert len(generic) == 17
    assert generic[9] == "rocfft-bench --length 100 100 100 -t 2 -o -b 10 -N 20"
    assert generic[16] == "rocfft-bench --length 60 -b 1024 -N 20"
    added = "rocfft-bench --length 336 336 56 -o --double -b 10 -N 20"
    assert planned(capture("therock/rocfft.json"), family="gfx942", backend="native") == [*generic, added]


@without_gpu
def test_therocks_rccl_json(monkeypatch):
    monkeypatch.setenv("PATH", "")
    lines = planned(capture("therock/rccl.json"), family="gfx942")
    assert len(lines) == 8
    assert lines[0] == (
        "env HSA_FORCE_FINE_GRAIN_PCIE=1 mpirun --np 1 all_reduce_perf --minbytes 1073741824 --maxbytes "
        "1073741824 --stepfactor 2 --ngpus 1 --op sum --datatype float --iters 1000 --warmup_iters 75"
    )


@pytest.mark.parametrize(
    ("launcher", "gpus"), [([], 8), (["numactl", "-N0"], 8), (["/opt/mpirun", "-n8"], 1)]
)
def test_nccl_uses_every_gpu_unless_mpi_starts_a_process_for_each(launcher, gpus):
    (case,) = plan(Selection([str(config(s={"tool": "nccl-tests", "launcher": launcher}))]))
    assert f"--ngpus {gpus}" in shlex.join(tool_of(case).command(case, Hardware("nvidia", 8)).arguments)


def test_nccl_built_without_mpi_is_caught():
    install("all_reduce_perf", f"print({synthetic.NCCL!r})")
    twice = {"tool": "nccl-tests", "launcher": ["sh", "-c", '"$0"; "$0"']}
    once, doubled = run(config(a={"tool": "nccl-tests"}, b=twice), "--bin-dir=bin", status=1)
    assert once["metrics"][0]["value"] == 66.7275 and "MPI=1" in doubled["reason"]


def test_nvbandwidth_runs_what_it_lists_in_one_process():
    install("nvbandwidth", NVBANDWIDTH)
    results = {result["params"]["testcase"]: result for result in run("nvbandwidth", "--bin-dir=bin")}
    assert [words[0] for words in calls()] == ["--list", "--testcase"]
    for name, result in results.items():
        needs_peers = name.startswith(("device_to_device", "all_to_one", "one_to_all"))
        assert result["status"] == ("skipped" if needs_peers else "passed")
    assert (len(results), figures(results["device_to_host_memcpy_sm"])["sum"]) == (35, 52.59)


def test_nvbandwidth_keeps_what_it_finished_and_fails_what_it_does_not_know():
    install("nvbandwidth", NVBANDWIDTH)
    tests = [HOST_COPIES[0], "nope", "device_local_copy", HOST_COPIES[1]]
    suite = {"tool": "nvbandwidth", "matrix": {"testcase": tests}}
    found = run(config(s=suite), "--bin-dir=bin", env={"DIE_AT": "device_local_copy"}, status=1)
    results = {result["params"]["testcase"]: result for result in found}
    assert [figures(results[name]).get("sum") for name in tests] == [55.55, None, None, 55.4]
    assert "not found" in results["nope"]["reason"]
    assert "OUT_OF_MEMORY" in results["device_local_copy"]["reason"]
    suite["matrix"] = {"testcase": "peer_*"}
    assert "has no such test" in runner("run", config(s=suite), "--bin-dir=bin", status=2).stderr


def test_o2_labels_raw_rows_from_the_case():
    rows = (CAPTURES / "o2_modes_raw.txt").read_text().splitlines()[:3]
    install(f"{O2}-cuda", f"print(*{rows!r}, sep='\\n')")
    suite = {"tool": O2, "matrix": {"type": "int32_t", "pool": "mb", "chunks": "0:1 2:1"}}
    (result,) = run(config(s=suite), "--bin-dir=bin", "--family=cpu")
    assert result["metrics"][1]["labels"] == {
        **{"type": "int32_t", "test": "read", "mode": "seq", "pool": "mb"},
        "chunk": "1",
    }
    assert result["metrics"][1]["value"] == pytest.approx(655.408 * 2**30 / 1e9)


def test_hip_module_load_never_starts_without_its_files():
    install("hipPerfModuleLoad", f"os.stat('Kernels.so'); print({synthetic.MODULE_LOAD!r})")
    asked = ("run", config(s={"tool": "hipPerfModuleLoad"}), "--bin-dir=bin")
    targets = [f"TensileLibrary_gfx{target}.co" for target in (803, 900, 906, 908)]
    for name in ("Kernels.so", "TensileLibrary.yaml", "kernel_names.txt", *targets[1:]):
        Path("bin", name).touch()
    assert f"needs {targets[0]}, kernel_names.txt" in runner(*asked, status=2).stderr
    assert calls() == []
    Path("bin", targets[0]).touch()
    Path("bin/kernel_names.txt").write_text("a\n")
    assert figures(*run(*asked[1:]))["load 1"] == 7000


@pytest.mark.parametrize(
    ("output", "headline"),
    [(synthetic.CLPEAK_2, 750500), ((CAPTURES / "clpeak_compute_sp.txt").read_text(), None)],
)
def test_clpeaks_cpu_figures_are_not_filed_under_a_gpu(output, headline):
    install("clpeak", f"print({output!r})")
    (case,) = plan(Selection([str(config(s={"tool": "clpeak"}))]))
    gpu = Device("GPU-0", 0, "nvidia", "H100", ())
    with closing(Native(gpu, Finder("bin"))) as native:
        ((_, findings),) = native.run([Job(case, "native", gpu)], None)
    assert next((metric.value for metric in findings.metrics), None) == headline
    assert findings.reason == (None if headline else "the program found only the CPU, and not H100")


def test_the_real_clpeak():
    program("clpeak")
    suite = {"tool": "clpeak", "matrix": {"test": "kernel_latency", "platform": [0, 99]}}
    good, absent = run(config(s=suite), status=1)
    printed = re.search(r"latency : (\S+) us", next(Path("results").glob(f"*/{good['log']}")).read_text())
    assert (good["metrics"][0]["value"], good["metrics"][0]["unit"]) == (float(printed[1]), "us")
    assert absent["reason"] == "the output holds no result"  # it exits with 0
