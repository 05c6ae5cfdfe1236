"""Results that were gathered some other way than by Slurm. All fleets here are synthetic, but the last."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from runner.fleet import documents
from runner.workflow.outliers import judge

from helpers.fleets import gpu, header, result, write_node, write_run
from support import runner, runner_json, write


def judged(*names, nodes=None):
    return judge(names, Path("results"), {}, nodes)


def problems(assessment):
    return {problem.node: problem.reason for problem in assessment.problems}


def document(node, speed=1.0, **changes):
    run = header(node, [gpu(node, 0)], 1) | {"finished": "2026-01-01T00:01:00.000+00:00"}
    return {"format_version": 1, "run": run, "results": [result(gpu(node, 0), 0, 50_000 * speed)]} | changes


@pytest.fixture
def healthy():
    for node in "abcd":
        write_node("runs/fetched", node, [[1]])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).replace("\n", "\r\n").encode(),
        lambda text: f"Measuring {{a}} GPU\n\n[1/1] passed\n{text}\nConnection closed.\n".encode() + b"\xff",
    ],
)
def test_a_saved_document_merges_with_run_folders_however_it_was_saved(healthy, saved):
    Path("runs/é.JSON").write_bytes(saved(json.dumps(document("é", 0.8))))
    write("runs/config.json", '{"suites": {}}')
    assessment = judged("runs")
    assert [(o.node, o.peers, o.change_percent) for o in assessment.outliers] == [("é", 5, -20)]
    assert assessment.problems == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"failed": true, "msg": "unreachable"}', "unreachable"),
        ("[]", "not the output of"),
        ("error: the NVIDIA driver does not answer\n", "it ends: error: the NVIDIA driver does not answer"),
        (json.dumps(document("e"))[:300], "cut off or damaged"),
        ((json.dumps(document("e")) + "\n") * 2, "holds 2 runs"),
        (json.dumps(document("e", format_version=99)), "upgrade runner"),
        (json.dumps(document("e", run=[])), "damaged"),
        (json.dumps(document("e", results=[{"device": "GPU-e-0"}])), "damaged"),
        (json.dumps(document("e", float("nan"))), "damaged"),
        ('{"format_version": 1, "run": ' + "[" * 100_000, "damaged"),
    ],
    ids=range(11),
)
def test_an_unreadable_file_is_named_and_costs_no_other_node(healthy, text, message):
    Path("runs/e.json").write_text(text)
    assessment = judged("runs")
    assert message in problems(assessment)["e"]
    assert (assessment.exit_status, assessment.bad_nodes, assessment.series[0].peers) == (1, set(), 4)


def test_a_file_past_the_size_limit_is_refused(healthy, monkeypatch):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 100)
    Path("runs/e.json").write_text(json.dumps(document("e")))
    assert "larger than the limit" in problems(judged("runs"))["e"]


def test_damaged_unfinished_and_absent_nodes_are_named(healthy):
    journal = write_node("runs", "damaged", [[1]]) / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"result",', "\0"))
    with (write_node("runs", "cut.example.org", [[1]], finished=False, planned=3) / "journal.jsonl").open(
        "a"
    ) as f:
        f.write('{"type": "res')
    assessment = judged("runs", nodes="a b\r\nC.example.org,cut gone[1-2]")
    found = problems(assessment)
    assert "journal.jsonl:2: damaged record" in found.pop("damaged")
    assert found == {"cut.example.org": "its run stopped after 1 of 3 cases"} | dict.fromkeys(
        ["gone1", "gone2"], "has no results"
    )
    assert assessment.bad_nodes == {"cut.example.org"}


def test_an_older_run_cannot_stand_in_for_a_gpu_that_is_gone():
    for node in "abc":
        write_node("runs", node, np.full((2, 1), 0.5), day=1)
        write_node("runs", node, np.ones((1 if node == "c" else 2, 1)), day=2)
    assessment = judged("runs")
    assert assessment.outliers == () and assessment.series[0].peers == 5
    assert problems(assessment)["c"].startswith("has 1 GPU,")
    assert assessment.notes[0].startswith("Left out 3 older runs of a,b,c")


def test_runs_of_other_gpus_or_configs_add_up_and_copies_count_once():
    for index in range(3):
        write_node("runs", "a", [[1]], [gpu("a", index)], day=index + 1)
    write_run("runs", "a", [gpu("a", 0)], [result(gpu("a", 0), 0, 1, id="other/x")], config="other")
    shutil.copytree("runs", "copy")
    Path("runs/loop").symlink_to(".")
    assessment = judged("runs", "copy", "runs/a")
    (node,) = assessment.nodes
    assert (len(node.devices), node.cases, assessment.notes) == (3, {"passed": 4}, ())


@pytest.mark.parametrize("look", [{"filters": ["gemm"]}, {"sets": ["a=1"]}, {"trial": True}, {"device": "0"}])
def test_a_later_look_does_not_clear_a_slow_node_but_a_whole_run_does(look):
    for node in "abcd":
        write_node("runs", node, np.full((2, 2), 0.4 if node == "d" else 1))
    write_node("runs", "d", [[1]], day=2, **look)
    assessment = judged("runs")
    assert (len(assessment.outliers), assessment.bad_nodes, assessment.problems) == (4, {"d"}, ())
    write_node("runs", "d", np.ones((2, 2)), day=3)
    assert judged("runs").exit_status == 0


@pytest.mark.parametrize(("look", "bad"), [({"filters": ["gemm"]}, {"a"}), ({"trial": True}, set())])
def test_a_slow_filtered_run_names_its_node_and_a_slow_trial_does_not(healthy, look, bad):
    write_node("runs", "a", [[0.4]], day=2, **look)
    assessment = judged("runs")
    assert (assessment.bad_nodes, assessment.series[0].peers) == (bad, 4)


def test_trials_count_only_where_the_fleet_ran_as_trials(healthy):
    for node in "efg":
        write_node("runs/trials", node, [[0.4 if node == "g" else 1]], trial=True)
    assert judged("runs/trials").bad_nodes == {"g"}
    assessment = judged("runs")
    assert (assessment.exit_status, assessment.missing_nodes) == (1, set("efg"))


def test_a_later_run_of_one_config_replaces_only_that_config():
    for node in "abc":
        device = gpu(node, 0)
        other = result(device, 0, 1 if node == "c" else 9, id="other/x", config="other")
        write_run("runs", node, [device], [result(device, 0, 1), other], configs=["blas", "other"])
        write_node("runs", node, [[1]], day=2)
    assert [(outlier.node, outlier.case) for outlier in judged("runs").outliers] == [("c", "other/x")]


def test_a_run_dated_in_the_future_does_not_clear_a_node(healthy):
    write_node("runs", "e", [[0.4]])
    misdated = document("e")
    misdated["run"] |= {"id": "29990101-000000-e", "started": "2999-01-01T00:00:00.000+00:00"}
    write("runs/e.json", json.dumps(misdated))
    assert judged("runs").bad_nodes == {"e"}


def test_a_nodes_name_stays_text(healthy):
    Path("runs/e.json").write_text(json.dumps(document("@<b>|\x1b[2J\nx", 0.5)))
    for name in ("table", "markdown", "hosts"):
        text = runner("fleet", "judge", "runs", "--format", name, status=3).stdout
        assert "2J" in text and "\x1b" not in text and "\nx" not in text
        assert ("<b>" in text) == (name != "markdown")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["judge", "nowhere"], "no run 'nowhere'"),
        (["judge", "."], "no results in ."),
        (["judge", "config.json"], "not the output of `runner run --format json`"),
        (["judge", ".", "--sigmas", "nan"], "expected a number"),
        (["collect", "latest"], "no fleet run 'latest'"),
        (["run", "rocblas", "--run-timeout", "soon"], "expected a time such as 90s"),
        (["run", "rocblas", "--sbatch=--qos=high -t 5"], "use --run-timeout"),
        (["run", "rocblas", "--sbatch=--comment='open"], "no closing quotation"),
        (["run", "rocblas"], "sinfo is not on PATH"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(arguments, message):
    write("config.json", "{}")
    assert message in runner("fleet", *arguments, status=2, env={"PATH": ""}).stderr
    assert not Path("results").exists()


def test_the_json_of_a_node_with_several_gpus_merges(healthy):
    printed = runner("show", write_node("elsewhere", "e", [[1], [1], [0.8]]), "--format", "json").stdout
    assert json.loads(printed)["peers"]["outliers"]
    write("runs/e.json", f"[3/3] passed\n{printed}")
    assessment = judged("runs")
    assert [(o.node, o.gpu, o.peers) for o in assessment.outliers] == [
        ("e", 2, 7)
    ] and not assessment.problems


def test_real_runs_merge_from_folders_and_from_printed_json():
    write("dot.yaml", "suites: {dot: {benchmark: dot, matrix: {n: [1000]}, max_time: 0.05}}")
    runner("run", "dot.yaml", "--family", "cpu", "--machine", "a", "--results", "fetched/a")
    printed = runner("run", "dot.yaml", "--family", "cpu", "--machine", "b", "--format", "json")
    write("fetched/b.json", printed.stderr + printed.stdout)
    verdict = runner_json("fleet", "judge", "fetched", "--tolerance", "99")
    assert [node["name"] for node in verdict["nodes"]] == ["a", "b"]
    assert verdict["series"][0]["peers"] == 2 and verdict["series"][0]["metric"] == "gflops"
