"""Family files written from synthetic fleets, and from real runs."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers.fleets import gpu, result, speeds, write_fleet, write_node, write_run
from support import runner, runner_json, write


def limits(path, metric="gflops"):
    return yaml.safe_load(Path(path).read_text())["blas"]["gemm"]["expect"][metric]


def test_limits_lie_where_outliers_begin_and_stragglers_do_not_move_them():
    values, planted = speeds(4, nodes=40, gpus=8, cases=2, stragglers=5)
    write_fleet("runs", values)
    assert "will breach them" in runner("fleet", "limits", "runs", "--output", "families").stderr
    first, _ = limits("families/h100.yaml")
    assert first["when"] == {"precision": "f32", "size": 1024, "transpose": "NT"}
    assert first["min"] == pytest.approx(50_000 * (1 - 5 * 0.0158), rel=0.01)
    assert {*map(tuple, np.argwhere(50_000 * values[:, :, 0] < first["min"]))} == planted
    assert limits("families/h100.yaml", "time")[0]["max"] == pytest.approx(1e7 / first["min"], rel=1e-3)


def test_each_family_gets_its_own_file_and_nobodys_file_is_overwritten():
    for node, model, speed in (("a", "h100", 1), ("b", "a100", 0.4)):
        write_node("runs", node, np.full((8, 1), speed), [gpu(node, index, model) for index in range(8)])
    assert "name their folder with --output" in runner("fleet", "limits", "runs", status=2).stderr
    theirs = write("families/h100.yaml", "blas: {gemm: {matrix: {size: [8192]}}}  # mine\n")
    assert "was not written by" in runner("fleet", "limits", "runs", "--output", "families", status=2).stderr
    assert "# mine" in theirs.read_text() and not Path("families/a100.yaml").exists()
    theirs.unlink()
    for tolerance in (5, 10):
        runner("fleet", "limits", "runs", "--output", "families", "--tolerance", tolerance)
    assert [limits(f"families/{name}.yaml")[0]["min"] for name in ("h100", "a100")] == [45_000, 18_000]


def test_no_limit_fails_a_healthy_device_that_it_was_not_meant_for():
    """Of another model in the family, in a case with one more parameter, or lacking a cell of a matrix."""
    for node, name, speed, cells in (
        ("a", "NVIDIA H100 SXM", 1000, "01"),
        ("b", "NVIDIA H100 PCIe", 600, "0"),
    ):
        devices, results = [gpu(node, index) | {"name": name} for index in range(8)], []
        for device in devices:
            plain, cold, matrix = (
                result(device, case, speed * share) for case, share in enumerate((1, 0.5, 1))
            )
            cold["params"] = plain["params"] | {"cache": "cold"}
            matrix["metrics"] = [matrix["metrics"][0] | {"labels": {"row": row}} for row in cells]
            results += [plain, cold, matrix]
        write_run("runs", node, devices, results)
    done = runner("fleet", "limits", "runs")
    assert "each limit is the slowest model's" in done.stderr
    found = limits(write("h100.yaml", done.stdout))
    assert [(limit["min"], limit.get("labels")) for limit in found] == [
        (285, None),
        (285, None),
        (570, {"row": "0"}),
    ]


def test_the_limits_of_real_runs_pass_a_healthy_node_and_fail_a_slow_one():
    write(
        "check.yaml",
        """
        suites:
          speed:
            command: [sh, -c, 'echo rate; echo $(($RATE * {{ n }}))']
            matrix: {n: [1, 2], tag: ["007"]}
            parse: csv
            metrics: {rate: {unit: GB/s, better: higher}}
        """,
    )
    options = ["check.yaml", "--family", "cpu"]
    for rate in (99, 100, 101):
        runner("run", *options, "--machine", f"n{rate}", env={"RATE": str(rate)})
    runner("fleet", "limits", "results", "--output", "families")
    runner("run", *options, env={"RATE": "95"})
    failed = runner_json("run", *options, env={"RATE": "85"}, status=1)["results"]
    assert [each["reason"] for each in failed] == [
        "rate is 85 GB/s, below the expected minimum of 90",
        "rate is 170 GB/s, below the expected minimum of 180",
    ]
