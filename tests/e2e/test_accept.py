"""`runner run accept`, and the verdict that ends any run with health checks."""

import os
import re
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest

from runner.exports.fitness import fitness_lines
from runner.judge.limits import Expectations
from runner.model import Device, Findings, Job, Metric, Run
from runner.workflow.selection import Planner, Selection

from support import ROOT, runner, runner_json, write

SMALL = """
    accept: &small
      "*": {min_time: 0.02, max_time: 0.02}
      burn: &size {matrix: {size: 32}}
      doubles: *size
      pulsed: *size
      memtest: {min_time: 0, matrix: {size_bytes: 1MiB, pattern: own_address}}
      bandwidth: {matrix: {chunk_bytes: 64KiB}}
      transfer: {matrix: {size_bytes: 64KiB}}
"""
# It gives the CPU an ECC counter, which a file holds.
SYNTHETIC_COUNTER = """
    import sys
    from pathlib import Path

    if "runner.execute.worker" in " ".join(sys.orig_argv):
        from runner.workloads.health.counters import Counters, Reader

        Reader.counters = lambda self: Counters(ecc_uncorrected=int(Path("errors").read_text()))
"""


def cases(config, family):
    return Planner(Selection([config])).cases(family)


def test_accept_on_a_cpu_burns_and_tests_but_says_that_the_node_was_not_checked(backend):
    done = runner("run", "accept", "--family", "cpu", "--override", write("small.yaml", SMALL))
    assert done.stdout.endswith("was not checked: every health check was skipped\n")
    assert "9 passed, 16 skipped" in done.stdout


def test_counters_are_read_from_the_runs_start_across_a_lost_worker(backend, tmp_path):
    write("hook/sitecustomize.py", SYNTHETIC_COUNTER)
    write("errors", "0")
    config = """
        suites:
          fault: {command: [sh, -c, "echo 2 > errors"]}
          hang: {benchmark: dot, timeout: 0.2, timing: fixed, iterations: 100000000, matrix: {n: 32}}
          last: {benchmark: health}
    """
    env = {"PYTHONPATH": f"{tmp_path / 'hook'}:{os.environ['PYTHONPATH']}"}
    lines = runner("run", write("c.yaml", config), "--family", "cpu", env=env, status=1).stdout.splitlines()
    assert lines[-3].startswith("Fault: c/hang/") and lines[-1].endswith("FAILED, with 2 fault(s)")
    assert lines[-2].startswith(
        "Fault: c/last/check=ecc: uncorrected ECC errors since the run began: 2. Reset"
    )


def synthetic_run(findings, gpus=1, **more):
    case = cases("accept", ())[-2]
    devices = [Device(f"GPU-{index}", index, "nvidia", "H100", ()) for index in range(gpus)]
    results = tuple(Job(case, "cupy", device).result(findings, "", 0) for device in devices)
    environment = {"devices": {device.id: {"name": "H100", "index": device.index} for device in devices}}
    return replace(Run("id", "", "n1", environment, results, finished="now"), **more)


def test_the_verdict_says_what_was_left_out():
    sound = Findings(details={"node_gpus": 2})
    assert fitness_lines(synthetic_run(sound, 2)) == ["Verdict: n1 PASSED, with 2 of 2 health checks made"]
    assert fitness_lines(synthetic_run(sound))[0].endswith(
        "Only 1 of its 2 GPUs were tested; pass --device all"
    )
    assert "--filter" in fitness_lines(synthetic_run(sound, 2, request={"filters": ["health"]}))[0]
    assert "not fully checked" in fitness_lines(synthetic_run(sound, finished=None))[0]


def test_a_fault_of_the_whole_node_is_one_line():
    assert fitness_lines(synthetic_run(Findings("failed", "a port is down"), 2)) == [
        "Fault: accept/health/check=infiniband on H100 #0, H100 #1: a port is down",
        "Verdict: n1 FAILED, with 1 fault(s)",
    ]


@pytest.mark.parametrize(
    ("family", "suite", "metric", "details", "reason"),
    [
        (
            (),
            "burn",
            Metric("gflops", 190, "GFLOP/s", "higher"),
            {"peak_gflops": 1000},
            "19.0% of the device's peak",
        ),
        ((), "burn", Metric("gflops", 300, "GFLOP/s", "higher"), {"peak_gflops": 1000}, None),
        (
            ("hopper",),
            "burn",
            Metric("gflops", 300, "GFLOP/s", "higher"),
            {"peak_gflops": 1000},
            "floor of 35%",
        ),
        ((), "transfer", Metric("bandwidth", 28, "GB/s", "higher"), {"peak": {"value": 63}}, "floor of 50%"),
        ((), "transfer", Metric("bandwidth", 1, "GB/s", "higher"), {}, None),
    ],
)
def test_floors_are_shares_of_the_devices_own_peak(family, suite, metric, details, reason):
    planned = cases("accept", family)
    job = Job(
        next(case for case in planned if case.suite == suite), "cupy", Device("a", 0, "nvidia", "a", ())
    )
    found = Expectations(planned).enforce(job.result(Findings(metrics=(metric,), details=details), "", 0))
    assert reason in found.reason if reason else found.status == "passed"
    assert found.notes == (() if details else ("not held to a floor, as its peak is not known",))


def test_a_floor_on_a_metric_without_a_peak_is_refused():
    config = write("c.yaml", "suites: {s: {benchmark: transfer, expect: {time: [{min_peak_percent: 5}]}}}")
    assert "is for gflops and bandwidth" in runner("validate", config, status=2).stderr


@pytest.mark.parametrize(
    ("job", "status", "drained"),
    [
        ({}, 0, False),
        ({}, 1, True),
        ({"SLURM_JOB_ID": "1"}, 1, False),
        ({"SLURM_JOB_ID": "1", "SLURM_JOB_GPUS": "0"}, 1, True),
    ],
)
def test_the_manuals_slurm_script_drains_a_node_that_fails(tmp_path, job, status, drained):
    """Both `runner` and `scontrol` are stand-ins."""
    script = re.search(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/accept.md").read_text(), re.DOTALL)[1]
    write("bin/runner", f"#!/bin/sh\necho 'Fault: a $(b)'; exit {status}").chmod(0o755)
    write("bin/scontrol", '#!/bin/sh\nprintf "%s|" "$@"').chmod(0o755)
    command = ["sh", "-c", script.replace("/opt/runner", str(tmp_path))]
    done = subprocess.run(
        command, env={"SLURMD_NODENAME": "n1", "TMPDIR": tmp_path, **job}, capture_output=True, text=True
    )
    assert done.returncode == drained == len(list(tmp_path.glob("tmp.*")))
    assert done.stdout.startswith("update|NodeName=n1|State=DRAIN|Reason=Fault: a $(b) (") == drained


def test_all_devices_burn_at_once(backend):
    config = write("c.yaml", "suites: {s: {benchmark: burn, min_time: 1, matrix: {size: 32}}}")
    results = runner_json(
        "run", config, "--family", "cpu", "--device", "all", env={"POCL_DEVICES": "pthread pthread"}
    )["results"]
    first, second = (datetime.fromisoformat(result["started"]) for result in results)
    assert abs(first - second).total_seconds() < min(result["seconds"] for result in results) / 2


@pytest.mark.gpu
def test_a_sound_gpu_passes_the_quick_form():
    assert " PASSED, with " in runner("run", "accept-quick", "--device", "all").stdout.splitlines()[-1]
