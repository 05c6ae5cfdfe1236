"""ALICE O2's GPU memory benchmark."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from runner.model import Case, Params
from runner.programs.log import Log
from runner.programs.numbers import GB_PER_GIB, NUMBER
from runner.programs.section import BANDWIDTH, Section, check_count
from runner.programs.tool import Command, Tool, extra_flags, options

_PROGRAMS = {"nvidia": "o2-gpu-memory-benchmark-cuda", "amd": "o2-gpu-memory-benchmark-hip"}
_LABELS = ("type", "test", "mode", "pool")
_FLAGS = {
    **{"type": "--kind", "test": "--test", "mode": "--mode", "pool": "--blockPool"},
    **{"chunk_gib": "--chunkSize", "memory_fraction": "--freeMemFraction", "device": "--device"},
    **{"blocks": "--blocks", "threads": "--threads", "thread_fraction": "--threadPool"},
    **{"launches": "--launches", "runs": "--nruns", "streams": "--streams", "prime": "--prime"},
    **{"inspect": "--inspect", "raw": "--raw"},
}
_POOLS = {"single": "sb", "multiple": "mb", "all": "ab", "manual": "cb"}
_DECORATION = " │├└◈\ufffd?-"
_TYPE = re.compile(r"(\w+) (?:random )?\w+ benchmark with")
_TEST = re.compile(r"(seq|con|dis)\w+ (random )?(\w+) (single|multiple|all|manual) block\(s\) \((\d+)/")
_RATE = re.compile(
    r"(?:(\d{1,9})/\d+: \[.*?\)|(total throughput(?: with host time)?|throughput):) (\S+) GB/s"
)
_RAW = re.compile(rf"(\d+)\t(\d+)\t({NUMBER})\t{NUMBER}\t{NUMBER}\s*$")
_BLOCKS = re.compile(r"blocks per kernel: (\d+)|Warning: Sum of used blocks \((\d+)\).*\((\d{1,9})\)")
_LINES = (
    rf"[{_DECORATION}]*+(?:\w+ (?:random )?\w+ (?:benchmark with|\w+ block\(s\))|\d+/\d+: \[|\d+\t\d+\t"
    r"|total throughput|throughput:|blocks per kernel|Warning: Sum|done\s*$)"
)
_NAMES = {"total throughput": "summed_bandwidth", "total throughput with host time": "host_timed_bandwidth"}
# Launch errors go unchecked, and a kernel that never ran seems very quick. No memory comes near this.
_IMPOSSIBLE_GB_PER_S = 100_000


def _chunks(params: Params) -> list[tuple[float, float]]:
    pairs = (word.split(":") for word in params.get("chunks", "").split())
    return sorted((float(start), float(size)) for start, size in pairs)


def _starves_a_chunk(params: Params, blocks: int) -> bool:
    """Distributed mode rounds each chunk's share of the blocks down, and counts its bytes regardless."""
    sizes = [size for _, size in _chunks(params)]
    return bool(sizes) and min(sizes) * blocks < sum(sizes)


def _check(params: Params) -> None:
    chunks, prime, pool = _chunks(params), params.get("prime"), params["pool"]
    if params["test"] in ("rread", "rwrite", "rcopy") and not prime:
        raise ValueError("the random tests need a prime, such as 1000003")
    if prime and any(prime % divisor == 0 for divisor in range(2, math.isqrt(prime) + 1)):
        raise ValueError(f"prime is {prime}, which is not one")
    if params.get("chunk_gib", 1) % 1:
        raise ValueError("with a fractional chunk_gib the program hangs or overlaps chunks; use chunks")
    if chunks and "chunk_gib" in params:
        raise ValueError("chunk_gib has no effect beside chunks")
    if any(size <= 0 for _, size in chunks) or any(a[0] + a[1] > b[0] + 1e-9 for a, b in pairwise(chunks)):
        raise ValueError("chunks must not be empty or overlap")
    if pool == "cb" and "blocks" not in params:
        raise ValueError("pool cb needs blocks")
    if params.get("threads", 1024) * params.get("thread_fraction", 1) < 1:
        raise ValueError("thread_fraction leaves no thread")
    if params["mode"] == "dis":
        blocks = {"sb": 1, "cb": params.get("blocks")}.get(pool)
        if (not chunks and pool in ("sb", "mb")) or (blocks and _starves_a_chunk(params, blocks)):
            raise ValueError(
                f"mode dis with pool {pool} would leave chunks without a block, and report a rate for work "
                "that never ran; use pool ab, or name fewer chunks"
            )


