"""Every fault here is injected, by a kernel that runs after each of the test's own."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from runner.devices.backends import open_backend
from runner.devices.sensors import Sensors
from runner.errors import CaseSkipped
from runner.harness.bench import Bench
from runner.harness.launches import in_turn
from runner.harness.pattern import Patterns
from runner.model import Case
from runner.workflow.machine import Machine
from runner.workloads.memtest import run as memtest
from runner.workloads.memtest.memory import Memory
from runner.workloads.memtest.patterns import Data, Kind, Sweep
from runner.workloads.memtest.spec import QUICK_PATTERNS, MemtestParams, MemtestSettings

from support import runner, write

SIZE, PIECE = 2**20, 2**17
FAULTS = """
KERNEL stick(GLOBAL u32 *words, u32 word, u32 bit, u32 value) {
    words[word] = (words[word] & ~(1u << bit)) | value << bit;
}
KERNEL mirror(GLOBAL u32 *target, GLOBAL const u32 *source, u32 to, u32 of) { target[to] = source[of]; }
"""
everywhere = pytest.mark.parametrize(
    "device", ["pocl", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


@cache
def _gpu():
    return open_backend("cupy", Machine().survey.gpus[0])


@cache
def _faults(backend):
    return backend.compile(backend.render("prelude.j2") + FAULTS)


@pytest.fixture
def device(request, monkeypatch):
    """A back end. PoCL claims a small cache, so that evicting it is quick."""
    if getattr(request, "param", "pocl") == "gpu":
        return _gpu()
    monkeypatch.setattr(backend := request.getfixturevalue("backend"), "cache_bytes", 2**16)
    return backend


@pytest.fixture
def fault(device, monkeypatch):
    """Installs `launch_of(pieces)`, whose launch follows every step of a pattern."""

    def install(launch_of):
        honest = Memory._launches

        def launches(self, step):
            own, moved = honest(self, step)
            return [in_turn(*own, launch_of(self.pieces))], moved

        monkeypatch.setattr(Memory, "_launches", launches)

    return install


def run(backend, min_time=0, **params):
    case = Case(
        "m", "test", "test", "memtest", {"size_bytes": SIZE, **params}, MemtestSettings(min_time=min_time)
    )
    return memtest.run(case, Bench(backend, Sensors()))


@everywhere
def test_sound_memory_passes_every_pattern(device):
    found = run(device, fade_seconds=0.01)
    assert (found.status, found.details["verification"]["bytes"]) == ("passed", SIZE)
    assert list(found.details["patterns"]) == [*QUICK_PATTERNS, "fade"]


@everywhere
@pytest.mark.parametrize("pattern", [*QUICK_PATTERNS, "fade"])
@pytest.mark.parametrize("value", [0, 1])
def test_each_pattern_finds_a_stuck_bit(device, fault, pattern, value):
    seen = []

    def stick(pieces):
        seen[:] = seen or [Patterns(device).address(pieces[7]) + 4 * 1001]
        return _faults(device)("stick")(1, 1, [pieces[7], *map(np.uint32, (1001, 9, value))])

    fault(stick)
    found = run(device, pattern=pattern, fade_seconds=0.01)
    assert found.status == "failed" and not found.metrics
    assert found.reason.startswith(f"{pattern}: ")
    assert f"in bits 0x00000200: at {seen[0]:#x} (offset {7 * PIECE + 4 * 1001:#x}) expected" in found.reason


@everywhere
@pytest.mark.parametrize("pattern", ["own_address", "random", "all"])
@pytest.mark.parametrize("other", [(2, 64 + 1024), (6, 64)])
def test_two_addresses_that_alias_fail(device, fault, pattern, other):
    piece, word = other
    fault(
        lambda pieces: _faults(device)("mirror")(
            1, 1, [pieces[2], pieces[piece], np.uint32(64), np.uint32(word)]
        )
    )
    found = run(device, pattern=pattern)
    assert {each["offset"] for each in found.details["wrong_words"]} == {f"{2 * PIECE + 256:#x}"}
    if pattern != "random":  # the word found is the address that it aliases
        assert f"found {piece * PIECE + 4 * word:#010x}" in found.reason


@everywhere
@pytest.mark.parametrize("pattern", ["own_address", "moving_inversions", "random", "block_move"])
def test_two_pieces_that_are_the_same_memory_fail(device, monkeypatch, pattern):
    honest = Memory.__init__

    def aliased(self, *arguments):
        honest(self, *arguments)
        self.pieces[5] = self.pieces[1]

    monkeypatch.setattr(Memory, "__init__", aliased)
    assert run(device, pattern=pattern).status == "failed"


def test_a_bit_that_fades_fails_only_the_fade(device, monkeypatch):
    pieces, honest = [], Memory.perform
    monkeypatch.setattr(Memory, "perform", lambda self, *a: (pieces.extend(self.pieces), honest(self, *a))[1])
    leak = SimpleNamespace(
        sleep=lambda _: _faults(device)("stick")(1, 1, [pieces[0], *map(np.uint32, (0, 0, 0))])()
    )
    monkeypatch.setattr("runner.workloads.memtest.memory.time", leak)
    assert run(device, fade_seconds=1).reason.startswith("fade: 1 wrong read(s), in bits 0x00000001")


@everywhere
def test_the_patterns_hold_what_they_are_named_for(device):
    memory = Memory(device, SIZE)

    def written(*sweeps, dtype=np.uint32):
        memory.perform(sweeps, 0)
        return np.concatenate([device.download(piece, dtype) for piece in memory.pieces])

    words = np.arange(SIZE // 4)
    assert (written(Sweep(None, Data(Kind.ADDRESS)), dtype=np.uint64) == np.arange(0, SIZE, 8)).all()
    assert (written(Sweep(None, Data(Kind.WALKING, 5), descending=True)) == 1 << (words + 5) % 32).all()
    lines = written(Sweep(None, Data(Kind.MODULO, 3)), Sweep(None, Data(Kind.CONSTANT, mask=9), spare_line=3))
    assert (lines == np.where(words // 64 % 20 == 3, 2**32 - 1, 9)).all()
    noise = written(Sweep(None, Data(Kind.RANDOM, 1)))
    assert len(np.unique(noise)) > 0.999 * len(noise)
    assert abs(np.unpackbits(noise.view(np.uint8)).reshape(-1, 128).mean(axis=0) - 0.5).max() < 0.01


def test_min_time_repeats_the_patterns(device):
    assert run(device, min_time=0.5, pattern="own_address").details["verification"]["rounds"] > 1


def test_the_default_is_95_percent_of_free_memory_or_half_of_the_hosts(device, monkeypatch):
    monkeypatch.setattr(device, "free_bytes", lambda: 10**10)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**10))
    assert memtest._size(device, MemtestParams()) == pytest.approx(5e9, rel=1e-3)
    monkeypatch.setattr(device, "kernels_reach_host", False)
    assert memtest._size(device, MemtestParams()) == 9.5e9
    with pytest.raises(CaseSkipped, match="too little memory"):
        memtest._size(device, MemtestParams(free_fraction=1e-6))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [("{size_bytes: 1GiB, free_fraction: 0.5}", "keep one"), ("{fade_seconds: 5min}", "raise the timeout")],
)
def test_a_case_that_makes_no_sense_is_refused(matrix, message):
    config = write("c.yaml", f"suites: {{s: {{benchmark: memtest, matrix: {matrix}}}}}")
    assert message in runner("validate", config, status=2).stderr
