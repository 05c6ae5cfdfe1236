"""Several devices in one run: those that PoCL makes of the CPU, and GPUs that are only described."""

from itertools import pairwise
from pathlib import Path

import pytest

from runner import families
from runner.devices.survey import Survey
from runner.model import Device
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection

from support import runner, runner_json, write

ALL = ["--family", "cpu", "--device", "all"]


@pytest.fixture(autouse=True)
def two_devices(monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")


def test_built_in_cases_run_on_each_device_and_are_compared():
    write(
        "both.yaml",
        """
        defaults: {max_time: 0.05}
        suites:
          memory: {benchmark: memory, matrix: {chunk_bytes: 4MiB}}
          link: {benchmark: transfer, matrix: {size_bytes: 1MiB}}
          node: {benchmark: node_transfer, matrix: {size_bytes: 1MiB}}
        """,
    )
    results = runner_json("run", "both.yaml", *ALL)["results"]
    assert sorted((each["suite"], each["device"]) for each in results) == [
        *[("link", "cpu"), ("link", "cpu:1"), ("memory", "cpu"), ("memory", "cpu:1")],
        ("node", "cpu"),
    ]
    verdict = runner_json("fleet", "judge", "latest", "--tolerance", "99")
    assert {(series["suite"], series["peers"]) for series in verdict["series"]} == {
        ("memory", 2),
        ("link", 2),
    }


def test_devices_compute_together_and_take_the_link_in_turn_while_the_others_idle():
    """Each `meet` case ends only once both devices are in it."""
    write(
        "step.sh",
        """
        echo "begin $1" >> log
        case $1 in
            meet*) until [ "$(grep -c "begin $1" log)" = 2 ]; do sleep 0.02; done;;
            *) sleep 0.2;;
        esac
        echo "end $1" >> log
        printf 'rate\\n1\\n'
        """,
    )
    write(
        "order.yaml",
        """
        defaults: {parse: csv, metrics: {rate: {unit: GB/s, better: higher}}, timeout: 20}
        suites:
          node: {command: [sh, step.sh, node], scope: node}
          first: {command: [sh, step.sh, meet1]}
          link: {command: [sh, step.sh, link], scope: link}
          second: {command: [sh, step.sh, meet2]}
        """,
    )
    runner("run", "order.yaml", *ALL)
    lines = Path("log").read_text().splitlines()
    assert [line.split()[1] for line in lines] == ["meet1"] * 4 + ["link"] * 4 + ["meet2"] * 4 + ["node"] * 2
    assert all(one != other for one, other in pairwise(lines[4:8]))


def test_a_slow_device_of_a_single_run_is_named(monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread pthread")
    write(
        "turns.yaml",
        """
        suites:
          speed:
            command: [sh, -c, 'echo rate; mkdir first 2>/dev/null && echo 70 || echo 100']
            scope: link
            parse: csv
            metrics: {rate: {unit: GB/s, better: higher}}
        """,
    )
    results = runner_json("run", "turns.yaml", *ALL)["results"]
    (slow,) = (each["device"] for each in results if each["metrics"][0]["value"] == 70)
    (outlier,) = runner_json("fleet", "judge", "latest", status=3)["outliers"]
    assert (outlier["device"], outlier["change_percent"], outlier["peers"]) == (slow, -30, 3)


def test_mixed_models_each_get_their_own_familys_overrides():
    write(
        "mixed.yaml",
        """
        suites:
          gemm: {benchmark: gemm, matrix: {size: 1}, overrides: {hopper: {matrix: {size: 2}}}}
        """,
    )
    write("families/a100.yaml", "mixed: {gemm: {matrix: {size: 3}}}")
    machine = Machine()
    machine.survey = Survey(
        tuple(
            Device(f"GPU-{model}", index, "nvidia", model, families.chain(model), f"0000:0{index}:00.0")
            for index, model in enumerate(["t4", "h100", "a100"])
        )
    )

    def sizes(device):
        jobs = place(Selection(["mixed.yaml"], device=device), machine)
        return {job.device.id: job.case.params["size"] for job in jobs}

    assert sizes("all") == {"GPU-t4": 1, "GPU-h100": 2, "GPU-a100": 3}
    assert sizes("gpu-A100, 0000:01:00.0") == {"GPU-h100": 2, "GPU-a100": 3}
