"""Copies among a node's GPUs, and between all of them and the host. Each test gives a matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, permutations

import numpy as np

from runner.devices.backends.base import Buffer, KernelBackend
from runner.devices.numa import near
from runner.devices.sensors import sensors_of
from runner.devices.survey import neighbours
from runner.errors import CaseSkipped
from runner.harness.bandwidth import findings, over_link
from runner.harness.bench import Bench
from runner.harness.chase import Chase
from runner.harness.launches import ceiling
from runner.harness.pattern import Patterns
from runner.harness.queues import Contended
from runner.measure.sampling import Launch, Queue
from runner.model import Case, Device, Findings, Metric
from runner.model.facts import DetailFacts, extended
from runner.workloads.transfer.copies import ELEMENT_BYTES, copier, exchanger, require_reach
from runner.workloads.transfer.spec import COPY_BYTES, LATENCY, RING_BYTES, NodeTransferParams

Gpu = KernelBackend
Cell = tuple[str, str, Findings]  # row, column, and what was found there


class _Details(DetailFacts):
    devices: dict[str, str]  # each GPU's id, by its number in the matrix


def run(case: Case, bench: Bench) -> Findings:
    visible = neighbours(bench.backend.device)
    chosen = [device.id for device in bench.node_devices or visible]
    return measure(case, bench, _group(bench.kernels, tuple(d for d in visible if d.id in chosen)))


@cache
def _group(backend: KernelBackend, devices: tuple[Device, ...]) -> list[Gpu]:
    return backend.group(devices)


def measure(case: Case, bench: Bench, gpus: Sequence[Gpu]) -> Findings:
    test = case.params_as(NodeTransferParams).test
    node = _Node(case, bench, gpus)
    if "host" in test:
        return node.summed_up(list(node.with_host()))
    if len(gpus) < 2:
        raise CaseSkipped("needs a second GPU")
    linked = [(one, other) for one, other in permutations(gpus, 2) if one.reach(other) and other.reach(one)]
    if not linked:
        hint = " through OpenCL; use the cupy back end" if gpus[0].language == "opencl" else ""
        raise CaseSkipped(f"no two GPUs can reach each other's memory{hint}")
    if test.startswith("device_to_device"):
        found = node.summed_up([node.between(*pair) for pair in linked])
    else:
        peers = {hub: [other for one, other in linked if one is hub] for hub in gpus}
        found = node.summed_up([node.around(hub, others) for hub, others in peers.items() if others])
    # As a figure, so that a link that is gone shows in the history and among like nodes.
    links = Metric("linked_pairs", len(linked) // 2, "", "higher")
    unlinked = len(gpus) * (len(gpus) - 1) // 2 - len(linked) // 2
    notes = [f"{unlinked} of the pairs cannot reach each other's memory"] if unlinked else []
    return replace(found, metrics=(*found.metrics, links), notes=(*found.notes, *notes))


@dataclass(frozen=True)
class _Copy:
    driver: Gpu  # the GPU that does the copying
    target: Buffer
    source: Buffer
    checker: Gpu  # the one that has the target at hand
    seed: int
    what: str

    @property
    def ends(self) -> tuple[Buffer, Buffer]:
        return self.target, self.source

    def check(self) -> None:
        Patterns(self.checker).check(self.target, self.seed, self.what)


def _name(gpu: Gpu) -> str:
    return str(gpu.device.index)


class _Node:
    def __init__(self, case: Case, bench: Bench, gpus: Sequence[Gpu]) -> None:
        self._case, self._bench, self._gpus = case, bench, gpus
        params = case.params_as(NodeTransferParams)
        self._test = params.test
        self._engine, self._both = self._test[-2:], "bidirectional" in self._test
        self._size = RING_BYTES if self._test == LATENCY else params.size_bytes or COPY_BYTES
        self._seeds = count(1)  # each copy has data of its own, so that none can pass for another

    def _copy(self, driver: Gpu, other: Gpu | None, inward: bool) -> _Copy:
        """Sets up a copy between the driving GPU and another GPU or, if none is given, the host."""
        keeper = other or driver
        for gpu in (driver, keeper):
            gpu.require_memory(2 * self._size)  # the host's end is filled and checked through the device
        with near(driver.device):
            far = other.allocate(self._size) if other else driver.allocate_host(self._size)
        ends = [
            (driver, driver.allocate(self._size), f"GPU {_name(driver)}"),
            (keeper, far, f"GPU {_name(other)}" if other else "the host"),
        ]
        (checker, target, to), (filler, source, origin) = ends if inward else ends[::-1]
        seed = next(self._seeds)
        Patterns(checker).fill(target, 0)
        Patterns(filler).fill(source, seed)
        return _Copy(driver, target, source, checker, seed, f"the copy from {origin} to {to}")

    def _launch(self, copy: _Copy) -> Launch:
        return copier(copy.driver, self._engine, *copy.ends)

    def _bandwidth(self, launch: Launch, queue: Queue, copies: Sequence[_Copy], counted: int) -> Findings:
        """Times a launch that makes `counted` of the copies, and checks them all."""
        timing = self._bench.time(self._case, [launch], queue, "memory", check=partial(self._check, copies))
        self._check(copies)
        return findings(timing, timing.rate("bandwidth", counted * self._size, "GB/s"))

    def between(self, gpu: Gpu, peer: Gpu) -> Cell:
        """Measures `gpu` reading or writing `peer`'s memory. If bidirectional, `peer` does so too."""
        if self._test == LATENCY:
            chase = Chase(gpu, peer.allocate(self._size))
            timing = self._bench.time(self._case, chase.from_every_side(), gpu, "memory", check=chase.check)
            chase.check()
            return _name(gpu), _name(peer), findings(timing, timing.duration("latency", chase.loads))
        pairs = [(gpu, peer), (peer, gpu)] if self._both else [(gpu, peer)]
        copies = [self._copy(*pair, inward="read" in self._test) for pair in pairs]
        queue = Contended(gpu, [(peer, self._launch(copies[1]))]) if self._both else gpu
        found = self._bandwidth(self._launch(copies[0]), queue, copies, 1)
        return _name(gpu), _name(peer), found

    def around(self, hub: Gpu, peers: Sequence[Gpu]) -> Cell:
        """Measures the total rate between `hub` and its peers. The peers copy in all_to_one, else the hub."""
        hub_drives = self._test.startswith("one_to_all")
        pairs = [(hub, peer) if hub_drives else (peer, hub) for peer in peers]
        copies = [self._copy(*pair, inward="read" in self._test) for pair in pairs]
        if hub_drives and self._engine == "sm":
            launch = _fan(hub, copies)
        else:
            launch = hub.concurrently([(copy.driver, [self._launch(copy)]) for copy in copies])
        found = self._bandwidth(launch, hub, copies, len(copies))
        return "all", _name(hub), found

    def with_host(self) -> Iterator[Cell]:
        """Times one direction of each GPU's link in turn, while all other traffic goes on."""
        inward, copies = self._test.startswith("host"), []
        traffic: list[tuple[Queue, Launch]] = []
        for gpu in self._gpus:
            if self._engine == "sm":
                require_reach(gpu)
            copies.append(copy := self._copy(gpu, None, inward))
            launch = self._launch(copy)
            if self._both:
                copies.append(opposing := self._copy(gpu, None, not inward))
                if self._engine == "sm":
                    launch = exchanger(gpu, copy.ends, opposing.ends)
                else:
                    traffic.append((gpu.side_queue(), self._launch(opposing)))
            traffic.append((gpu, launch))
        for gpu in self._gpus:
            (launch,) = (own for queue, own in traffic if queue is gpu)
            others = [(queue, theirs) for queue, theirs in traffic if queue is not gpu]
            timed = Contended(gpu, others) if others else gpu
            timing = self._bench.time(
                self._case, [launch], timed, "memory", check=partial(self._check, copies)
            )
            yield "host", _name(gpu), over_link(Bench(gpu, sensors_of(gpu.device)), timing, self._size)
        self._check(copies)

    def _check(self, copies: Sequence[_Copy]) -> None:
        for gpu in self._gpus:
            gpu.synchronize()
        for copy in copies:
            copy.check()

    def summed_up(self, cells: Sequence[Cell]) -> Findings:
        """Combines the cells into one result, whose headline is the worst of them."""
        matrix = {
            (row, column): replace(found.metrics[0], labels={"row": row, "column": column})
            for row, column, found in cells
        }
        worst = (max if self._test == LATENCY else min)(matrix.values(), key=lambda metric: metric.value)
        totals = [
            Metric("total_bandwidth", metric.value + back.value, metric.unit, "higher", metric.labels)
            for (row, column), metric in matrix.items()
            if self._both and (back := matrix.get((column, row)))
        ]
        return Findings(
            metrics=(replace(worst, name=f"worst_{worst.name}", labels={}), *matrix.values(), *totals),
            method=extended(cells[0][2].method, {"size_bytes": self._size, "devices": len(self._gpus)}),
            details=_Details(devices={_name(gpu): gpu.device.id for gpu in self._gpus}),
            notes=tuple(dict.fromkeys(note for *_, found in cells for note in found.notes)),
        )


def _fan(gpu: Gpu, copies: Sequence[_Copy]) -> Launch:
    elements, threads = copies[0].source.size_bytes // ELEMENT_BYTES, gpu.max_threads
    kernel = gpu.program("fan.j2", copies=len(copies))("fan")
    buffers = [end for copy in copies for end in copy.ends]
    return kernel(ceiling(elements, threads) * len(copies), threads, [*buffers, np.uint64(elements)])
