"""ALICE O2's GPU memory benchmark."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, choice, flag, integer, number, text
from runner.model import Case
from runner.programs.log import Log
from runner.programs.numbers import GB_PER_GIB, NUMBER
from runner.programs.section import BANDWIDTH, Section, check_count
from runner.programs.tool import Command, DeviceNumber, Flags, Hardware, Tool, extra_flags, options
from runner.spec.workload import known_tool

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


_GIB = r"(\d+\.?\d*|\.\d+)"


class O2Params(Declared):
    type: Annotated[
        str,
        choice(
            "The element type; char, int and ulong are for builds before October 2024.",
            *("int8_t", "int32_t", "uint64_t", "int4", "char", "int", "ulong"),
        ),
        IN_EVERY_ID,
    ] = "int4"
    test: Annotated[
        str,
        choice("The access; r is for random.", "read", "write", "copy", "rread", "rwrite", "rcopy"),
        IN_EVERY_ID,
    ] = "read"
    mode: Annotated[
        str,
        choice(
            "How chunks are run.",
            *("seq", "con", "dis"),
            aliases={"sequential": "seq", "concurrent": "con", "distributed": "dis"},
        ),
        IN_EVERY_ID,
    ] = "seq"
    pool: Annotated[
        str,
        choice(
            "Blocks in a kernel: one, a share of the multiprocessors, all of them, or `blocks`.",
            *("sb", "mb", "ab", "cb"),
            aliases={"single": "sb", "multiple": "mb", "all": "ab", "manual": "cb"},
        ),
        IN_EVERY_ID,
    ] = "ab"
    chunks: Annotated[
        str | None,
        text("Ranges as start:size in GiB, such as '0:1 2:1'.", pattern=f"^{_GIB}:{_GIB}( +{_GIB}:{_GIB})*$"),
    ] = None
    chunk_gib: Annotated[
        float | None, number("Without chunks, cut all memory into pieces of this size.", exclusiveMinimum=0)
    ] = None
    memory_fraction: Annotated[
        float | None, number("The share of free memory to take.", exclusiveMinimum=0, maximum=1)
    ] = None
    blocks: Annotated[int | None, integer("Blocks in a kernel, for pool cb.", maximum=2**31 - 1)] = None
    threads: Annotated[int | None, integer("Threads in a block.", maximum=1024)] = None
    thread_fraction: Annotated[
        float | None, number("The share of those threads to use.", exclusiveMinimum=0, maximum=1)
    ] = None
    launches: Annotated[int | None, integer("Timed launches in a run.")] = None
    runs: Annotated[int | None, integer("Runs, of which the median is kept.")] = None
    streams: Annotated[int | None, integer("Streams, for mode con.")] = None
    prime: Annotated[
        int | None,
        integer(
            "The stride of the random tests. With 2 they would touch half the data.", 3, maximum=2**31 - 1
        ),
    ] = None
    inspect: Annotated[bool, flag("Log the chunks' addresses.")] = False
    raw: Annotated[bool, flag("Read six digits, not three; mode con then has no totals.")] = True
    device: DeviceNumber = None
    flags: Flags = None


def _chunks(params: O2Params) -> list[tuple[float, float]]:
    pairs = (word.split(":") for word in (params.chunks or "").split())
    return sorted((float(start), float(size)) for start, size in pairs)


def _starves_a_chunk(params: O2Params, blocks: int) -> bool:
    """Whether a chunk would get no blocks in distributed mode, which would still count its bytes."""
    sizes = [size for _, size in _chunks(params)]
    return bool(sizes) and min(sizes) * blocks < sum(sizes)


def _check(params: O2Params) -> None:
    chunks, prime, pool = _chunks(params), params.prime, params.pool
    if params.test in ("rread", "rwrite", "rcopy") and not prime:
        raise ValueError("the random tests need a prime, such as 1000003")
    if prime and any(prime % divisor == 0 for divisor in range(2, math.isqrt(prime) + 1)):
        raise ValueError(f"prime is {prime}, which is not one")
    if (params.chunk_gib or 1) % 1:
        raise ValueError("with a fractional chunk_gib the program hangs or overlaps chunks; use chunks")
    if chunks and params.chunk_gib:
        raise ValueError("chunk_gib has no effect beside chunks")
    if any(size <= 0 for _, size in chunks) or any(a[0] + a[1] > b[0] + 1e-9 for a, b in pairwise(chunks)):
        raise ValueError("chunks must not be empty or overlap")
    if pool == "cb" and not params.blocks:
        raise ValueError("pool cb needs blocks")
    if (params.threads or 1024) * (params.thread_fraction or 1) < 1:
        raise ValueError("thread_fraction leaves no thread")
    if params.mode == "dis":
        blocks = {"sb": 1, "cb": params.blocks}.get(pool)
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

    def count_blocks(self, found: re.Match[str], params: O2Params) -> None:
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
    params_type = O2Params
    vendors = ("nvidia", "amd")
    failures = (
        r"^(?:error: |Prime number must|Invalid prime|Unkonwn |Manual pool|Failed to conf|Error pars)",
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(O2Params)
        _check(params)
        if params.pool != "cb":
            params = replace(params, blocks=None)
        chunks = ["--arbitrary", *params.chunks.split()] if params.chunks else []
        programs = [_PROGRAMS[hardware.vendor]] if hardware.vendor in _PROGRAMS else [*_PROGRAMS.values()]
        return Command(programs, [*options(vars(params), _FLAGS), *chunks, *extra_flags(params.flags)])

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        params = cases[0].params_as(O2Params) if cases else O2Params()
        asked = {key: getattr(params, key) for key in _LABELS if cases}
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


WORKLOADS = [known_tool("o2-gpu-memory-benchmark", O2Benchmark())]
