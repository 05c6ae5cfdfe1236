"""What a native program's case costs, how fast a long log is read, and how soon too much is refused."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from common import CAPPED, RUNNER, Targets, Timed, timed
from inputs import LOGS

FEW_CASES = 200
# For each case, by the number of cases. The first is a fiftieth of ReFrame's 145 ms on the same 200.
MILLISECONDS = {FEW_CASES: 2.9, 2000: 2}
LOG_MB = 100
CHATTER = (
    "node7:4411:4411 [0] NCCL INFO Channel 03/16 : 0 1 2 3 via P2P/IPC, comm 0x55d0c8 nRanks 08\n",
    "2031-04-05 12:00:01 step 1200, loss is going down, still warming up\n",
    "\x1b[32m[debug]\x1b[0m allocating buffer 17 of 64; size=4096\n",
    "    queue drained\n",
)
METRICS = {"gflops": {"unit": "GFLOP/s", "better": "higher"}}
# How to read the log, and the few lines in it that are not chatter.
READERS = {
    "csv": ({"parse": "csv"}, "n,gflops\n1,12.5\n"),
    "json": ({"parse": "json"}, '{"gflops": 12.5}\n'),
    "regex": ({"pattern": r"(?P<gflops>[\d.]+) GFLOPS"}, "reached 12.5 GFLOPS\n"),
    "rocblas-bench": (None, "M,N,rocblas-Gflops,us\n8,8, 12.5, 3\n"),
    "nvbandwidth": (None, "Running a.\nmemcpy\n   0\n 0 12.50\n\nSUM a 12.50\n"),
    "babelstream": (None, "Function MB/s Min (sec) Max Average\nTriad 12500 1 1 1\n"),
    **{tool: (None, log(1)) for (tool, _), log in LOGS.items() if tool != "rocblas-bench"},
}
# What stands before each line of a log. {} takes the rank, of which the first prints the result.
PREFIXES = {"": "", " with prefixes": "2031-04-05T12:00:01.1234567Z [1,{}]<stdout>:"}
RANKS = 8
# The same trivial cases, with the same figure read from each.
REFRAME_TEST = r"""
import reframe as rfm
import reframe.utility.sanity as sn

@rfm.simple_test
class Trivial(rfm.RunOnlyRegressionTest):
    n = parameter(range(%d))
    valid_systems = valid_prog_environs = ["*"]
    executable, executable_opts = "echo", ["12.5"]

    @sanity_function
    def printed(self):
        return sn.assert_found("12.5", self.stdout)

    @performance_function("GFLOP/s")
    def gflops(self):
        return sn.extractsingle(r"(\S+)", self.stdout, 1, float)
"""


def reframe_cost(folder: Path, program: str, cases: int) -> float:
    """Milliseconds for each case, at its defaults."""
    (test := folder / "trivial.py").write_text(REFRAME_TEST % cases)
    done = timed("env", "-C", folder, f"HOME={folder}", program, "--checkpath", test, "--run")
    assert done.status == 0 and f"Ran {cases}/{cases}" in done.stdout
    return 1000 * done.seconds / cases


def trivial_run(folder: Path, cases: int) -> Timed:
    """Times a whole run of trivial cases, its start and journal included."""
    suite = {"command": ["printf", "n,gflops\\n{{ n }},12.5\\n"], "metrics": METRICS}
    config = folder / "trivial.json"
    config.write_text(json.dumps({"suites": {"s": suite | {"matrix": {"n": {"from": 1, "to": cases}}}}}))
    done = timed(*RUNNER, "run", config, "--results", folder / "results", "--format", "json")
    assert [result["status"] for result in json.loads(done.stdout)["results"]] == ["passed"] * cases
    return done


def write_log(path: Path, result: str, prefix: str) -> None:
    chatter = "".join(prefix.format(rank) + line for rank in range(RANKS) for line in CHATTER)
    result = "".join(prefix.format(0) + line for line in result.splitlines(keepends=True))
    megabyte = chatter * (10**6 // len(chatter))
    with path.open("w") as file:
        for index in range(LOG_MB):
            file.write(megabyte + (result if index == LOG_MB // 2 else ""))


def replay_cost(folder: Path, calls: int) -> Timed:
    """Of a log in which 2,000 shapes take turns."""
    line = "./rocblas-bench -f gemm -r f32_r -m {0} -n 96 -k 64 --lda {0} --ldb 64 --beta 0 --ldc {0}\n"
    with (log := folder / "calls.log").open("w") as file:
        file.writelines(["".join(map(line.format, range(1, 2001)))] * (calls // 2000))
    done = timed(*RUNNER, "replay", log)
    assert done.stdout.count(f"calls: {calls // 2000}}}") == 2000
    return done


def refusals(folder: Path) -> Iterator[tuple[str, Timed]]:
    """Each under a cap of 1 GB."""
    suites = {
        "a template that grows": {
            "command": ["echo", "{{ 9 ** (9 ** 9) }}"],
            "matrix": {"n": {"from": 1, "to": 10**6}},
        },
        "too many figures": {"command": ["seq", "1000000"], "pattern": "(?P<gflops>.+)", "metrics": METRICS},
    }
    for what, suite in suites.items():
        (config := folder / "much.json").write_text(json.dumps({"suites": {"s": suite}}))
        done = timed(*CAPPED, "run", config, "--results", folder / "results")
        assert done.status in (1, 2)
        yield what, done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reframe", metavar="PATH", type=os.path.abspath, help="its program, to run beside")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        costs = {}
        for cases, target in MILLISECONDS.items():
            done = min((trivial_run(folder, cases) for _ in range(3)), key=lambda run: run.seconds)
            costs[cases], cpu = 1000 * done.seconds / cases, 1000 * done.cpu_seconds / cases
            targets.at_most(
                f"each of {cases} trivial commands ({cpu:.2f} ms of CPU)", costs[cases], target, "ms"
            )
        if arguments.reframe:
            theirs = reframe_cost(folder, arguments.reframe, FEW_CASES)
            targets.at_most(
                f"that of {FEW_CASES} beside ReFrame's {theirs:.0f} ms", costs[FEW_CASES], theirs / 50, "ms"
            )
        log, config = folder / "long.log", folder / "long.json"
        for (name, (reading, result)), (kind, prefix) in product(READERS.items(), PREFIXES.items()):
            write_log(log, result, prefix)
            if reading:
                suite = {"command": ["cat", str(log)], "metrics": METRICS, **reading}
                config.write_text(json.dumps({"suites": {"s": suite}}))
                with tempfile.TemporaryDirectory() as results:
                    done = timed(*RUNNER, "run", config, "--results", results, "--format", "json")
            else:
                done = timed(*RUNNER, "parse", name, log, "--format", "json")
            (found,) = json.loads(done.stdout)["results"]
            assert found["status"] == "passed" and (
                found["metrics"][0]["value"] == 12.5 or "12.5" not in result
            )
            what = f"{'run' if reading else 'parse'} {name}, {LOG_MB} MB of output{kind}"
            targets.at_most(f"{what} ({done.cpu_seconds:.1f} s of CPU)", done.seconds, 5, "s")
            targets.at_most(what, done.peak_mb, 200, "MB")
        small, large = (replay_cost(folder, calls) for calls in (100_000, 1_000_000))
        targets.at_most("replay of 1,000,000 calls", large.seconds, 5, "s")
        targets.at_most(
            "replay of ten times the calls, over the smaller", large.seconds / small.seconds, 10, "times"
        )
        for what, done in refusals(folder):
            targets.at_most(f"refusing {what}", done.seconds, 2, "s")
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
