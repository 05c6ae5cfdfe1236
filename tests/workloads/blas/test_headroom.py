"""The runs here are synthetic, but for those that go through the command."""

from pathlib import Path

import pytest

from runner.model import Metric, Result, Run
from runner.store.folders import find_run
from runner.store.journal import read_run
from runner.workloads.blas import headroom

from support import runner, runner_json, without_gpu, write

# 2,500 MHz on 4,000 bits, twice a clock: 2,500 GB/s.
STATE = {"max_memory_clock_mhz": 2500, "memory_bus_bits": 4000}


def result(workload, gflops, device="a", status="passed", details=None, **params):
    params = {"precision": "f32", **({"transpose": "NN"} if workload == "gemm" else {}), **params}
    return Result(
        status=status,
        metrics=(Metric("gflops", gflops, "GFLOP/s", "higher"),),
        details={"peak_gflops": 50_000} if details is None else details,
        **{"id": repr(params), "config": "c", "suite": "s", "workload": workload, "params": params},
        **{"backend": "cupy", "device": device, "started": "", "seconds": 1},
    )


def run_of(*results):
    return Run("r", "", "host", {"devices": {"a": {"name": "Card", "state": STATE}}}, results)


@pytest.mark.parametrize(
    ("case", "bound", "share"),
    [
        (result("gemm", 40_000, size=4096), "compute", 0.8),
        (result("dot", 500, n=10**8), "memory", 0.8),  # 2 FLOP for 8 bytes
        (result("gemm", 1000, m=10**5, n=1, k=10**5), "memory", 0.8),  # 2 for 4
        (result("dot", 500, n=1000, details={"fits_in_cache": True}), "cache", None),
        (result("dot", 900, n=1000, details={}), "cache", None),
        (result("gemm", 40_000, size=4096, details={}), "compute", None),
        (result("dot", 500, n=10**8, device="unknown"), "memory", None),
    ],
)
def test_the_share_of_the_roofline(case, bound, share):
    (row,) = headroom.rows(run_of(case))
    assert (row.bound, row.share) == (bound, share and pytest.approx(share, rel=1e-4))


def test_tuned_is_paired_with_its_own_case_and_never_listed_as_the_library():
    rows = headroom.rows(
        run_of(
            result("ger", 100, size=9000),
            result("ger", 100, size=9000, device="b"),
            result("ger", 250, size=9000, impl="tuned"),
            result("ger", 100, size=9001, impl="vendor"),
            result("ger", 900, size=9001, impl="tuned", status="failed"),
            result("ger", 900, size=9002, impl="tuned"),
        )
    )
    assert [(row.gflops, row.speedup, row.cliff) for row in rows] == [
        (100, 2.5, None),
        *[(100, None, None)] * 2,
    ]


def test_a_cliff_is_a_near_size_of_the_same_kind_that_is_much_faster():
    run = run_of(
        result("gemm", 100, size=4095),
        result("gemm", 400, size=4096),
        result("gemm", 450, m=4200, n=4000, k=4096),
        result("gemm", 900, size=4400),
        result("gemm", 900, m=8192, n=2048, k=4096),
        result("gemm", 900, size=4096, precision="f16"),
        result("gemm", 900, size=4096, transpose="NT"),
        result("gemm", 900, size=4096, device="b"),
        result("dot", 100, n=1010),
        result("dot", 300, n=1000, details={"fits_in_cache": True}),
    )
    assert [(row.gflops, row.cliff) for row in headroom.rows(run) if row.cliff] == [(100, 4.5)]
    assert headroom.tables(run) == []
    table, _ = headroom.tables(run, headroom.rows(run))
    assert table.rows[0][table.headings.index("cliff")] == "4.5x at m=4200 n=4000 k=4096"


def test_a_long_table_keeps_the_gains_that_matter_and_counts_the_rest():
    library = [result("ger", 100, size=2**power) for power in range(1, 26)]
    run = run_of(*library, result("ger", 104, size=2, impl="tuned"), result("ger", 150, size=4, impl="tuned"))
    (table,) = headroom.tables(run)
    assert [row[0] for row in table.rows] == ["ger precision=f32 size=4"]
    assert table.footnotes[0].startswith("24 more gain under 5%")
    assert len(headroom.tables(run, headroom.rows(run))[0].rows) == 25


def test_results_of_another_release_are_passed_over():
    run = run_of(result("gemm", 9, size=8, precision="f4"), result("fft", 9, size=8))
    assert headroom.rows(run) == []


def test_time_is_weighted_by_calls():
    _, table = headroom.tables(
        run_of(
            result("gemm", 2000, size=1000, calls=10),  # 1 ms each
            result("gemm", 1000, size=500, calls=120),  # 0.25 ms each
            result("gemm", 3000, size=500, calls=120, impl="tuned"),
            result("gemm", 0, size=7, calls=5, status="skipped"),
        )
    )
    assert [row[1:] for row in table.rows] == [
        ["120", "1,000", "30", "75.0%", "3.00x"],
        ["10", "2,000", "10", "25.0%", ""],
    ]
    for fact in ("40 ms", "1,250 GFLOP/s", "would take 20 ms", "5 more calls"):
        assert fact in table.caption


@without_gpu
@pytest.mark.usefixtures("clblast")
def test_the_shipped_config_on_pocl():
    flags = ["--backend=opencl", "--filter=ger", "--set=defaults.max_time=0.02"]
    runner("run", "headroom", *flags)
    (table,) = headroom.tables(read_run(find_run("latest", Path("results"))))
    gains = [float(row[table.headings.index("tuned")].removesuffix("x")) for row in table.rows]
    assert len(gains) == 2 and min(gains) > 0


@without_gpu
def test_the_machine_learning_config_runs_without_a_gpu():
    write("quick.yaml", 'gemm-ml: {"*": {max_time: 0.01}}')
    results = runner_json("run", "gemm-ml", "--override", "quick.yaml")["results"]
    assert len(results) == 5 and {result["status"] for result in results} == {"passed"}
