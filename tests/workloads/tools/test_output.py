"""What the known tools print where no capture shows it. All of this output is synthetic."""

import json
import re

import pytest

from helpers import logs as synthetic
from helpers.logs import NCCL, PEERS, nvbandwidth_matrix
from helpers.standins import CAPTURES, figures, parsed

O2 = "o2-gpu-memory-benchmark"
GEMM = "transA,M,rocblas-Gflops,us\nN,8, 12.5, 3\n"
MATMUL = (
    "[0]:m,hipblaslt-Gflops,us,CPU-Gflops,CPU-us,norm_error,atol,rtol\n    8,12.5,3,1,9,1e-05,0.001,0.001\n"
)
O2_TEST = " ◈ int4 read benchmark with 1 runs\n ├ distributed read all block(s) (1/1):\n"
O2_RATE = " │ └ throughput: 900 GB/s (0.1 s)\n └ done\n"


@pytest.mark.parametrize(
    "spelt",
    [
        lambda text: text,
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("GB/s", "GBPS").replace("(us)", "(uS)"),
        lambda text: text.replace("Buffer : 54.1 GB/s", "Buffer : 54.1 GFLOPS"),
    ],
)
def test_ze_peak(spelt):
    results = {result.params["test"]: result for result in parsed("ze_peak", spelt(synthetic.ZE_PEAK))}
    assert results.pop("dp_compute").status == "skipped"
    found = {
        test: (result.metrics[0].unit, [metric.value for metric in result.metrics])
        for test, result in results.items()
    }
    assert found == {
        "global_bw": ("GB/s", [801.5, 1023.45]),
        "hp_compute": ("GFLOP/s", [40100.2]),
        "sp_compute": ("GFLOP/s", [22001]),
        "int_compute": ("GIOP/s", [5200.75]),
        "transfer_bw": ("GB/s", [54.1, 53.2, 40.3, 41.4, 9.5, 8.6, 7.7, 6.8]),
        "kernel_lat": ("us", [5.25, 3.5, 12.75]),
    }
    assert results["kernel_lat"].metrics[1].labels["variant"].endswith("with Immediate Command List")


def test_hip_module_load():
    first, second = parsed("hipPerfModuleLoad", synthetic.MODULE_LOAD)
    assert figures(first) == {
        **{"load 0": 6500, "first_lookup 0": 46},
        **{"repeated_lookup 0": 0.9, "mean_lookup 0": 1234.57},
    }
    assert figures(second)["load 1"] == 7000


def test_rocfft_keeps_the_median_trial():
    (result,) = parsed("rocfft-bench", synthetic.ROCFFT)
    assert figures(result) == {"gflops": 1048.58, "time": 50}
    (short,) = parsed("rocfft-bench", "Token: a\nSKIPPED: Problem size (9) raw data too large for device.\n")
    assert short.status == "skipped" and "too large" in short.reason


@pytest.mark.parametrize(
    "text",
    [
        NCCL,
        NCCL.replace("      0    21.00", "      0 node1:77:77 [0] NCCL INFO Ring 0 : 0 1\n    21.00"),
        NCCL.replace("#wrong\n", "#wrong  timestamp\n").replace(
            "      0\n", "      0  2031-04-05 12:00:01\n"
        ),
        NCCL.replace("#wrong\n", "#wrong algo proto nchannels\n"),
    ],
    ids=["plain", "debug", "timestamps", "blank columns"],
)
def test_nccl(text):
    found = figures(*parsed("rccl-tests", text))
    assert len(found) == 13
    assert (found["average_busbw"], found["time 1048576 float sum in-place"]) == (66.7275, 21)
    assert found["busbw 2097152 float sum out-of-place"] == 83.89


def test_rccl_in_place_only():
    (result,) = parsed(
        "rccl-tests",
        """
        #                                     in-place
        #  size  count  type redop root  time algbw busbw #wrong
        1048576 262144 float   sum   -1  21.0 49.93 49.93      0
        # Avg bus bandwidth    : 49.93
        """,
    )
    assert figures(result)["busbw 1048576 float sum in-place"] == 49.93


