"""Every log gives the same results under every kind of line prefix."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.programs import log, prefixes

from helpers import logs, more_logs, tool_logs
from helpers.standins import CAPTURES, figures, parsed

# {n} counts the lines, and {rank} is the rank.
TIMES = {
    "github": "2031-04-05T12:00:{n:02}.3141592Z ",
    "gitlab": "2031-04-05T12:00:{n:02}.314159Z 01O ",
    "containerd": "2031-04-05T12:00:{n:02}.314159265+02:00 stdout F ",
    "gh run view": "bench (gfx942)\tRun it\t2031-04-05T12:00:{n:02}.3141592Z ",
    "jenkins": "12:00:{n:02}  ",
    "jenkins pipeline": "[2031-04-05T12:00:{n:02}.314Z] ",
    "logging": "2031-04-05 12:00:{n:02},314 ",
    "go": "2031/04/05 12:00:{n:02} ",
    "time and tab": "2031-04-05T12:00:{n:02}Z\t",
    "journalctl": "Apr 05 12:00:{n:02} node1 bench[77]: ",
    "spaces": "    ",
    "tab": "\t",
}
LABELS = {
    "open mpi 4": "[1,{rank}]<stdout>:",
    "open mpi 5": "[prterun-node1-77@1,{rank}]<stdout>: ",
    "open mpi with time": "Sat Apr  5 12:00:{n:02} 2031[1,{rank}]<stdout>:",
    "srun": "{rank:2}: ",
    "mpich": "[{rank}] ",
    "torchrun": "[default{rank}]:",
    "kubectl": "[pod/bench-{rank}/main] ",
    "skypilot": "\x1b[36m(worker{rank}, rank={rank}, pid=77, ip=10.0.0.1)\x1b[0m ",
    "compose": "bench-{rank}  | ",
}
PREFIXES = TIMES | LABELS
RATE = {"gflops": {"better": "higher"}}
OWN = [
    ({"metrics": RATE, "labels": ["kernel"]}, "banner\nkernel,gflops\ncopy,12.5\ndot,3\n"),
    ({"metrics": RATE, "parse": "json"}, '[\n {"gflops": 12.5},\n {"gflops": 3}\n]\n'),
    ({"metrics": RATE, "pattern": r"^(?P<kernel>.+): (?P<gflops>\S+) GFLOPS"}, "copy: 12.5 GFLOPS\n"),
    ({"metrics": RATE, "fail_on": ["^mismatch"]}, "gflops\n5\nmismatch at 3\n"),
    ("rocblas-bench", tool_logs.ROCBLAS_YAML + "Memory access fault by GPU node-2\n"),
    ("hipblaslt-bench", tool_logs.HIPBLASLT_600 + tool_logs.HIPBLASLT_1500),
    ("rocfft-bench", logs.ROCFFT),
    ("nccl-tests", logs.NCCL),
    ("nvbandwidth", logs.NVBANDWIDTH_PEERS),
    ("nvbandwidth", tool_logs.NVBANDWIDTH_0_5_JSON),
    ("ze_peak", logs.ZE_PEAK),
    ("hipPerfModuleLoad", logs.MODULE_LOAD),
    ("clpeak", logs.CLPEAK_2),
]
TOOLS = {"o2": "o2-gpu-memory-benchmark", "google": "google-benchmark"}


def captures():
    """Our captures are named after their tools. Those of other projects lie in folders that are."""
    found = [(path.name.partition("_")[0], path) for path in CAPTURES.iterdir()]
    if folder := os.environ.get("RUNNER_CAPTURES"):
        theirs = [path for path in Path(folder).glob("*/*") if not path.name.startswith("own_")]
        found += [
            (path.parent.name, path) for path in theirs if path.parent.name not in ("licenses", "therock")
        ]
    known = [(tool, path) for tool, path in sorted(found) if not tool.startswith("cublas")]
    return [(TOOLS.get(tool, tool), path.read_text()) for tool, path in known]


SAMPLES = OWN + more_logs.BY_TOOL + captures()


def prefixed(text, prefix, rank=0):
    lines = text.splitlines()
    return "".join(f"{prefix.format(n=n % 60, rank=rank)}{line}\n" for n, line in enumerate(lines))


def read(tool, text):
    return [replace(result, started="") for result in parsed(tool, text.encode())]


@cache
def plain(index):
    return read(*SAMPLES[index])


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_every_log_under_a_prefix(prefix):
    for index, (tool, text) in enumerate(SAMPLES):
        assert read(tool, prefixed(text, prefix)) == plain(index), (tool, text[:200])


@settings(max_examples=200)
@given(
    index=st.sampled_from(range(len(SAMPLES))),
    outer=st.sampled_from(list(PREFIXES.values())),
    inner=st.lists(st.sampled_from([each for each in PREFIXES.values() if "Run it" not in each]), max_size=2),
    rank=st.sampled_from([0, 3, 12]),
)
def test_every_log_under_stacked_prefixes(index, outer, inner, rank):
    tool, text = SAMPLES[index]
    assert read(tool, prefixed(text, "".join([outer, *inner]), rank)) == plain(index)


@pytest.mark.parametrize(
    "prefix", ["node01: ", "10.0.0.7: ", TIMES["github"] + "gpu-3.example: " + LABELS["open mpi 4"]]
)
def test_every_known_tools_log_under_a_hosts_name(prefix):
    for index, (tool, text) in enumerate(SAMPLES):
        if isinstance(tool, str):
            assert read(tool, prefixed(text, prefix)) == plain(index), (tool, text[:200])


def test_a_failure_names_its_host():
    text = "".join(prefixed(tool_logs.ROCBLAS_COLUMNS, f"node0{number}: ") for number in (1, 2))
    results = read("rocblas-bench", text + "node02: Memory access fault by GPU node-3\n")
    assert results[0].status == "passed"
    assert results[-1].reason.endswith("Memory access fault by GPU node-3 (node02)")


@pytest.mark.parametrize("label", [*LABELS.values(), "node{rank}: "], ids=[*LABELS, "pdsh"])
def test_the_ranks_lines_are_kept_apart(label, monkeypatch):
    monkeypatch.setattr(log, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(prefixes, "_HELD_IN_MEMORY_BYTES", 100)
    texts = {rank: logs.ROCFFT.replace("0.05", f"0.0{rank + 50}") for rank in (10, 2, 0)}
    lines = [prefixed(text, label, rank).splitlines(keepends=True) for rank, text in texts.items()]
    results = read("rocfft-bench", "".join(line for group in zip(*lines, strict=True) for line in group))
    assert [figures(result)["time"] for result in results] == [50, 52, 60]


@pytest.mark.parametrize(
    "kind", ["open mpi 4", "open mpi with time", "srun", "mpich", "kubectl", "skypilot", "github"]
)
def test_a_prefix_that_recurs_inside_a_row(kind):
    inner = PREFIXES[kind].format(n=0, rank=0)
    text = prefixed(logs.NCCL, PREFIXES[kind]).replace("-1  ", f"-1{inner}  ")
    assert read("nccl-tests", text.replace("  0    2", f"  0{inner}    2")) == read("nccl-tests", logs.NCCL)


@pytest.mark.parametrize("kind", ["open mpi 4", "mpich"])
def test_another_rank_cuts_into_a_row(kind):
    first, second = (LABELS[kind].format(rank=rank) for rank in (0, 1))
    cut = f"52.4{second}node2:7:7 [1] NCCL INFO 1 2 3\n{first}3   52.43"
    text = prefixed(logs.NCCL, LABELS[kind]).replace("52.43   52.43", cut)
    assert read("nccl-tests", text) == read("nccl-tests", logs.NCCL)


def test_a_failure_names_its_rank():
    text = prefixed(tool_logs.ROCBLAS_COLUMNS, LABELS["srun"]) + " 1: Memory access fault by GPU node-3\n"
    assert read("rocblas-bench", text)[-1].reason.endswith("Memory access fault by GPU node-3 (rank 1)")


@pytest.mark.parametrize(
    ("tool", "text", "expected"),
    [
        (
            {"pattern": r"^(?P<gpu>\d+): (?P<gflops>\S+)"},
            "1: 12.5\n0: 3\n",
            {"gflops 1": 12.5, "gflops 0": 3},
        ),
        ({"pattern": r",(?P<rank>\d+)\]<stdout>:(?P<gflops>\S+)"}, "[1,4]<stdout>:3\n", {"gflops 4": 3}),
        ({"pattern": r"^  (?P<gflops>\S+)"}, "  12.5\n", {"gflops": 12.5}),
        ({"pattern": r"^sum (?P<gflops>\S+)"}, "  sum 1\nsum 2\n", {"gflops": 2}),
        ({"labels": ["gpu"]}, "gpu,gflops\n0: H100,12.5\n", {"gflops 0: H100": 12.5}),
        ({}, "+ bench --print gflops\n0: n,gflops\n0: 1,12.5\n", {"gflops": 12.5}),
        ({"require": [r"^\[0\] ok"]}, "[0] gflops\n[0] 12.5\n[0] ok\n", {"gflops": 12.5}),
    ],
)
def test_a_users_program_may_print_what_looks_like_a_prefix(tool, text, expected):
    (result,) = read({"metrics": RATE, **tool}, text)
    assert (result.status, figures(result)) == ("passed", expected)


def test_sruns_label_inside_a_csv_row():
    (result,) = parsed("rocblas-bench", b" 0: M,rocblas-Gflops,us\n 0: 8, 0:  12.5, 3\n")
    assert figures(result) == {"gflops": 12.5, "time": 3}
