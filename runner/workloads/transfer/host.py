"""Copies between host and device, and the latency of reaching one from the other."""

from dataclasses import replace
from functools import lru_cache

from runner.devices.backends.base import Buffer, HostKind, KernelBackend
from runner.devices.numa import near
from runner.harness.bandwidth import findings, in_memory, over_link, with_details
from runner.harness.bench import Bench
from runner.harness.chase import Chase
from runner.harness.pattern import Patterns
from runner.harness.queues import Contended, HostClock
from runner.model import Case, Findings
from runner.workloads.transfer.copies import copier, exchanger, local_copier, require_reach
from runner.workloads.transfer.spec import DEFAULT_BYTES, TransferParams

_KEPT_BYTES = 2**28


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(TransferParams)
    test, size = params.test, params.size_bytes or DEFAULT_BYTES.get(params.test, 0)
    with near(bench.backend.device) as numa:
        if test == "launch_latency":
            found = _launch_latency(case, bench)
        elif test == "host_device_latency_sm":
            found = _host_latency(case, bench, size)
        else:
            found = _copy(case, bench, size)
    if not numa:
        return found
    notes = [] if numa["bound"] else ["no core of the GPU's NUMA node was allowed"]
    return with_details(found, *notes, numa=numa)


@lru_cache(maxsize=2)
def _kept(backend: KernelBackend, size: int, kind: HostKind, _slot: int) -> Buffer:
    return backend.allocate_host(size, kind)


def _host_buffer(backend: KernelBackend, size: int, kind: HostKind, slot: int) -> Buffer:
    """Returns host memory, which the next case may reuse: pinning it takes longer than measuring."""
    return _kept(backend, size, kind, slot) if size <= _KEPT_BYTES else backend.allocate_host(size, kind)


def _copy(case: Case, bench: Bench, size: int) -> Findings:
    params = case.params_as(TransferParams)
    backend, test, patterns = bench.kernels, params.test, Patterns(bench.kernels)
    kind, local, both = params.host_memory, "local" in test, "bidirectional" in test
    engine = "sm" if test.endswith("_sm") else "ce"
    if engine == "sm":
        require_reach(backend)
    backend.require_memory((2 + both) * size)  # one more than is copied, to check the host's through

    def pair(seed: int, to_device: bool) -> tuple[Buffer, Buffer]:
        ends = (
            backend.allocate(size),
            backend.allocate(size) if local else _host_buffer(backend, size, kind, seed),
        )
        target, source = ends if to_device else ends[::-1]
        patterns.fill(target, 0)
        patterns.fill(source, seed)
        return target, source

    inward = test.startswith("host")
    pairs = [pair(1, inward), *([pair(2, not inward)] if both else [])]

    def check() -> None:
        for seed, (target, _) in enumerate(pairs, start=1):
            patterns.check(target, seed, "the copy" if seed == 1 else "the opposing copy")

    if local:
        timing = bench.time(case, [local_copier(backend, *pairs[0])], load="memory", check=check)
    elif both and engine == "sm":
        timing = bench.time(case, [exchanger(backend, *pairs)], load="light", check=check)
    else:
        launch, *opposing = [copier(backend, engine, *ends) for ends in pairs]
        contended = Contended(backend, [(backend.side_queue(), opposing[0])]) if both else None
        queue = HostClock(backend) if kind == "pageable" else contended
        timing = bench.time(case, [launch], queue, "light", check=check)
    check()

    found = in_memory(bench, timing, size, 2 * size, passes=2) if local else over_link(bench, timing, size)
    return replace(found, method={**found.method, "size_bytes": size})


def _host_latency(case: Case, bench: Bench, size: int) -> Findings:
    require_reach(bench.kernels)
    chase = Chase(bench.kernels, bench.kernels.allocate_host(size))
    timing = bench.time(case, chase.from_every_side(), load="light", check=chase.check)
    chase.check()
    return findings(timing, timing.duration("latency", chase.loads))


def _launch_latency(case: Case, bench: Bench) -> Findings:
    backend = bench.kernels
    launch, synchronize = backend.empty_kernel(), backend.synchronize

    def round_trip() -> None:
        launch()
        synchronize()

    waited = bench.time(case, [round_trip], HostClock(backend), "light")
    queued = bench.time(case, [launch], load="light")
    return findings(waited, waited.duration("latency"), queued.duration("queued_launch"))