def test_one_gpu_uses_no_bus_so_its_headline_is_algbw():
    lines = [line for line in NCCL.splitlines(keepends=True) if "Rank  1" not in line]
    text = "".join(lines).replace("66.7275", "0")
    for rate in ("52.43", "49.93", "83.89", "80.66"):
        text = text.replace(f"{rate}   {rate}", f"{rate}    0.00")
    (result,) = parsed("nccl-tests", text)
    assert (result.status, result.metrics[0].name, result.metrics[0].value) == ("passed", "algbw", 83.89)


def test_nvbandwidth_keeps_all_three_matrices_in_text_and_json():
    stacked = [[str(c or "N/A") for c in row] for n in (100, 102) for row in ([0, n], [n + 1, 0])]
    test = {
        **{"name": PEERS, "status": "Passed", "sum": 406},
        "bandwidth_description": "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
        "bandwidth_matrix": [*stacked, ["N/A", "202"], ["204", "N/A"]],
    }
    for text in (synthetic.NVBANDWIDTH_PEERS, json.dumps({"nvbandwidth": {"testcases": [test]}}, indent=1)):
        (result,) = parsed("nvbandwidth", text)
        assert result.metrics[0].title == "sum direction=total"
        assert figures(result) == {
            **{"sum read1": 201, "bandwidth read1 0 1": 100, "bandwidth read1 1 0": 101},
            **{"sum read2": 205, "bandwidth read2 0 1": 102, "bandwidth read2 1 0": 103},
            **{"sum total": 406, "bandwidth total 0 1": 202, "bandwidth total 1 0": 204},
        }


def test_nvbandwidth_pads_the_rows_of_a_large_bisection():
    rows = {f"{rank:2}->{(rank + 8) % 16:2}": [700 + rank] for rank in range(16)}
    name = "multinode_bisect_write_ce"
    found = figures(*parsed("nvbandwidth", f"Running {name}.\n" + nvbandwidth_matrix(name, rows, 1)))
    assert (len(found), found["bandwidth 0->8 0"], found["bandwidth 15->7 0"]) == (17, 700, 715)


def test_nvbandwidth_0_11_names_what_it_waives():
    waived, unknown = parsed("nvbandwidth", "Waived a_b: needs 2 GPUs\nERROR c: Testcase c not found!\n")
    assert (waived.params, waived.status, waived.reason) == (
        {"testcase": "a_b"},
        "skipped",
        "waived: needs 2 GPUs",
    )
    assert (unknown.params, unknown.status) == ({"testcase": "c"}, "failed")


def test_hipblaslt_keeps_the_fastest_solution():
    rows = [f"[{n}]:m,splitK,hipblaslt-Gflops,us\n    8,{n},{rate},3\n" for n, rate in enumerate((5, 9, 7))]
    (result,) = parsed("hipblaslt-bench", "".join([*rows, "Winner:\n", rows[1]]))
    assert figures(result)["gflops"] == 9


def test_rocblas_bench_old_builds_call_the_cpus_time_us_too():
    (result,) = parsed(
        "rocblas-bench", "M,rocblas-Gflops,us,CPU-Gflops,us,norm_error_1\n8,12.5,3,0.1,375,1e-7\n"
    )
    assert figures(result) == {"gflops": 12.5, "time": 3}


@pytest.mark.parametrize("mapping", ["0.00", "8512.79"])
def test_clpeak_2(mapping):
    _, gpu = parsed("clpeak", synthetic.CLPEAK_2.replace(": 0.00", f": {mapping}"))
    assert gpu.status == "passed"
    assert [(m.labels["variant"], m.value, m.unit) for m in gpu.metrics] == [
        ("fp16", 750500, "GFLOP/s"),
        ("enqueueWriteBuffer", 50.25, "GB/s"),
        ("dram", 0.48, "us"),
    ]
    assert "copies nothing" in gpu.notes[0] and "sm_100" in gpu.notes[1]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.upper().replace(",", "\t"),
        lambda text: "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines()),
        lambda text: text.replace("7883.52", '"7,883.52"'),
    ],
)
def test_babelstream_csv_however_it_was_saved(saved):
    log = CAPTURES / "babelstream_omp.csv"
    assert figures(*parsed("babelstream", saved(log.read_text()))) == figures(*parsed("babelstream", log))


def test_babelstream_triad_only():
    assert figures(*parsed("babelstream", "Bandwidth (GiB/s): 10.0\n")) == {"bandwidth triad": 10.73741824}


