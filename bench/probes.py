"""The built-in probes beside their peers on one GPU, or each config's wall time on PoCL.

python bench/probes.py [--nvbandwidth PATH] [--o2 PATH] [--babelstream PATH] [--results DIR]
"""

import argparse
import csv
import json
import os
import re
import sys
import tempfile
from statistics import geometric_mean, median

from common import RUNNER, Targets, run_json, timed

CONFIGS = ("memory", "transfer", "transfer-sizes", "shared-memory", "module-load", "health", "soak")
TESTS = ("read", "write", "copy")
O2_TYPES = {"int8_t": 1, "int32_t": 4, "uint64_t": 8, "int4": 16}
# With one GPU, nvbandwidth's tests of all GPUs are its tests of that one.
ONE_GPU = {"all_to_host": "device_to_host", "host_to_all": "host_to_device"}


class Comparison(Targets):
    def __init__(self, results: str | None) -> None:
        super().__init__()
        self._results = ["--results", results] if results else []

    def run(self, config: str, *arguments: str) -> tuple[float, list[dict]]:
        seconds, run = run_json(config, *arguments, *self._results)
        failed = [result for result in run["results"] if result["status"] not in ("passed", "skipped")]
        for result in failed:
            print(f"FAILED {result['id']}: {result['reason']}")
        self.missed |= bool(failed)
        return seconds, [result for result in run["results"] if result["status"] == "passed"]

    def bandwidths(self, *arguments: str) -> dict[tuple[str, int], dict]:
        _, results = self.run("memory", "--filter", "bandwidth", *arguments)
        return {(r["params"]["test"], r["params"]["element_bytes"]): r for r in results}


def value(result: dict) -> float:
    return result["metrics"][0]["value"]


def transfers(compare: Comparison, nvbandwidth: str | None) -> None:
    """Like nvbandwidth's, our figure is a median of three: a host that others share disturbs the link."""
    walls, runs = zip(*(compare.run("transfer", "--backend", "cupy") for _ in range(3)), strict=True)
    seconds, alike = median(walls), zip(*runs, strict=True)
    ours = {rs[0]["params"]["test"]: median(map(value, rs)) for rs in alike if rs[0]["suite"] != "pageable"}
    for result in compare.run("transfer", "--backend", "opencl", "--filter", "pinned")[1]:
        test = result["params"]["test"]
        compare.at_least(f"OpenCL {test}", value(result), 0.95 * ours[test], "GB/s")
    if not nvbandwidth:
        return
    peer = timed(nvbandwidth)
    compare.at_most(
        f"transfer's wall time (nvbandwidth {peer.seconds:.1f} s)", seconds, peer.seconds / 6, "s"
    )
    theirs = dict(re.findall(r"^SUM (\w+) ([\d.]+)", peer.stdout, re.MULTILINE))
    twins = {name: re.sub("|".join(ONE_GPU), lambda match: ONE_GPU[match[0]], name) for name in theirs}
    noise = max(abs(float(theirs[name]) / float(theirs[twin]) - 1) for name, twin in twins.items())
    print(f"nvbandwidth's two figures for one measurement differ by up to {noise:.1%}")
    for name, figure in theirs.items():
        mine = ours[twins[name]]
        if "latency" in name:
            difference = abs(mine * 1000 / float(figure) - 1) * 100
            compare.at_most(f"{name}, {mine * 1000:.0f} against {figure} ns", difference, 5, "% apart")
        else:
            compare.at_least(f"{name} (nvbandwidth {figure})", mine, 0.98 * float(figure), "GB/s")


def o2_rates(o2: str) -> dict[tuple[str, int], float]:
    """GB/s, as medians. O2 frees its memory between types, and the driver's wiping slows the next run."""
    runs = 3
    options = ["-t", *TESTS, "-k", *O2_TYPES, "-m", "seq", "-b", "ab", "-a", "0:1", "--raw"]
    lines = timed(o2, *options, "-f", 0.02, "-l", 100, "-n", runs).stdout.splitlines()
    rates = [float(line.split("\t")[2]) * 2**30 / 1e9 for line in lines if "\t" in line]
    keys = [(test, size) for size in O2_TYPES.values() for test in TESTS]
    return dict(zip(keys, (median(rates[i : i + runs]) for i in range(0, len(rates), runs)), strict=True))


def memory(compare: Comparison, o2: str | None) -> None:
    peak, opencl = compare.bandwidths("--backend", "cupy"), compare.bandwidths("--backend", "opencl")
    for key, result in peak.items():
        compare.at_least(
            f"OpenCL {key} (CuPy {value(result):.0f})", value(opencl[key]), 0.95 * value(result), "GB/s"
        )
    theirs = o2_rates(o2) if o2 else {}
    if theirs:
        gain = geometric_mean(value(peak[key]) / rate for key, rate in theirs.items())
        compare.at_least("peak over O2's ab, geometric mean", gain, 1.5, "x")
        for key, result in compare.bandwidths(
            "--backend", "cupy", "--set", "suites.bandwidth.matrix.pool=all"
        ).items():
            difference = abs(value(result) / theirs[key] - 1) * 100
            compare.at_most(
                f"O2's shape {key}, {value(result):.0f} against {theirs[key]:.0f}", difference, 10, "% apart"
            )
    for (test, size), result in peak.items():
        if test == "copy" or size == 1:
            continue
        # 95% of the pins is within reach of an H100's HBM3; elsewhere the best peer sets the bar.
        bar = result["details"]["peak"]["value"]
        if round(bar) == 3352:
            compare.at_least(f"{test} of {size} bytes", value(result), 0.95 * bar, "GB/s")
        elif theirs:
            best = max(rate for key, rate in theirs.items() if key[0] == test)
            compare.at_least(
                f"{test} of {size} bytes, {value(result) / bar:.1%} of peak", value(result), best, "GB/s"
            )


def stream(compare: Comparison, babelstream: str) -> None:
    lines = timed(babelstream, "--arraysize", 2**27, "--csv").stdout.splitlines()
    theirs = {row[0].lower(): float(row[4]) / 1000 for row in csv.reader(lines) if row[1:2] == ["100"]}
    for result in compare.run("memory", "--filter", "stream", "--backend", "cupy")[1]:
        test = result["params"]["test"]
        compare.at_least(
            f"STREAM {test} against BabelStream's best launch", value(result), theirs[test], "GB/s"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--nvbandwidth", "--o2", "--babelstream", "--results"):
        parser.add_argument(option)
    arguments = parser.parse_args()
    compare = Comparison(arguments.results)
    devices = json.loads(timed(*RUNNER, "devices", "--format", "json").stdout)["devices"]
    if devices[0]["vendor"] == "cpu":
        for config in CONFIGS:
            with tempfile.TemporaryDirectory() as os.environ["POCL_CACHE_DIR"]:  # as on a first run
                compare.at_most(f"{config} on PoCL", compare.run(config)[0], 40, "s")
        return compare.missed
    print(devices[0]["name"])
    compare.at_most("health", compare.run("health")[0], 10, "s")
    transfers(compare, arguments.nvbandwidth)
    memory(compare, arguments.o2)
    if arguments.babelstream:
        stream(compare, arguments.babelstream)
    return compare.missed


if __name__ == "__main__":
    sys.exit(main())
