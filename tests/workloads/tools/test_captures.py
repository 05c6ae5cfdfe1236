"""Real output of each program gives the values in it, or the right failure."""

import csv
import json
import re

import pytest

from helpers.standins import CAPTURES, figures, parsed
from support import capture, runner, runner_json

O2 = "o2-gpu-memory-benchmark"
GIB = 1.073741824


def by_test(results):
    return {result.params.get("testcase"): result for result in results}


@pytest.mark.parametrize(
    ("function", "rows", "first"),
    [
        ("dot", 40, {"gflops": 185.76, "bandwidth": 743.039, "time": 22.05}),
        ("axpy", 40, {"gflops": 180.044, "bandwidth": 1080.26, "time": 22.75}),
        ("gemv", 40, {"gflops": 354.123, "bandwidth": 708.591, "time": 23.7}),
        ("ger", 20, {"gflops": 185.224, "bandwidth": 370.72, "time": 45.3}),
        ("gemm", 64, {"gflops": 11983.7, "time": 22.4}),
    ],
)
def test_rocblas_bench_yaml_runs(function, rows, first):
    log = capture(f"rocblas-bench/gfx90a_yaml_{function}.txt")
    results = parsed("rocblas-bench", log)
    assert len({result.id for result in results}) == rows
    assert figures(results[0]) == first
    pairs = re.findall(r"^(function,.*)\n(.*)", log.read_text(), re.MULTILINE)
    for result, pair in zip(results, pairs, strict=True):
        (row,) = csv.DictReader(pair)
        assert (result.params["a_type"], result.params["n"]) == (row["a_type"], int(row["N"]))
        assert figures(result)["gflops"] == float(row["rocblas-Gflops"])
        assert figures(result)["time"] == float(row["us"])


def test_rocblas_bench_with_other_columns():
    results = parsed("rocblas-bench", capture("rocblas-bench/superbench_gemm_and_gemm_ex.txt"))
    assert [figures(result)["gflops"] for result in results] == [10037.5, 39441.6, 153728, 81374.3, 162675]
    assert len({result.id for result in results}) == 5
    (old,) = parsed("rocblas-bench", capture("rocblas-bench/vega20_gemm_old_column_order.txt"))
    assert (old.params["ldb"], old.params["beta"]) == (4096, 0)
    assert figures(old) == {"gflops": 11941.5, "time": 11509.4}


def test_hipblaslt_bench():
    (old,) = parsed("hipblaslt-bench", capture("hipblaslt-bench/gfx942_v600.txt"))
    (new,) = parsed("hipblaslt-bench", capture("hipblaslt-bench/gfx942_v1500.txt"))
    assert (old.params["transa"], old.params["m"], new.params["m"]) == ("N", 896, 4096)
    assert figures(old) == {"gflops": 58624.5, "time": 24.54}
    moved_gb = 3 * 4096**2 * 2 / 1e9
    bandwidth = pytest.approx(moved_gb / 202.65e-6, rel=1e-4)
    assert figures(new) == {"gflops": 678209, "bandwidth": bandwidth, "time": 202.65}


@pytest.mark.parametrize(
    ("name", "op", "average", "largest"),
    [
        ("allreduce", " sum", 68.4048, (63896, 134.44, 235.26, 235.03)),
        ("allgather", "", 58.2651, (33646, 255.31, 223.39, 230.07)),
        ("alltoall", "", 58.6481, (33508, 256.36, 224.31, 226.16)),
    ],
)
def test_nccl_tests(name, op, average, largest):
    (result,) = parsed("nccl-tests", capture(f"nccl-tests/a100_{name}.txt"))
    found, row = figures(result), f"8589934592 float{op}"
    assert (result.status, result.metrics[0].value, result.details["ranks"]) == ("passed", average, 8)
    keys = [f"{name} {row} out-of-place" for name in ("time", "algbw", "busbw")] + [f"busbw {row} in-place"]
    assert tuple(found[key] for key in keys) == largest
    assert len(found) == 1 + 34 * 6


def test_nvbandwidth_on_one_gpu():
    results = parsed("nvbandwidth", CAPTURES / "nvbandwidth_h100.txt")
    assert sorted(result.status for result in results) == ["passed"] * 18 + ["skipped"] * 17
    tests = by_test(results)
    assert figures(tests["host_to_device_memcpy_ce"]) == {"sum": 55.55, "bandwidth 0 0": 55.55}
    assert figures(tests["device_local_copy"])["bandwidth 0 0"] == 1498.59
    assert figures(tests["host_device_latency_sm"]) == {"sum": 1.17126, "latency 0 0": 1.17126}
    assert {(m.unit, m.better) for m in tests["host_device_latency_sm"].metrics} == {("us", "lower")}


def test_nvbandwidth_exits_with_0_after_an_unknown_test():
    log = CAPTURES / "nvbandwidth_unknown_and_waived.txt"
    unknown, good, waived = runner_json("parse", "nvbandwidth", log, status=1)["results"]
    assert (unknown["status"], unknown["params"]) == ("failed", {"testcase": "nope"})
    assert "not found" in unknown["reason"]
    assert (good["status"], figures(good)["sum"], waived["status"]) == ("passed", 55.53, "skipped")


def test_nvbandwidth_0_5_json():
    log = capture("nvbandwidth/nvbandwidth_v0.5_1gpu_verbose.json")
    tests = json.loads(log.read_text())["nvbandwidth"]["testcases"]
    for result, test in zip(parsed("nvbandwidth", log), tests, strict=True):
        assert result.params == {"testcase": test["name"]}
        assert result.status == {"Passed": "passed", "Waived": "skipped"}[test["status"]]
        scale = 1e-3 if "latency" in test["name"] else 1
        cells = [float(cell) * scale for row in test.get("bandwidth_matrix", ()) for cell in row]
        assert [metric.value for metric in result.metrics[1:]] == pytest.approx(cells)