@pytest.mark.parametrize(
    ("tool", "text", "reason"),
    [
        ("rocblas-bench", "Query device success\n", "no row"),
        ("rocblas-bench", GEMM.replace("12.5", "inf"), "gflops is inf"),
        ("rocblas-bench", GEMM.replace("12.5", "-nan"), "gflops is nan"),
        ("rocblas-bench", GEMM.replace(" 3\n", " 0\n"), "time is 0"),
        ("rocblas-bench", "M,us\n8,3\n", "'rocblas-Gflops' is missing"),
        ("rocblas-bench", "rocBLAS error: Tensile solution found, but exception thrown\n" + GEMM, "Tensile"),
        ("rocblas-bench", "testing_gemm.hpp:88: Failure\n" + GEMM, "Failure"),
        ("rocblas-bench", "M,rocblas-Gflops,us,norm_error_1\n8,12.5,3,1.0\n", "norm_error_1 is 1.0"),
        ("hipblaslt-bench", MATMUL.replace("0.001,0.001", "failed,failed"), "atol is failed"),
        ("hipblaslt-bench", MATMUL.replace("1e-05", "nan"), "norm_error is nan"),
        ("hipblaslt-bench", "error: NO solution found! at testing_matmul.hpp:9\n", "NO solution"),
        ("rocfft-bench", "Token: complex_forward_len_64\n", "ends before its rates"),
        ("rocfft-bench", synthetic.ROCFFT.replace("524.288", "inf"), "gflops is inf"),
        ("nccl-tests", NCCL.replace("83.89      0", "83.89     12"), "12 elements are wrong"),
        ("nccl-tests", NCCL.replace(": 0 OK", ": 8 FAILED"), "FAILED"),
        ("nccl-tests", NCCL.replace("83.89   83.89", "83.89    0.00"), "is 0"),
        ("nccl-tests", NCCL.partition("# Out")[0], "ends before the average"),
        ("nccl-tests", "invalid type fp32, defaulting to float .. \n" + NCCL, "invalid type"),
        ("nvbandwidth", synthetic.NVBANDWIDTH_PEERS.rpartition("memcpy CE")[0], "did not finish"),
        (
            "nvbandwidth",
            synthetic.NVBANDWIDTH_PEERS.replace("101.00", "1?1.00"),
            "not a number",
        ),
        ("nvbandwidth", "NVML_ERROR: [Driver Not Loaded] in expression nvmlInit()\n", "Driver Not Loaded"),
        ("nvbandwidth", '{"nvbandwidth": {"testcases": [{"name": "a", "status": "Running"}]}}', "Running"),
        ("nvbandwidth", '{"nvbandwidth": {"testcases": [{"name": "a"}]}}', "not laid out"),
        ("ze_peak", "Specified device 3 is not valid, will default\n" + synthetic.ZE_PEAK, "not valid"),
        ("ze_peak", "Global memory bandwidth (GB/s)\nfloat : 5 GB/s\nfloat2 : ", "'float2' has no figure"),
        ("hipPerfModuleLoad", synthetic.MODULE_LOAD.replace("PASSED!", ""), "never said PASSED"),
        ("hipPerfModuleLoad", "Failed to find the Tensile Library file: Kernels.so\n", "Kernels.so"),
        (O2, O2_TEST + "- blocks per kernel: 0/132\n" + O2_RATE, "no block"),
        (
            O2,
            "0\t0\t900\t1\t9\n - Warning: Sum of used blocks (0) is different from requested one (1)!\n",
            "no block",
        ),
        (O2, O2_TEST + O2_RATE.replace("900", "4.1e+06"), "impossibly high"),
        (O2, O2_TEST, "printed no rate"),
        ("clpeak", synthetic.CLPEAK_2.replace("[unsupported]", "[error]"), r"\[error\]"),
        (
            "clpeak",
            "Platform: A\n  Device: B\n    clCreateBuffer (-61)\n    Tests skipped\n",
            "clCreateBuffer",
        ),
        ("babelstream", "Function MB/s Min (sec) Max Average\n", "a header, but no row"),
        ("babelstream", "Function MB/s Min (sec) Max Average\nCopy 5.0 1\n", "3 cells for 5 columns"),
    ],
)
def test_exit_status_0_proves_nothing(tool, text, reason):
    reasons = [result.reason for result in parsed(tool, text) if result.status == "failed"]
    assert any(re.search(reason, each) for each in reasons), reasons
