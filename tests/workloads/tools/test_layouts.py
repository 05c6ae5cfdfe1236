"""The layouts of the outside captures, in synthetic logs, so that a bare clone tests them too."""

import pytest

from helpers import tool_logs as logs
from helpers.standins import figures, parsed


def test_rocblas_bench_yaml_runs():
    results = parsed("rocblas-bench", logs.ROCBLAS_YAML)
    assert len({result.id for result in results}) == 6
    assert [(*map(each.params.get, ("function", "a_type", "n")), figures(each)) for each in results] == [
        ("dot", "f32_r", 5000, {"gflops": 2.5, "bandwidth": 10, "time": 4}),
        ("dot", "f64_r", 5000, {"gflops": 2, "bandwidth": 16, "time": 5}),
        ("axpy", "f32_c", 6000, {"gflops": 8, "bandwidth": 24, "time": 6}),
        ("gemv", "f32_r", 200, {"gflops": 5, "bandwidth": 10.15, "time": 8}),
        ("ger", "f64_r", 300, {"gflops": 6, "bandwidth": 48.32, "time": 10}),
        ("gemm", "f64_c", 400, {"gflops": 8000, "time": 20}),
    ]


def test_rocblas_bench_columns_are_read_by_name():
    results = parsed("rocblas-bench", logs.ROCBLAS_COLUMNS)
    assert len({result.id for result in results}) == 3
    found = [(each.params["ldb"], each.params["beta"], figures(each)["gflops"]) for each in results]
    assert found == [(208, 0, 1200), (208, 0, 2400), (304, 2, 600)]


def test_hipblaslt_bench():
    (old,), (new,) = (parsed("hipblaslt-bench", log) for log in (logs.HIPBLASLT_600, logs.HIPBLASLT_1500))
    assert (old.params["transa"], old.params["m"], new.params["m"]) == ("N", 500, 4096)
    assert figures(old) == {"gflops": 25000, "time": 10}
    bandwidth = pytest.approx(375 * 2**30 / 1e9)  # its GB is 2**30 bytes
    assert figures(new) == {"gflops": 549756, "bandwidth": bandwidth, "time": 250}


@pytest.mark.parametrize("op", ["sum", "", None], ids=["redop", "blank redop", "no redop"])
def test_old_nccl_tests(op):
    (result,) = parsed("nccl-tests", logs.old_nccl(op))
    found, row = figures(result), f"4096000 float {op or ''}".strip()
    assert (result.status, result.metrics[0].value, result.details["ranks"]) == ("passed", 6.08, 2)
    keys = [f"{name} {row} out-of-place" for name in ("time", "algbw", "busbw")] + [f"busbw {row} in-place"]
    assert [found[key] for key in keys] == [100, 40.96, 20.48, 16]


def test_nvbandwidth_0_5_json():
    copy, waived, latency = parsed("nvbandwidth", logs.NVBANDWIDTH_0_5_JSON)
    assert (copy.params, waived.status) == ({"testcase": "host_to_device_memcpy_ce"}, "skipped")
    assert figures(copy) == {"sum": 21.5, "bandwidth 0 0": 21.5}
    assert figures(latency) == {"sum": 0.75, "latency 0 0": 0.75}


def test_nvbandwidth_0_6_to_0_11():
    found = figures(*parsed("nvbandwidth", logs.NVBANDWIDTH_0_6))
    assert (len(found), found["sum"], found["bandwidth 0 2"], found["bandwidth 1 0"]) == (7, 210, 30, 40)
    found = figures(*parsed("nvbandwidth", logs.NVBANDWIDTH_0_7_NODES))
    assert found == {"sum": 610.75, "bandwidth 0 1": 300.25, "bandwidth 1 0": 310.5}
    (result,) = parsed("nvbandwidth", logs.NVBANDWIDTH_0_11)
    assert list(figures(result).values()) == [23.5, 11, 12.5]
    assert result.details["coefficient_of_variation"] == {"device_to_host_memcpy_ce": "0.004200"}


def test_clpeak_keeps_devices_of_one_name_apart():
    results = parsed("clpeak", logs.clpeak_1("6.00", "6.50"))
    assert [(result.status, len(result.metrics)) for result in results] == [("passed", 7)] * 2
    found = figures(results[1])
    assert found["gflops 1: Twin Double-precision compute double16"] == 201.25
    assert found["giops 1: Twin Integer compute Fast 24bit int"] == 301.75
    assert found["bandwidth 1: Twin Transfer bandwidth memcpy from mapped ptr"] == 7
    assert found["latency 1: Twin Kernel launch latency"] == 4.1


def test_an_infinite_rate_fails_clpeak_unless_it_is_that_of_mapping():
    (mapped,) = parsed("clpeak", logs.clpeak_1("inf"))
    assert mapped.status == "passed" and "copies nothing" in mapped.notes[0]
    (result,) = parsed("clpeak", logs.clpeak_1("6.00").replace("200.25", "inf"))
    assert result.status == "failed" and result.reason.endswith("double16) is inf")