class _Test:
    """One type, test, mode and pool, over all its runs."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.section = Section(dict(labels))
        self._labels = labels
        self._rates: dict[tuple[str, str], list[str]] = {}
        self._count = 0

    def add(self, name: str, chunk: str, rate: str) -> None:
        self._count += 1
        check_count(self._count)
        self._rates.setdefault((name, "all" if self._labels.get("mode") == "dis" else chunk), []).append(rate)

    def count_blocks(self, found: re.Match[str], params: Params) -> None:
        if "0" in (found[1], found[2]) or (found[3] and _starves_a_chunk(params, int(found[3]))):
            self.section.fail("a chunk got no block, so the rate counts work that never ran")
        elif found[2]:
            self.section.notes.append(f"used {found[2]} of {found[3]} blocks")

    def finish(self) -> Section:
        section = self.section
        for (name, chunk), rates in self._rates.items():
            quantity = replace(BANDWIDTH.times(GB_PER_GIB), name=name)  # its GB/s are GiB/s
            section.add(quantity, *rates, labels=self._labels | {"chunk": chunk})
        if any(
            metric.value > _IMPOSSIBLE_GB_PER_S and metric.name == "bandwidth" for metric in section.metrics
        ):
            section.fail("the rate is impossibly high, so the kernel cannot have run")
        if section.problem:
            section.metrics.clear()
        elif not section.metrics:
            section.fail("the test started, but printed no rate")
        return section


class O2Benchmark(Tool):
    vendors = ("nvidia", "amd")
    failures = (
        r"^(?:error: |Prime number must|Invalid prime|Unkonwn |Manual pool|Failed to conf|Error pars)",
    )

    def command(self, case: Case, vendor: str) -> Command:
        params = dict(case.params)
        _check(params)
        if params["pool"] != "cb":
            params.pop("blocks", None)
        chunks = ["--arbitrary", *params["chunks"].split()] if "chunks" in params else []
        programs = [_PROGRAMS[vendor]] if vendor in _PROGRAMS else [*_PROGRAMS.values()]
        return Command(programs, [*options(params, _FLAGS), *chunks, *extra_flags(params)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        params = cases[0].params if cases else {}
        asked = {key: params[key] for key in _LABELS if key in params}
        test: _Test | None = None
        kind, unfinished, blocks = "", False, None
        for line in log.lines(_LINES):
            line = line.lstrip(_DECORATION)
            started, raw = _TEST.match(line), _RAW.match(line)
            if (started and started[5] == "1") or (raw and (not test or raw.group(1, 2) == ("0", "0"))):
                if test:
                    yield test.finish()
                test = _Test(_labels(kind, started) if started else asked)
            if found := _BLOCKS.match(line):
                blocks = found
            elif found := _TYPE.match(line):
                kind, unfinished = found[1], True
            elif line.startswith("done"):
                unfinished = False
            elif test and (rate := raw or _RATE.match(line)):
                if blocks:  # told just before the rate
                    test.count_blocks(blocks, params)
                blocks = None
                if raw:
                    test.add("bandwidth", raw[2], raw[3])
                else:
                    test.add(
                        _NAMES.get(rate[2], "bandwidth"), str(int(rate[1]) - 1) if rate[1] else "all", rate[3]
                    )
        if test:
            if blocks:  # the warning goes to stderr, so it can also come just after
                test.count_blocks(blocks, params)
            yield test.finish()
        if unfinished:
            yield Section(problem="the output ends before the benchmark is done")


def _labels(kind: str, started: re.Match[str]) -> dict[str, str]:
    test = ("r" if started[2] else "") + started[3]
    return dict(zip(_LABELS, (kind, test, started[1], _POOLS[started[4]]), strict=True))


TOOL = O2Benchmark()
