"""Judging synthetic fleets."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.exports import fleet as fleet_formats
from runner.judge.peers.assess import assess
from runner.judge.peers.figures import Figures
from runner.judge.peers.records import Rule
from runner.model import Run

from helpers.fleets import gpu, header, result, speeds, write_fleet, write_node, write_run
from support import runner, runner_json


def judged(nodes, rule=None, allotted=None):
    """From each node's devices and results."""
    figures = Figures()
    for node, (devices, results) in nodes.items():
        figures.add(node, msgspec.convert(header(node, devices, len(results)) | {"results": results}, Run))
    return assess(figures, rule or Rule(), allotted=allotted)


def judged_speeds(values, rule=None, **more):
    """`values` by node, GPU and case."""
    nodes = {}
    for number, rows in enumerate(np.asarray(values, float).tolist()):
        devices = [gpu(number, index) for index in range(len(rows))]
        results = [
            result(device, case, 1000 * speed, **more)
            for device, row in zip(devices, rows, strict=True)
            for case, speed in enumerate(row)
        ]
        nodes[str(number)] = devices, results
    return judged(nodes, rule)


def named(assessment):
    return {(int(outlier.node), outlier.gpu) for outlier in assessment.outliers}


def one_gpu_nodes(*values):
    return [[[value]] for value in values]


@pytest.mark.parametrize("by_case", [False, True])
def test_planted_stragglers_are_found_and_nobody_else(by_case):
    values, planted = speeds(1, nodes=100, gpus=8, cases=20, stragglers=20, by_case=by_case)
    assessment = judged_speeds(values)
    assert named(assessment) == planted
    assert np.median([series.sigma_percent for series in assessment.series]) == pytest.approx(1.58, rel=0.08)


def test_one_nodes_eight_gpus_are_enough():
    fleets = [speeds(seed, nodes=1, gpus=8, cases=10, stragglers=1) for seed in range(100)]
    outcomes = [(named(judged_speeds(values)), planted) for values, planted in fleets]
    assert sum(planted <= found for found, planted in outcomes) >= 93
    assert sum(len(found - planted) for found, planted in outcomes) <= 1


@pytest.mark.parametrize("devices", [3, 4, 8])
def test_few_devices_that_agree_by_chance_in_a_noisy_suite_seldom_accuse(devices):
    random = np.random.default_rng(devices)
    fleets = (random.lognormal(0, 0.08, (1, devices, 30)) for _ in range(30))
    assert sum(len(named(judged_speeds(values))) for values in fleets) <= 2  # of 900 cases


def test_a_figure_that_was_hard_to_measure_needs_a_wider_gap():
    values = one_gpu_nodes(1, 1.001, 0.999, 1, 0.85)
    assert named(judged_speeds(values)) == {(4, 0)}
    assert named(judged_speeds(values, margin=0.1)) == set()


def test_a_fifth_of_the_fleet_being_slow_hides_none_of_it():
    values, planted = speeds(2, nodes=50, gpus=8, cases=5)
    values[:10] *= 0.85
    assert not planted and named(judged_speeds(values)) == {(n, g) for n in range(10) for g in range(8)}


def test_an_outlier_must_pass_both_the_tolerance_and_the_sigmas_and_be_worse():
    tight = one_gpu_nodes(*[1] * 20, 0.96, 0.94, 1.5)
    assert named(judged_speeds(tight)) == {(21, 0)}
    assert named(judged_speeds(tight, Rule(tolerance_percent=1, sigmas=3))) == {(20, 0), (21, 0)}
    assert named(judged_speeds(one_gpu_nodes(*np.linspace(0.8, 1.2, 20)))) == set()


def test_of_two_devices_only_one_far_behind_is_named():
    assert named(judged_speeds(one_gpu_nodes(1, 0.85))) == set()
    (outlier,) = judged_speeds(one_gpu_nodes(1, 0.5)).outliers
    assert (outlier.node, outlier.median, outlier.change_percent) == ("1", 1000, -50)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=12),
    st.sampled_from(["higher", "lower"]),
    st.randoms(),
)
def test_any_figures_give_finite_distances_whatever_their_order(values, better, random):
    def outliers(order):
        nodes = {}
        for number in order:
            metric = {"name": "x", "value": values[number], "unit": "", "better": better, "labels": {}}
            nodes[str(number)] = [gpu(number, 0)], [result(gpu(number, 0), 0, 1, metrics=[metric])]
        return judged(nodes).outliers

    found = outliers(range(len(values)))
    assert {o.node for o in found} == {
        o.node for o in outliers(random.sample(range(len(values)), len(values)))
    }
    assert 2 * len(found) <= len(values)
    for outlier in found:
        assert np.isfinite([outlier.sigmas, outlier.change_percent]).all()
        assert (outlier.value < outlier.median) == (better == "higher")


