"""Under --check, only a crash gets a second try. The programs are synthetic."""

from pathlib import Path

import pytest

from helpers.standins import ROCBLAS, config, install, run

METRICS = {"metrics": {"g": {"better": "higher"}}}


def first_time(fault, **keys):
    """Returns a config whose program does `fault` when it first starts, and passes from then on."""
    script = f"echo >> starts; if [ $(wc -l < starts) = 1 ]; then {fault}; fi; echo OK; echo g; echo 5"
    return config(s={"command": ["sh", "-c", script], **keys})


@pytest.mark.parametrize("fault", ["kill -SEGV $$", "echo lost the connection; exit 1", "exit 134"])
def test_a_crash_that_passes_the_second_time_is_flaky(fault):
    (result,) = run(first_time(fault, **METRICS), "--check")
    assert result["status"] == "passed" and result["flaky"].startswith("the program ")


@pytest.mark.parametrize(
    ("fault", "keys", "flags"),
    [
        ("kill -SEGV $$", METRICS, []),
        ("echo g; echo nan; exit 1", METRICS, ["--check"]),
        ("echo g; echo 5; exit 1", METRICS, ["--check"]),
        ("echo results mismatch; exit 1", METRICS, ["--check"]),
        ("echo CUDA error: an illegal memory access; kill -ABRT $$", METRICS, ["--check"]),
        ("sleep 9", METRICS | {"timeout": 0.2}, ["--check"]),
        ("echo BAD; kill -ABRT $$", METRICS | {"fail_on": "BAD"}, ["--check"]),
        ("echo g; echo 1; exit", METRICS | {"expect": {"g": {"min": 2}}}, ["--check"]),
        ("kill -SEGV $$", {"require": "OK"}, ["--check"]),
        ("exit 1", {}, ["--check"]),
    ],
)
def test_nothing_else_is_tried_again(fault, keys, flags):
    run(first_time(fault, **keys), *flags, status=1)
    assert Path("starts").read_text() == "\n"


def test_a_crash_in_a_batch_is_not_forgotten():
    install("rocblas-bench", ROCBLAS.replace('os.environ.get("DIE_AT")', '"200" and "--yaml" in args'))
    suite = {"benchmark": "gemm", "timing": "fixed", "matrix": {"size": [100, 200, 300]}}
    results = run(config(s=suite), "--backend=native", "--bin-dir=bin")
    assert ["signal 6" in result.get("flaky", "") for result in results] == [False, True, False]
