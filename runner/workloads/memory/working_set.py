"""Bandwidth and latency of one working set. Swept over sizes, they step down at each level of cache."""

from functools import partial

import numpy as np

from runner.devices.backends.base import Buffer
from runner.harness.bandwidth import cache_notes, findings, in_memory, with_details
from runner.harness.bench import Bench
from runner.harness.chase import Chase
from runner.harness.launches import ceiling
from runner.harness.pattern import PIECE_BYTES, Patterns
from runner.model import Case, Findings
from runner.workloads.memory.passes import Passes, looping_shape
from runner.workloads.memory.spec import WorkingSetParams

_BLOCKS_PER_UNIT = 4  # few enough that all run at once
# A GPU's first-level caches start each launch empty, so a launch circles a small set many times.
_TILES_PER_BLOCK = 256
_SMALL_SET_BYTES, _SMALL_SET_LOADS, _LOADS = 2**18, 2**17, 2**13


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(WorkingSetParams)
    size = params.size_bytes // PIECE_BYTES * PIECE_BYTES
    bench.kernels.require_memory(size)
    measure = _latency if params.test == "latency" else _bandwidth
    return measure(case, bench, bench.kernels.allocate(size))


def _bandwidth(case: Case, bench: Bench, buffer: Buffer) -> Findings:
    backend, size = bench.kernels, buffer.size_bytes
    shape, tiles = looping_shape(backend, "uint4"), size // PIECE_BYTES
    assert shape.tile * 16 == PIECE_BYTES
    blocks = backend.compute_units * (1 if shape.threads == 1 else _BLOCKS_PER_UNIT)
    # Past the cache the set is read just once: a block that caught up with another would hit on its lines.
    steps = max(ceiling(tiles, blocks), 0 if size > backend.cache_bytes else _TILES_PER_BLOCK)
    patterns, passes = Patterns(backend), Passes(backend, "read", "uint4", [shape], "laps")
    patterns.fill(buffer, 1)
    bound = partial(passes.bind, shape, (blocks, shape.threads), a=buffer, count=size // 16, steps=steps)
    visited = ((np.arange(blocks) * tiles // blocks)[:, None] + np.arange(steps)) % tiles
    check = partial(passes.check_read, bound, int(patterns.sums(size, 1)[visited].sum()), "the working set")
    # A cache runs on the core clock.
    timing = bench.time(
        case, [bound()], load="compute" if size <= backend.cache_bytes else "memory", check=check
    )
    check()
    return in_memory(bench, timing, blocks * steps * PIECE_BYTES, size)


def _latency(case: Case, bench: Bench, buffer: Buffer) -> Findings:
    backend, size = bench.kernels, buffer.size_bytes
    chase = Chase(backend, buffer, _SMALL_SET_LOADS if size <= _SMALL_SET_BYTES else _LOADS, scattered=True)
    if size <= 2 * backend.cache_bytes:  # one lap leaves the cache as every later lap finds it
        chase.walk(chase.nodes)()
    timing = bench.time(case, [chase.launch], load="light", check=chase.check)
    chase.check()
    found = findings(timing, timing.duration("latency", chase.loads))
    return with_details(found, *cache_notes(bench, size), fits_in_cache=size <= backend.cache_bytes)