@pytest.mark.parametrize(
    "unlike", [{"model": "a100"}, {"backend": "opencl"}, {"method": {"timing": "fixed"}}]
)
def test_only_like_devices_measured_alike_are_peers(unlike):
    nodes = {str(n): ([gpu(n, 0)], [result(gpu(n, 0), 0, 1000)]) for n in range(5)}
    device = gpu(5, 0, unlike.get("model", "h100"))
    assessment = judged(nodes | {"5": ([device], [result(device, 0, 300, **unlike)])})
    assert assessment.outliers == () and {series.peers for series in assessment.series} == {5}
    assert (assessment.exit_status, assessment.unchecked_nodes, assessment.bad_nodes) == (1, {"5"}, set())


def test_the_table_and_json_say_where_what_and_how_far():
    for number in range(1, 5):
        write_node("runs", f"gpu{number:02}", np.ones((2, 3)))
    devices = [gpu("gpu05", 0), gpu("gpu05", 1, power_limit_w=500.0)]
    results = [result(device, case, 50_000.0 * (1 + case / 100)) for device in devices for case in range(3)]
    results[3] = result(devices[1], 0, 40_000.0, details={"telemetry": {"throttle_reasons": ["thermal"]}})
    write_run("runs", "gpu05", devices, results)
    verdict = runner_json("fleet", "judge", "runs", status=3)
    assert verdict["outliers"] == [  # the time says the same, and is left out
        {
            "node": "gpu05",
            "device": "GPU-gpu05-1",
            "gpu": 1,
            "model": "NVIDIA H100 80GB HBM3",
            "case": "blas/gemm/precision=f32,size=1024,transpose=NT",
            "metric": "gflops",
            "labels": {},
            "unit": "GFLOP/s",
            "value": 40_000,
            "median": 50_000,
            "peers": 10,
            "change_percent": -20,
            "sigmas": 45,
            "clues": ["thermal", "power_limit_w 500.0, not 700.0"],
        }
    ]
    for name in ("table", "markdown"):
        text = runner("fleet", "judge", "runs", "--format", name, status=3).stdout
        assert all(part in text for part in ("1 (GPU-gpu05-1)", "40,000", "20.0% worse", "Bad nodes: gpu05"))
    assert runner("fleet", "judge", "runs", "--tolerance", "25%").stdout.endswith("No outliers.\n")


def test_a_node_that_is_slow_throughout_takes_one_row_and_a_uuid_is_cut_short():
    values, _ = speeds(5, nodes=6, gpus=4, cases=2)
    values[1] *= 0.8
    write_fleet("runs", values)
    uuid = "GPU-57edc7c4-3f9e-499e-dd56-99cb594a3f58"
    write_node(
        "runs",
        "x",
        [[1, 1], [1, 1], [1, 1], [1, 0.5]],
        [*(gpu("x", n) for n in range(3)), gpu("x", 3) | {"id": uuid}],
    )
    table = runner("fleet", "judge", "runs", status=3).stdout
    rows = [[cell.strip() for cell in line.split("│")[1:4]] for line in table.splitlines() if "worse" in line]
    assert rows == [["x", "3 (GPU-57edc7c4)", "1"], ["n0001", "all 4", "2"]]


def test_figures_that_scatter_too_widely_give_no_clean_bill():
    write_fleet("runs", one_gpu_nodes(0.3, 0.6, 1, 1.5, 2))
    *_, unchecked, verdict = runner("fleet", "judge", "runs", status=1).stdout.splitlines()
    assert unchecked.endswith("judged: n[0000-0001,0003-0004]") and verdict.startswith("The check failed")


@pytest.mark.parametrize(
    ("values", "status", "bad", "unchecked"),
    [
        ((100, 100, 10, 10), 3, "23", ""),
        ((100, 101, 99, 50, 51, 49), 3, "345", ""),
        ((100, 100, 75, 75), 1, "", "23"),
        ((100, 10, 10, 10), 1, "", "0"),
        ((100, 95, 90, 97), 0, "", ""),
    ],
)
def test_a_fleet_that_splits_in_two_never_passes(values, status, bad, unchecked):
    found = judged_speeds(one_gpu_nodes(*values))
    assert (found.exit_status, found.bad_nodes, found.unchecked_nodes) == (status, {*bad}, {*unchecked})


@given(st.lists(st.floats(0.01, 100), min_size=2, max_size=20))
def test_no_fleet_passes_with_a_device_past_the_ceiling(values):
    if min(values) < 0.79 * np.median(values):
        assert judged_speeds(one_gpu_nodes(*values)).exit_status


def judged_metric(values, better):
    nodes = {}
    for number, value in enumerate(values):
        metric = {"name": "errors", "value": value, "unit": "", "better": better, "labels": {}}
        nodes[str(number)] = [gpu(number, 0)], [result(gpu(number, 0), 0, 1, metrics=[metric])]
    return judged(nodes)


@pytest.mark.parametrize("values", [(0, 40), (0, 0, 0, 40), (0, 0, 40, 40), (*[0] * 30, 40), (0, 0, 0)])
def test_a_counter_above_a_median_of_zero_is_an_outlier(values):
    found = judged_metric(values, "lower")
    assert found.bad_nodes == {str(number) for number, value in enumerate(values) if value}
    assert (found.series[0].limit, found.problems) == (0, ())
    assert ("0 to 40" in fleet_formats.table(found)) == (40 in values)


