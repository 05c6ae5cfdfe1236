"""Which lines under a CSV header are rows. All of this output is synthetic."""

import pytest

from helpers.standins import figures, parsed

TOOL = {"labels": ["kernel"], "metrics": {"gflops": {"better": "higher"}, "ms": {"better": "lower"}}}
ROWS = ["kernel,gflops,ms", "plain,812.5,0.42", "last,1,2"]
VALUES = {"gflops plain": 812.5, "ms plain": 0.42, "gflops last": 1, "ms last": 2}


def read_with(line, position, delimiter=","):
    rows = [row.replace(",", delimiter) for row in ROWS]
    (result,) = parsed(TOOL, "\n".join([*rows[:position], line, *rows[position:], ""]))
    return result


@pytest.mark.parametrize("delimiter", [",", ", "])
@pytest.mark.parametrize("position", [1, 2, 3])
@pytest.mark.parametrize(
    "row",
    [
        "fused,CUDA error: out of memory",
        "fused gemm, CUDA error: out of memory",
        "fused, out of memory, out of memory",
        "gemm::fused,OOM,OOM",
        "gemm: fused,hipErrorOutOfMemory",
        "fused gemm, timeout, timeout",
        "fused,diverged",
        "fused,diverged,badly",
        "fused, diverged, diverged",
        "fused gemm, diverged, diverged",
        "fused gemm, no answer, no answer",
        "fused,,",
        "fused,-,-",
        "fused,100",
        "fused gemm,100",
        "ns::gemm<float,128>,100,0.2",
        "gemm(8,8),100,0.2",
        "fused gemm,1,190.5,0.29",
        "fused gemm, 1, 190.5, 0.29",
    ],
)
def test_a_failed_or_misshapen_row_fails_the_case(row, position, delimiter):
    result = read_with(row, position, delimiter)
    assert result.status == "failed"
    assert "fused" in result.reason or "gemm" in result.reason


@pytest.mark.parametrize("position", [1, 2, 3])
@pytest.mark.parametrize(
    "remark",
    [
        "Done, exiting",
        "Testing types f16, f32, f64",
        "Finished in 3 s, 0 errors",
        "Validation passed, max error 1e-7",
        "Using 81,559 MB of memory",
        "launching with grid (128,1,1)",
        "sizes: 1, 2, 4, 8",
        "# sizes,1,2",
        "WARNING: no plugin, failed to load it",
        "node:7:7 [0] NCCL INFO Setting affinity for GPU 0 to ff,00000000,00000000,000000ff",
        "+ CUDA_VISIBLE_DEVICES=0,1 ./bench",
    ],
)
def test_a_remark_is_no_row(remark, position):
    result = read_with(remark, position)
    assert (result.status, figures(result)) == ("passed", VALUES)


def test_rows_may_be_spaced_unlike_the_header():
    tool = {"labels": ["kernel"], "metrics": {"gflops": {"better": "higher"}}}
    assert figures(*parsed(tool, "kernel,gflops\ncopy back, 3\ncopy in, 4\n")) == {
        "gflops copy back": 3,
        "gflops copy in": 4,
    }
    assert figures(read_with("fused gemm, 100, 0.2", 2))["gflops fused gemm"] == 100


def test_a_kernel_called_sum_is_no_total():
    (result,) = parsed({"metrics": TOOL["metrics"]}, "kernel,gflops,ms\ncopy,1,2\nsum,3,4\nTotal,4,6\n")
    assert [metric.value for metric in result.metrics] == [1, 2, 3, 4]
