"""Transfers among devices: on PoCL's, and as far as one GPU can show them."""

from dataclasses import replace

import pytest

from runner.devices.backends import open_backend
from runner.devices.sensors import sensors_of
from runner.errors import CaseFailed
from runner.harness.bench import Bench
from runner.model import Case
from runner.model.settings import TimedSettings
from runner.workflow.machine import Machine
from runner.workloads.transfer import node as node_transfer
from runner.workloads.transfer.spec import LATENCY, NODE_TESTS

from helpers.fleets import gpu, result, write_run
from support import runner, runner_json

ON_POCL = ["run", "multi-gpu", "--family", "cpu", "--set", "defaults.max_time=0.02"]
SMALL = [
    word for suite in ("host", "peers", "fan") for word in ("--set", f"suites.{suite}.matrix.size_bytes=1MiB")
]
PEER_TESTS = [test for test in NODE_TESTS if "host" not in test]


def pocl(count):
    return {"POCL_DEVICES": " ".join(["pthread"] * count)}


def by_test(run):
    return {each["params"]["test"]: each for each in run["results"]}


def cells(found, name):
    return {
        (m["labels"]["row"], m["labels"]["column"]): m["value"] for m in found["metrics"] if m["name"] == name
    }


def test_every_test_gives_its_matrix_on_two_devices():
    results = by_test(runner_json(*ON_POCL, *SMALL, "--device", "all", env=pocl(2)))
    assert sorted(results) == sorted(NODE_TESTS) and len(NODE_TESTS) == 25
    for test, found in results.items():
        name, worst = ("latency", max) if test == LATENCY else ("bandwidth", min)
        matrix, row = cells(found, name), "host" if "host" in test else "all"
        expected = {("0", "1"), ("1", "0")} if test.startswith("device") else {(row, "0"), (row, "1")}
        assert (found["status"], matrix.keys(), found["method"]["devices"]) == ("passed", expected, 2), test
        assert (found["metrics"][0]["name"], found["metrics"][0]["value"]) == (
            f"worst_{name}",
            worst(matrix.values()),
        )
        if test.startswith("device_to_device_bidirectional"):
            assert cells(found, "total_bandwidth") == dict.fromkeys(expected, sum(matrix.values()))


def test_a_list_of_devices_keeps_the_others_out():
    run = runner_json(
        *ON_POCL, *SMALL, "--filter", "*to_device_memcpy_read_ce*", "--device", "0,2", env=pocl(3)
    )
    (found,) = run["results"]
    assert cells(found, "bandwidth").keys() == {("0", "2"), ("2", "0")}
    assert found["details"]["devices"] == {"0": "cpu", "2": "cpu:2"}


def check_one_device(results):
    assert {results[test]["reason"] for test in PEER_TESTS} == {"needs a second GPU"}
    assert all(results[test]["status"] == "skipped" for test in PEER_TESTS)
    assert all(
        cells(results[test], "bandwidth").keys() == {("host", "0")} for test in {*NODE_TESTS} - {*PEER_TESTS}
    )


def test_one_device_skips_what_needs_a_peer():
    check_one_device(by_test(runner_json(*ON_POCL, *SMALL, env=pocl(1))))


def stand_ins(backend, device, count):
    """Several back ends on one device, each with its own queue, which pass for peers."""
    first = open_backend(backend, device)
    members = (
        [open_backend(backend, device) for _ in range(count)] if backend == "cupy" else first.group([device])
    )
    while len(members) < count:
        members.append(type(first)(device, members[0].target, members[0].context))
    for index, member in enumerate(members):
        member.device = replace(device, index=index)
        member.reach = lambda peer: True
    return Bench(members[0], sensors_of(device)), members


def case(test, size_bytes=2**22 + 48, **settings):
    params = {"test": test} | ({} if test == LATENCY else {"size_bytes": size_bytes})
    return Case("c/s", "c", "s", "node_transfer", params, TimedSettings(**{"max_time": 0.01} | settings))


@pytest.fixture
def three():
    return stand_ins("opencl", Machine().cpus()[0], 3)