def test_negative_figures_are_compared_and_get_a_limit_on_their_worse_side():
    found = judged_metric([*[-10] * 9, -20], "higher")
    assert found.bad_nodes == {"9"} and -11 < found.series[0].limit < -10


def test_a_metric_with_no_direction_is_never_judged_and_gives_no_limit():
    found = judged_metric((1, 1, 1, 50), "none")
    assert (found.exit_status, found.series) == (0, ())


def test_a_device_that_lacks_a_case_or_a_metric_of_its_peers_fails_the_check():
    nodes = {n: ([gpu(n, 0)], [result(gpu(n, 0), case, 1000) for case in range(3)]) for n in "abcd"}
    del nodes["a"][1][1:]
    nodes["b"][1][0]["metrics"].pop()
    found = judged(nodes)
    assert (found.exit_status, found.bad_nodes, found.unchecked_nodes) == (1, set(), {"a", "b"})
    assert kinds(found)["a", "uncompared"].endswith("was not run (and 1 more)")
    assert "has no time measured as on its peers" in kinds(found)["b", "uncompared"]


def test_a_whole_node_case_is_expected_once_from_each_node():
    nodes = {n: equipped(n, [gpu(n, 0), gpu(n, 1)])[n] for n in "abc"}
    for n in "ab":
        nodes[n][1].append(result(gpu(n, 0), 1, 1000, details={"scope": "node"}))
    assert [(problem.node, problem.gpu) for problem in judged(nodes).problems] == [("c", None)]


def test_a_case_that_most_peers_skipped_fails_the_check_and_accuses_nobody():
    skipped = {"status": "skipped", "reason": "no such program"}
    nodes = {n: ([gpu(n, 0)], [result(gpu(n, 0), 0, 1, **(skipped if n > "b" else {}))]) for n in "abcde"}
    assert (judged(nodes).exit_status, judged(nodes).bad_nodes) == (1, set())


def test_bad_nodes_are_printed_as_a_host_list():
    values, _ = speeds(3, nodes=30, gpus=2, cases=2)
    values[[3, 4, 5, 27], 1] *= 0.8
    write_fleet("runs", values)
    assert runner("fleet", "judge", "runs", "--format", "hosts", status=3).stdout == "n[0003-0005,0027]\n"


def kinds(assessment):
    return {(problem.node, problem.kind): problem.reason for problem in assessment.problems}


def equipped(node, devices):
    return {node: (devices, [result(device, 0, 1000) for device in devices])}


def test_fewer_gpus_no_gpu_and_another_driver_are_named_among_like_nodes():
    nodes = {}
    for node in "abc":
        nodes |= equipped(node, [gpu(node, index) for index in range(8)])
    for node in "xy":  # another model may have another count and driver
        nodes |= equipped(node, [gpu(node, index, "a100", "535.1") for index in range(4)])
    nodes |= equipped("short", [gpu("short", index) for index in range(7)])
    nodes |= equipped("old", [gpu("old", index, driver="570.1") for index in range(8)])
    nodes |= equipped("bare", [gpu("bare", 0) | {"vendor": "cpu", "name": "Xeon", "families": ["cpu"]}])
    assessment = judged(nodes)
    assert kinds(assessment) == {
        ("short", "gpus"): "has 7 GPUs, none at 0000:08:00.0; most NVIDIA H100 80GB HBM3 nodes have 8",
        ("old", "driver"): "has driver 570.1; most NVIDIA H100 80GB HBM3 nodes have 580.65.06",
        ("bare", "gpus"): "found no GPU, and measured its CPU",
    }
    assert (assessment.exit_status, assessment.bad_nodes) == (3, {"short", "old", "bare"})


def test_gpus_that_most_jobs_could_not_see_fail_the_run_and_accuse_no_node():
    nodes = {node: equipped(node, [gpu(node, 0)])[node] for node in "abc"}
    everywhere, once = (judged(nodes, allotted=dict.fromkeys(short, 8)) for short in ("abc", "a"))
    assert (everywhere.exit_status, everywhere.bad_nodes, len(everywhere.problems)) == (1, set(), 3)
    assert (once.exit_status, once.bad_nodes) == (3, {"a"})


def test_failures_accuse_a_node_only_where_most_nodes_pass():
    nodes = {}
    for node in "abcd":
        device = gpu(node, 0)
        own = {"a": {"status": "failed", "reason": "ECC"}, "b": {"status": "skipped", "reason": "no memory"}}
        nodes[node] = [device], [
            result(device, 0, 1000, **own.get(node, {})),
            result(device, 1, 1000, status="failed", reason="a typo in the config"),
            result(device, 2, 1000, status="skipped", reason="no peer"),
        ]  # fmt: skip
    assessment = judged(nodes)
    assert (assessment.exit_status, assessment.bad_nodes) == (1, {"a", "b"})
    assert kinds(assessment)["b", "skipped"].endswith("no memory")
    assert kinds(assessment)["d", "failed"].endswith("a typo in the config")
