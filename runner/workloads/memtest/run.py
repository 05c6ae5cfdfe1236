"""Runs memory test patterns over most of a device's memory."""

import operator
import random
import time
from functools import reduce

from runner.devices.backends.base import KernelBackend
from runner.devices.peaks import memory_peak
from runner.errors import CaseSkipped, first_few
from runner.harness.bench import Bench
from runner.harness.host_memory import host_budget_bytes, is_host_memory
from runner.model import Case, Findings, Metric
from runner.model.facts import DetailFacts, extended
from runner.workloads.memtest.memory import MAX_COUNTED, Memory, Traffic, scratch_bytes
from runner.workloads.memtest.patterns import PATTERNS
from runner.workloads.memtest.spec import FADE_SECONDS, MIN_BYTES, MemtestParams, MemtestSettings

_FREE_FRACTION = 0.95
# A test of less than this share of a GPU's own memory says so, unless less was asked for.
_NOTABLE_COVERAGE = 0.8
_NAMED_WORDS = 4


def run(case: Case, bench: Bench) -> Findings:
    params, settings = case.params_as(MemtestParams), case.settings_as(MemtestSettings)
    memory = Memory(bench.kernels, _size(bench.kernels, params))
    bench.mark_memory_in_use()
    choices, traffic = random.Random(settings.seed), dict.fromkeys(params.patterns, Traffic())
    end, rounds = time.monotonic() + settings.min_time, 0
    while not rounds or time.monotonic() < end:
        rounds += 1
        for name in params.patterns:
            traffic[name] += memory.perform(PATTERNS[name](choices), params.fade_seconds or FADE_SECONDS)
            if memory.errors()[0]:
                return _failure(memory, name if rounds == 1 else f"{name}, round {rounds}")

    rate = sum(traffic.values(), Traffic()).gb_per_s
    details = DetailFacts(verification={"method": "every word", "bytes": memory.size_bytes, "rounds": rounds})
    if peak := memory_peak(bench.history.first_state):
        details["peak"] = {"of": "memory", "value": round(peak, 1), "percent": round(100 * rate / peak, 1)}
    each = {
        name: {"gb_per_s": round(own.gb_per_s, 1), "seconds": round(own.seconds, 3)}
        for name, own in traffic.items()
    }
    return Findings(
        metrics=(Metric("bandwidth", rate, "GB/s", "higher"),),
        method={"timing": "patterns"},
        details=extended(details, {"patterns": each}),
        notes=(_coverage(bench.kernels, params, memory.size_bytes),),
    )


def _size(backend: KernelBackend, params: MemtestParams) -> int:
    free, scratch = backend.free_bytes(), scratch_bytes(backend)
    if params.size_bytes:
        backend.require_memory(params.size_bytes + scratch)
        return params.size_bytes
    size = min(int(free * (params.free_fraction or _FREE_FRACTION)), free - scratch)
    if is_host_memory(backend):
        size = min(size, host_budget_bytes() - scratch)
    if size < MIN_BYTES:
        raise CaseSkipped(f"too little memory to test: {free / 1e9:,.2f} GB is free")
    return size


def _coverage(backend: KernelBackend, params: MemtestParams, size_bytes: int) -> str:
    total, text = backend.device.memory_bytes, f"tested {size_bytes / 1e9:,.2f} GB"
    if not total or is_host_memory(backend):
        return text
    in_use = size_bytes < _NOTABLE_COVERAGE * total and not (params.size_bytes or params.free_fraction)
    return f"{text}, {size_bytes / total:.0%} of the memory" + ("; the rest was in use" if in_use else "")


def _failure(memory: Memory, pattern: str) -> Findings:
    count, words = memory.errors()
    words.sort()
    listed = [
        {
            "address": f"{address:#x}",
            "offset": f"{word.offset:#x}",
            "expected": f"{word.expected:#010x}",
            "found": f"{word.found:#010x}",
            "bits": f"{word.expected ^ word.found:#010x}",
        }
        for word, address in zip(words, memory.addresses(words), strict=True)
    ]
    bits = reduce(operator.or_, (word.expected ^ word.found for word in words))
    places = {each["address"]: each for each in reversed(listed)}
    shown = (
        "at {address} (offset {offset}) expected {expected}, found {found}".format(**each)
        for each in reversed(places.values())
    )
    reads = f"at least {MAX_COUNTED:,}" if count >= MAX_COUNTED else f"{count:,}"
    reason = f"{pattern}: {reads} wrong read(s), in bits {bits:#010x}: {first_few(shown, _NAMED_WORDS, '; ')}"
    return Findings("failed", reason, details=extended(DetailFacts(), {"wrong_words": listed}))
