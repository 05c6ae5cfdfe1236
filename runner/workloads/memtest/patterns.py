"""The memory tests, each as a list of steps over all of the tested memory."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

ONES = 2**32 - 1
# The modulo test singles out one line in this many. A line is wide enough to be a memory access of its own.
MODULUS, LINE_BYTES = 20, 256


class Kind(IntEnum):
    """How the contents of an address follow from it and an argument. memtest.j2 has the same numbers."""

    CONSTANT = 1  # zeros
    ADDRESS = 2  # each 8 bytes hold their own offset
    WALKING = 3  # one bit set in each word, one place higher in the next; the argument shifts them all
    MODULO = 4  # ones in every line whose number leaves the argument as its remainder, and zeros elsewhere
    RANDOM = 5  # the argument is the seed


@dataclass(frozen=True)
class Data:
    kind: Kind
    argument: int = 0
    mask: int = 0  # every word is XORed with this

    def inverse(self) -> "Data":
        return replace(self, mask=self.mask ^ ONES)


@dataclass(frozen=True)
class Sweep:
    """Visits every address, and there checks what it holds, writes to it, or does both in that order."""

    expect: Data | None = None
    write: Data | None = None
    descending: bool = False
    spare_line: int | None = None  # the lines with this remainder are left alone
    moved: int = 0  # each piece should hold the data of the piece this many places before it


@dataclass(frozen=True)
class Move:
    """Copies each piece over the next."""


@dataclass(frozen=True)
class Wait:
    """Leaves the memory alone for the fade's time."""


Step = Sweep | Move | Wait


def _in_turn(contents: Sequence[Data]) -> list[Step]:
    """Writes each of the contents, in the same sweep that checks the one before."""
    return [Sweep(*pair) for pair in pairwise([None, *contents, None])]


def _own_address(_: random.Random) -> list[Step]:
    return _in_turn([Data(Kind.ADDRESS), Data(Kind.ADDRESS).inverse()])


def _walking_bits(_: random.Random) -> list[Step]:
    return _in_turn([Data(Kind.WALKING, shift, mask) for mask in (0, ONES) for shift in range(32)])


def _moving_inversions(choices: random.Random) -> Iterator[Step]:
    for word in (0, ONES, 0x55555555, choices.getrandbits(32)):
        data = Data(Kind.CONSTANT, mask=word)
        yield Sweep(None, data)
        yield Sweep(data, data.inverse())
        yield Sweep(data.inverse(), data, descending=True)
        yield Sweep(data)


def _modulo(choices: random.Random) -> Iterator[Step]:
    word = choices.getrandbits(32)
    for line in range(MODULUS):
        data = Data(Kind.MODULO, line, word)
        yield from (Sweep(None, data), Sweep(None, data, spare_line=line), Sweep(data))


def _random(choices: random.Random) -> list[Step]:
    seeded = [Data(Kind.RANDOM, choices.getrandbits(32)) for _ in range(2)]
    return _in_turn([each for data in seeded for each in (data, data.inverse())])


def _block_move(choices: random.Random) -> Iterator[Step]:
    data = Data(Kind.RANDOM, choices.getrandbits(32))
    for each in (data, data.inverse()):
        yield from (Sweep(None, each), Move(), Sweep(each, moved=1))


def _fade(_: random.Random) -> Iterator[Step]:
    for word in (0, ONES):
        data = Data(Kind.CONSTANT, mask=word)
        yield from (Sweep(None, data), Wait(), Sweep(data))


PATTERNS: Mapping[str, Callable[[random.Random], Iterable[Step]]] = {
    "own_address": _own_address,
    "walking_bits": _walking_bits,
    "moving_inversions": _moving_inversions,
    "modulo": _modulo,
    "random": _random,
    "block_move": _block_move,
    "fade": _fade,
}
