"""Suites with `nodes`, as far as they need no Slurm."""

from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.execute.srun import srun_for
from runner.fleet.endings import nodes_in_the_way
from runner.fleet.fabric import fabric_request
from runner.fleet.folder import Attempt
from runner.fleet.slurm import Slot
from runner.workflow.placement import plan_commands
from runner.workflow.selection import Selection

from support import runner, runner_json, write


def slot(node, state="idle", gpus="gpu:h100:8"):
    return Slot(node, "p", True, state, 8, None, "none", (gpus,))


def test_run_refuses_a_suite_across_nodes_and_starts_nothing():
    write("two.yaml", "suites: {pair: {command: [touch, ran], nodes: 2}, alone: {command: [touch, ran]}}")
    refusal = runner("run", "two.yaml", "--family", "cpu", status=2).stderr
    assert "two/pair runs across 2 nodes, so it needs `runner fleet run`" in refusal
    assert not Path("ran").exists()
    results = runner_json("run", "two.yaml", "--family", "cpu", "--filter", "*alone*")["results"]
    assert [result["status"] for result in results] == ["passed"]


def test_a_parameter_named_nodes_is_only_a_parameter():
    write("graph.yaml", "suites: {walk: {command: [test, '{{ nodes }}', -eq, 64], matrix: {nodes: [64]}}}")
    assert runner_json("run", "graph.yaml", "--family", "cpu")["results"][0]["status"] == "passed"


def test_the_shipped_config_starts_one_process_on_each_of_two_nodes():
    lines = [planned.line for planned in plan_commands(Selection(["fabric"], family="h100"))]
    assert len(lines) == 2 and all("srun --nodes=2 --ntasks=2 " in line for line in lines)


def test_srun_goes_before_any_command_that_does_not_span_nodes_itself():
    assert srun_for(["env", "A=1", "/opt/mpi/bin/mpirun", "bench"], 2) == []
    assert srun_for(["bench"], None) == srun_for(["bench"], 1) == []
    assert srun_for(["numactl", "bench"], 3)[:2] == ["srun", "--nodes=3"]


def test_nodes_are_pooled_by_their_gpus_with_idle_ones_first():
    slots = [slot("a", "drained"), slot("b", "mixed"), slot("c"), slot("d", gpus="gpu:a100:8"), slot("e")]
    by_name = {each.node: each for each in slots}
    assert fabric_request([2], list("abcdez"), by_name, False).pools == [list("ceba"), ["d"], ["z"]]
    with pytest.raises(UsageError, match="needs 2 nodes of one partition with the same GPUs"):
        fabric_request([2], list("cd"), by_name, False)
    with pytest.raises(UsageError, match="--all-pairs needs a suite with `nodes: 2`"):
        fabric_request([], list("ce"), by_name, True)


def test_all_pairs_of_a_large_fleet_are_refused():
    slots = {f"n{number}": slot(f"n{number}") for number in range(129)}
    with pytest.raises(UsageError, match="up to 128 nodes"):
        fabric_request([2], list(slots), slots, True)


@pytest.mark.parametrize(
    ("state", "ending", "blamed"),
    [
        ("allocated", ("absent", "did not start within 5 s"), ["b"]),
        ("idle", ("absent", "did not start within 5 s"), ["a", "b"]),
        ("down", ("lost", "its job ended NODE_FAIL"), ["b"]),
        ("completing", ("lost", "did not finish within 5 s"), []),
    ],
)
def test_only_the_node_that_kept_a_pair_from_running_is_left_out(state, ending, blamed):
    found = nodes_in_the_way(Attempt("a", partners=("b",)), ending, {"a": slot("a"), "b": slot("b", state)})
    assert [problem.node for problem in found] == blamed
