"""NVBench, cutlass_profiler and the node checks, on synthetic output and stand-ins."""

import pytest

from helpers import more_logs as logs
from helpers.standins import calls, config, figures, install, parsed, planned, run


@pytest.mark.parametrize("text", [logs.NVBENCH_JSON, logs.NVBENCH_MARKDOWN], ids=["json", "markdown"])
def test_nvbench_tells_errors_from_skips(text):
    copy, sort = parsed("nvbench", text)
    assert (copy.status, copy.metrics[0].title) == ("passed", "time Elements=64")
    assert (figures(copy)["time 64"], figures(copy)["bandwidth 64"]) == (1500, 2500)
    assert "too small" in copy.notes[0]
    assert sort.status == "failed" and "out of memory" in sort.reason


def test_nvbench_runs_each_listed_benchmark():
    source = f"""
benchmarks = json.loads({logs.NVBENCH_JSON!r})["benchmarks"]
if "--list" in args:
    print("## [0] `Synthetic`")
    print(*(f"## [0] `{{b['name']}}` (2 configurations)" for b in benchmarks), sep="\\n")
else:
    json.dump({{"benchmarks": [b for b in benchmarks if b["name"] in args]}}, open(args[-1], "w"))
"""
    suite = {"tool": "nvbench", "program": str(install("bench", source)), "matrix": {"min_samples": 5}}
    copy, sort = run(config(all=suite), status=1)
    assert (figures(copy)["tiles 64"], sort["params"]["benchmark"], sort["status"]) == (4, "sort", "failed")
    assert calls()[-1][:5] == ["--benchmark", "sort", "--min-samples", "5", "--json"]


def test_cutlass_profiler_keeps_problems_and_runs_apart():
    first, second, again, _ = parsed("cutlass_profiler", logs.CUTLASS * 2)
    assert (first.params["m"], second.params["m"], again.metrics) == (1000, 2000, first.metrics)
    assert figures(first) == {
        **{"gflops": 100000, "time": 10, "bandwidth": pytest.approx(400)},
        **{"kernel_gflops CUTLASS small_tiles": 50000, "kernel_gflops CUTLASS large_tiles": 100000},
        "kernel_gflops cuBLAS large_tiles": 125000,
    }
    assert (first.details["kernel"], first.notes) == ("large_tiles", ("aligned: not_supported",))


@pytest.mark.parametrize(
    ("tool", "text", "expected"),
    [
        ("dcgmi-diag", logs.DCGM_TABLE, {"checks_passed": 2}),
        ("dcgmi-diag", logs.dcgm_json("Pass"), {"checks_passed": 2}),
        ("dcgmi-diag", logs.dcgm_json("PASS", "DCGM GPU Diagnostic"), {"checks_passed": 2}),
        ("gpu-burn", logs.GPU_BURN.replace("C\n", "C\r", 3), {"gflops 0": 48000, "gflops 1": 47000}),
        (
            "rvs",
            logs.RVS,
            {
                **{"gflops stress 4242": 98000, "bandwidth pcie 0 4242": 55.25},
                **{"bandwidth stream 4242 triad": 4000, "checks_passed": 3},
            },
        ),
        (
            "ib_write_bw",
            logs.IB_WRITE_BW,
            {
                "bandwidth 65536": 49,
                "message_rate 65536": 0.747681,
                "bandwidth 4096": 25,
                "message_rate 4096": 6.103516,
            },
        ),
    ],
    ids=range(6),
)
def test_figures(tool, text, expected):
    (result,) = parsed(tool, text.encode())
    assert (result.status, figures(result)) == ("passed", expected)


def test_perftests_megabytes_are_mebibytes():
    (result,) = parsed("ib_write_bw", logs.IB_WRITE_BW.replace("Gb/", "MB/"))
    assert result.metrics[0].value == pytest.approx(392 * 2**20 / 1e9)


@pytest.mark.parametrize(
    ("tool", "text", "reason"),
    [
        ("nvbench", logs.NVBENCH_MARKDOWN.partition("Fail")[0], "has no table"),
        ("cutlass_profiler", logs.CUTLASS.replace("passed", "incorrect", 1), "small_tiles is incorrect"),
        ("cutlass_profiler", "", "no row"),
        ("dcgmi-diag", logs.dcgm_json("Fail"), "memory failed (GPU 1): Too many ECC errors"),
        ("dcgmi-diag", logs.dcgm_json("Skip"), "were not checked"),
        ("dcgmi-diag", logs.DCGM_TABLE.replace("GPU1: Pass", "GPU1: Fail"), "memory failed (GPU1)"),
        ("dcgmi-diag", logs.DCGM_TABLE.partition("| pulse")[0], "cut short"),
        ("dcgmi-diag", '{"DCGM Diagnostic": {"runtime_error": "No plugins"}}', "No plugins"),
        ("gpu-burn", logs.GPU_BURN.replace("1: OK", "1: FAULTY"), "GPU 1 gave wrong results"),
        ("gpu-burn", logs.GPU_BURN.replace("0 - 0   temps: 61", "0 - 0  (DIED!)  temps: 61"), "GPU 1 died"),
        ("gpu-burn", logs.GPU_BURN.partition("done")[0], "before each GPU's verdict"),
        ("rvs", logs.RVS.replace("met: TRUE", "met: FALSE"), "the action stress failed"),
        ("rvs", logs.RVS.replace("PASS", "FAIL"), "the action stream failed"),
        ("rvs", "RVS-ERROR [GST] [stress] invalid 'device' key value\n" + logs.RVS, "invalid 'device'"),
        ("ib_write_bw", logs.IB_WRITE_BW.partition(" 4096   ")[0], "no row"),
        ("ib_write_bw", logs.IB_WRITE_BW + " Completion with error at client\n", "Completion with error"),
    ],
    ids=range(16),
)
def test_failures(tool, text, reason):
    assert any(reason in result.reason for result in parsed(tool, text) if result.status == "failed")


def test_commands():
    suites = {
        "cutlass_profiler": {"m": 64, "A": "f16:row"},
        "dcgmi-diag": {"run": 3},
        "gpu-burn": {"precision": "tf32", "memory_percent": 50},
        "rvs": {"level": 2},
        "ib_write_bw": {"server": "node2", "size_bytes": "1MiB"},
    }
    assert planned(config(**{tool: {"tool": tool, "matrix": matrix} for tool, matrix in suites.items()})) == [
        "cutlass_profiler --operation=gemm --m=64 --A=f16:row --verification-enabled=true",
        "dcgmi diag --run 3 --json",
        "gpu_burn -m 50% -tc 60",
        "rvs -r 2",
        "ib_write_bw --size 1048576 node2",
    ]
    assert planned("rccl-tests")[0].startswith("all_reduce_perf --minbytes 1048576")
