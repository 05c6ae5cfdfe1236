"""Suites with `nodes: 2` on a real Slurm, with a real two-node program."""

import json
import signal
import sys
from pathlib import Path

import pytest

from helpers.cluster import Cluster
from support import ROOT, runner, runner_json, start_runner, wait_for, write

pytestmark = pytest.mark.slurm


@pytest.fixture(scope="module")
def shared_cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    shared_cluster.reset()
    monkeypatch.setenv("SLURM_CONF", shared_cluster.environment["SLURM_CONF"])
    write(
        "links.yaml",
        f"""
        suites:
          pair:
            command: [{sys.executable}, -IS, {ROOT / "tests/helpers/two_nodes.py"}]
            nodes: 2
            parse: csv
            metrics: {{rate: {{unit: MB/s, better: higher}}}}
        """,
    )
    write("alone.yaml", "suites: {alone: {command: [echo, ok], require: [ok]}}")
    return shared_cluster


def test_a_slow_node_and_a_hung_one_are_named_and_no_other(cluster):
    Path("n2.slow").touch()
    Path("n3.hangs").touch()
    verdict = runner_json(
        "fleet", "run", "links.yaml", "--set", "defaults.timeout=3", "--tolerance=40", status=1
    )
    assert verdict["bad_nodes"] == ["n2", "n3"]
    assert [outlier["node"] for outlier in verdict["outliers"]] == ["n2"]
    (problem,) = verdict["problems"]
    assert problem["node"] == "n3" and "no result within 3 s" in problem["reason"]
    assert {group["round"] for group in verdict["groups"]} == {1, 2, 3}
    table = runner("fleet", "judge", "latest", status=1).stdout
    assert "n1 + n4" in table and table.endswith("Bad nodes: n[2-3]\n")


def test_a_cancelled_run_resumes_and_a_drained_node_costs_its_partner_nothing(cluster):
    cluster.update("n4", "drain", "reason=fan")
    Path("n1.hangs").touch()
    arguments = ["links.yaml", "alone.yaml", "--all-pairs", "--nodes", "n[1,2,4]", "--tolerance=40"]
    process = start_runner("fleet", "run", *arguments)
    wait_for(Path("n1.hanging").exists)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    wait_for(lambda: not cluster.queue())
    cancelled = runner_json("fleet", "collect", "latest", status=1)
    assert (cancelled["bad_nodes"], cancelled["missing_nodes"]) == ([], ["n1", "n2", "n4"])
    Path("n1.hangs").unlink()
    runner("fleet", "resume", "latest", "--format", "json=out.json", "--format", "html=out.html")
    verdict = json.loads(Path("out.json").read_text())
    assert [(group["nodes"], group["status"]) for group in verdict["groups"] if group["run"]] == [
        (["n1", "n2"], "passed")
    ]
    assert [node["cases"] for node in verdict["nodes"]] == [{"passed": 2}] * 2  # `alone` ran once on each
    assert (verdict["bad_nodes"], verdict["missing_nodes"]) == ([], ["n4"])
    assert '"kind":"heat"' in Path("out.html").read_text()