@pytest.mark.parametrize(
    ("test", "copies"),
    [
        ("host_to_all_bidirectional_memcpy_ce", 1),
        ("device_to_device_bidirectional_memcpy_write_ce", 1),
        ("all_to_one_read_sm", 2),
        ("one_to_all_write_ce", 2),
        ("one_to_all_read_sm", 2),
    ],
)
def test_bytes_are_counted_as_nvbandwidth_counts_them(three, monkeypatch, test, copies):
    seconds, time = [], Bench.time

    def watched(*arguments, **more):
        timing = time(*arguments)
        seconds.append(timing.estimate.seconds)
        return timing

    monkeypatch.setattr(Bench, "time", watched)
    rates = [m.value for m in node_transfer.measure(case(test), *three).metrics if m.name == "bandwidth"]
    assert [rate * 1e9 * taken for rate, taken in zip(rates, seconds, strict=True)] == pytest.approx(
        [copies * (2**22 + 48)] * len(rates)
    )


@pytest.mark.parametrize(
    ("test", "what"),
    [
        ("device_to_device_memcpy_read_ce", "from GPU 0 to GPU 2"),
        ("device_to_device_memcpy_write_ce", "from GPU 2 to GPU 0"),
        ("all_to_one_write_ce", "from GPU 2 to GPU 0"),
        ("all_to_one_read_ce", "from GPU 0 to GPU 2"),
        ("one_to_all_write_ce", "from GPU 2 to GPU 0"),
        ("one_to_all_read_ce", "from GPU 0 to GPU 2"),
        ("all_to_host_memcpy_ce", "from GPU 2 to the host"),
    ],
)
def test_a_gpu_whose_copies_fall_short_fails_the_case_and_is_named(three, test, what):
    bench, gpus = three
    copy = gpus[2].copy
    gpus[2].copy = lambda target, source: copy(target, source.slice(0, source.size_bytes - 16))
    with pytest.raises(CaseFailed, match=f"wrong data in the copy {what}"):
        node_transfer.measure(case(test), bench, gpus)


def test_pairs_with_no_link_are_left_out_and_counted(three):
    bench, gpus = three
    gpus[0].reach = lambda peer: peer is not gpus[2]
    found = node_transfer.measure(case("device_to_device_memcpy_write_sm"), bench, gpus)
    assert ["".join(m.labels.values()) for m in found.metrics if m.labels] == ["01", "10", "12", "21"]
    assert (found.metrics[-1].name, found.metrics[-1].value) == ("linked_pairs", 2)
    assert "1 of the pairs cannot reach each other's memory" in found.notes


def test_slow_cells_point_to_the_gpu_that_they_share():
    """Synthetic. GPUs 0 and 1 have a faster link on every node, which makes no outlier of the others."""
    for node in "abcdefgh":
        devices, slow = [gpu(node, index) for index in range(4)], {"g": ["23", "32"], "h": ["20", "21", "23"]}
        metrics = [
            {
                "name": "bandwidth",
                "unit": "GB/s",
                "better": "higher",
                "labels": {"row": row, "column": column},
            }
            | {
                "value": 300
                if {row, column} == {"0", "1"}
                else 25
                if row + column in slow.get(node, ())
                else 50
            }
            for row in "0123"
            for column in "0123".replace(row, "")
        ]
        found = result(devices[0], 0, 1, workload="node_transfer", metrics=metrics, details={"scope": "node"})
        write_run("runs", node, devices, [found])
    outliers = runner_json("fleet", "judge", "runs", status=3)["outliers"]
    assert {(each["node"], each["gpu"], each["device"]) for each in outliers} == {
        ("g", None, None),  # one link has two ends
        ("h", 2, "GPU-h-2"),
    }
    assert "row=2" in runner("fleet", "judge", "runs", status=3).stdout


@pytest.mark.gpu
def test_one_gpu_skips_its_peers():
    check_one_device(by_test(runner_json("run", "multi-gpu", "--device", "0")))


# One GPU's copy engine takes three copies to the host in turn, never at once. The test above has those.
@pytest.mark.gpu
@pytest.mark.parametrize("test", [test for test in NODE_TESTS if test in PEER_TESTS or test.endswith("_sm")])
def test_every_test_records_and_verifies_on_cupy_with_one_gpu_standing_in_for_three(test):
    bench, gpus = stand_ins("cupy", Machine().survey.gpus[0], 3)
    found = node_transfer.measure(case(test, 2**25 + 48, max_time=0.05), bench, gpus)
    measured = [metric.value for metric in found.metrics if metric.name in ("bandwidth", "latency")]
    assert len(measured) == (6 if test.startswith("device") else 3) and min(measured) > 0
