"""Synthetic logs in the shapes of public ones, each with the values that it must give."""

import json
from pathlib import Path

import pytest
import yaml

from runner.workloads.blas import replay

from helpers.standins import parsed

LOGS = Path(__file__).parent / "logs"
EXPECTED = json.loads((LOGS / "expected.json").read_text())


def entries(command):
    return [name for name, entry in EXPECTED.items() if entry["command"].startswith(command)]


def holds(found, wanted):
    return wanted.items() <= dict(found).items()


@pytest.mark.parametrize("name", entries("parse"))
def test_parse(name):
    entry = EXPECTED[name]
    results = parsed(entry["command"].split()[1], LOGS / f"{name}.txt")
    statuses = entry.get("statuses") or ["passed"] * entry["results"]
    assert [result.status for result in results] == statuses, [result.reason for result in results]
    metrics = [metric for result in results for metric in result.metrics]
    for wanted in entry.get("values", ()):
        same = [
            m.value for m in metrics if m.name == wanted["name"] and holds(m.labels, wanted.get("labels", {}))
        ]
        assert wanted["value"] in same
    assert holds(results[0].params, entry.get("params", {}))
    assert results[0].params.keys().isdisjoint(entry.get("not_params", ()))
    for result, word in zip(results, entry.get("mentions", ()), strict=False):
        assert word in [*result.params.values(), *result.details.values()]


@pytest.mark.parametrize("name", entries("replay"))
def test_replay(name):
    suites = yaml.safe_load(replay.read([LOGS / f"{name}.txt"]).config())["suites"]
    cases = [case for suite in suites.values() for case in suite["matrix"]["call"]]
    assert len(cases) == len(EXPECTED[name]["cases"])
    assert all(map(holds, cases, EXPECTED[name]["cases"]))


def changed(name, old, new):
    text = (LOGS / f"{name}.txt").read_text()
    assert old in text
    return text.replace(old, new).encode()


@pytest.mark.parametrize(
    ("tool", "text", "reason"),
    [
        ("rocblas-bench", changed("rocblas-impossible-rate", "gfx1031", "gfx90a"), "no work can have been"),
        ("rocblas-bench", b"a_type,rocblas-Gflops,us,norm_error_1\nf64_r,1,1,0.02\n", "verification failed"),
        ("rocblas-bench", b"M,rocblas-Gflops,us\n8,1,1\nM,rocblas-Gflops,us\n", "before its row"),
        ("hipblaslt-bench", changed("hipblaslt-runs-merged", "620492", "6.2e+07"), "no work can have been"),
        (
            "hipblaslt-bench",
            (LOGS / "hipblaslt-outcome-columns.txt").read_bytes().partition(b"Win")[0],
            "winner",
        ),
        ("clpeak", changed("clpeak-cut-row-passes", " ^C", ""), "is empty"),
        ("clpeak", changed("clpeak-cut-row-passes", "^C", "17"), "middle of a figure"),
        (
            "clpeak",
            changed("clpeak-map-inf", "Kernel launch latency : 31.25 us", "Integer compute (GIOPS)"),
            "no row",
        ),
        ("clpeak", changed("clpeak-xml", "</clpeak>", ""), "cut short"),
        (
            "clpeak",
            changed("clpeak-xml", ">18250.5</metric>", ' status="error" reason="no memory"/>'),
            "no memory",
        ),
        ("nccl-tests", changed("nccl-pasted", "0 OK", "4 FAILED"), "FAILED"),
        (
            "nccl-tests",
            changed("nccl-debug-after-wrong", "      0node", "     10node"),
            "10 elements are wrong",
        ),
        ("rocblas-bench", changed("rocblas-impossible-rate", " gfx1031", ""), "peak is under 200"),
        (
            "rocblas-bench",
            b"N,rocblas-Gflops,rocblas-GB/s,us\n1000000000,2000,1.2e+06,10\n",
            "GB/s is impossible",
        ),
        ("rocblas-bench", b"n1: M,rocblas-Gflops,us\nn1: 8,1,1\nn1: Memory access fault by GPU\n", "fault"),
        ("clpeak", changed("clpeak-cut-row-passes", "enqueueWriteBuffer non-blocking : ", ""), "^C"),
        ("clpeak", changed("clpeak-cut-row-passes", "-blocking : ^C", "-bl"), "is cut short"),
        (
            "nvbandwidth",
            changed("nvbandwidth-no-running-line", "126.75", "126.75\n 0 1\n 0 N/A 9.5"),
            "its sum",
        ),
    ],
    ids=range(18),
)
def test_other_faults_of_these_kinds(tool, text, reason):
    assert any(reason in (result.reason or "") for result in parsed(tool, text))


def test_a_host_whose_name_begins_with_a_digit():
    (result,) = parsed("nccl-tests", changed("nccl-debug-after-wrong", "node-0", "3f2a9c"))
    assert (result.status, result.metrics[-1].value) == ("passed", 38.77)


def test_clpeak_1_as_xml():
    (result,) = parsed(
        "clpeak",
        """
        <clpeak os="Linux x64">
          <platform name="P">
            <device name="D" clock_frequency_unit="MHz">
              <integer_compute unit="gflops">
                <int>12.5</int>
              </integer_compute>
              <kernel_launch_latency unit="us">8.1681</kernel_launch_latency>
            </device>
          </platform>
        </clpeak>""",
    )
    assert [(metric.value, metric.unit) for metric in result.metrics] == [(12.5, "GIOP/s"), (8.1681, "us")]


def test_an_unknown_prefix_is_no_parameter():
    lines = (LOGS / "hipblaslt-outcome-columns.txt").read_text().splitlines()
    (result,) = parsed("hipblaslt-bench", "".join(f"gpu01: {line}\n" for line in lines))
    assert (result.status, result.params["transa"], result.metrics[0].value) == ("passed", "T", 581137)


def test_hipblaslt_runs_whose_solutions_have_rising_numbers():
    first, _, second = (LOGS / "hipblaslt-runs-merged.txt").read_text().rpartition("[0]:")
    results = parsed("hipblaslt-bench", f"{first}[3]:{second}")
    assert [(each.status, each.metrics[0].value) for each in results] == [
        ("passed", 620492),
        ("passed", 282071),
    ]


@pytest.mark.parametrize("message", ["1520.3 enqueue:12 NCCL TRACE", "RCCL INFO"])
def test_other_debug_lines_inside_a_row(message):
    (result,) = parsed("nccl-tests", changed("nccl-debug-after-wrong", "NCCL INFO", message))
    assert (result.status, result.metrics[-1].value) == ("passed", 38.77)


def test_a_collective_is_named_without_its_builds_suffix():
    results = parsed("nccl-tests", changed("nccl-collective-unnamed", "_perf", "_perf_mpi"))
    assert [each.params["collective"] for each in results] == ["all_reduce", "all_gather"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("clpeak-xml", "\n", ""),
        ("clpeak-map-inf", "inf", "1.#J"),
        ("clpeak-2-0-backend-layout", "n D", "n/X D"),
    ],
)
def test_other_spellings_of_a_healthy_clpeak_log(name, old, new):
    (result,), (plain,) = parsed("clpeak", changed(name, old, new)), parsed("clpeak", LOGS / f"{name}.txt")
    assert (result.status, result.metrics) == ("passed", plain.metrics)