def test_nvbandwidth_0_6_to_0_11():
    tests = by_test(parsed("nvbandwidth", capture("nvbandwidth/nvbandwidth_v0.6_gh200_edited.txt")))
    first = figures(tests["host_to_device_memcpy_ce"])
    assert (first["sum"], first["bandwidth 0 2"], first["bandwidth 1 0"]) == (1985.6, 412.11, 323.36)
    assert figures(tests["host_device_latency_sm"])["latency 0 0"] == 0.77258

    (nodes,) = parsed("nvbandwidth", capture("nvbandwidth/nvbandwidth_v0.7_multinode_8xgb200.txt"))
    cells = figures(nodes)
    assert (cells.pop("sum"), cells["bandwidth 2 7"], cells["bandwidth 7 2"]) == (44685.29, 797.65, 797.95)
    assert len(cells) == 56 and "bandwidth 3 3" not in cells

    to_device, to_host = parsed("nvbandwidth", capture("nvbandwidth/nvbandwidth_v0.11_4xp104.txt"))
    assert list(figures(to_device).values()) == [3.69, 1.48, 1.49, 0.36, 0.36]
    assert to_host.details["coefficient_of_variation"] == {"device_to_host_memcpy_ce": "0.000250"}


def test_o2_rates_are_converted_from_gibibytes():
    found = {k: v for result in parsed(O2, CAPTURES / "o2_seq.txt") for k, v in figures(result).items()}
    assert len(found) == 12
    assert found["bandwidth int8_t read seq ab 0"] == pytest.approx(334 * GIB)
    assert found["bandwidth int4 copy seq ab 0"] == pytest.approx(2700 * GIB)


def test_o2_modes_pools_and_chunks():
    results = parsed(O2, CAPTURES / "o2_modes.txt")
    assert [result.status for result in results] == ["passed"] * 18
    found = {key: value / GIB for result in results for key, value in figures(result).items()}
    expected = {
        "bandwidth int32_t read con mb 1": 629,
        "summed_bandwidth int32_t read con mb all": 1260,
        "host_timed_bandwidth int32_t read con ab all": 2000,
        "bandwidth int32_t read dis ab all": 1260,
        "bandwidth int32_t rcopy dis ab all": 88.4,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_o2_raw_rows_and_its_failure():
    log = CAPTURES / "o2_modes_raw.txt"
    printed = [float(line.split()[2]) * GIB for line in log.read_text().splitlines()[1:]]
    results = parsed(O2, log)
    assert len(results) == 18
    assert [metric.value for result in results for metric in result.metrics] == pytest.approx(printed)
    (failed,) = parsed(O2, CAPTURES / "o2_defaults.txt")
    assert failed.status == "failed" and "Prime number must be specified" in failed.reason


@pytest.mark.parametrize(
    ("name", "triad", "copy"),
    [
        ("h100.txt", 3075.046964, 3006.593763),
        ("omp.txt", 11.315545, 9.297947),
        ("omp.csv", 10.7516, 7.88352),
        ("mibibytes.txt", 15483.846 * 2**20 / 1e9, 11393.017 * 2**20 / 1e9),
    ],
)
def test_babelstream(name, triad, copy):
    (result,) = parsed("babelstream", CAPTURES / f"babelstream_{name}")
    assert [metric.labels["kernel"] for metric in result.metrics] == ["triad", "copy", "mul", "add", "dot"]
    assert [metric.value for metric in result.metrics[:2]] == pytest.approx([triad, copy])


@pytest.mark.parametrize("order", [1, -1])
def test_babelstream_prints_rates_after_failed_validation(order):
    streams = [(CAPTURES / f"babelstream_mibibytes{end}.txt").read_bytes() for end in ("", "_stderr")]
    (result,) = parsed("babelstream", b"".join(streams[::order]))
    assert result.status == "failed" and "Validation failed on sum" in result.reason


@pytest.mark.parametrize(
    ("name", "unit", "values"),
    [
        ("compute_sp", "GFLOP/s", [1.01, 2.06, 4.19, 8.66, 17.44]),
        ("global_bandwidth", "GB/s", [5.22, 9.74, 11.84, 16.35, 17.21]),
        ("kernel_latency", "us", [16.87]),
    ],
)
def test_clpeak_on_pocl(name, unit, values):
    (result,) = parsed("clpeak", CAPTURES / f"clpeak_{name}.txt")
    assert [(metric.value, metric.unit) for metric in result.metrics] == [(value, unit) for value in values]


def test_clpeak_on_four_gpus():
    results = parsed("clpeak", capture("clpeak/upstream-1.x-a100.log"))
    assert [(result.status, len(result.metrics)) for result in results] == [("passed", 34)] * 4
    found, device = figures(results[3]), "3: NVIDIA A100-SXM4-40GB"
    assert found[f"gflops {device} Double-precision compute double16"] == 9552.76
    assert found[f"giops {device} Integer compute Fast 24bit int"] == 19292.73
    assert found[f"bandwidth {device} Transfer bandwidth memcpy to mapped ptr"] == 20.63
    assert found[f"latency {device} Kernel launch latency"] == 5.7


def test_clpeak_failures():
    (infinite,) = parsed("clpeak", capture("clpeak/upstream-1.x-hd4600-inf.log"))
    assert infinite.status == "passed" and "copies nothing" in infinite.notes[0]
    assert infinite.metrics[0].value == 19.87
    assert (
        "clGetPlatformIDs" in runner("parse", "clpeak", CAPTURES / "clpeak_no_platform.txt", status=1).stdout
    )
