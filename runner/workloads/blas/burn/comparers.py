"""Compares each result of a burn with a reference where it lies, and keeps a tally of the wrong ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.devices.backends.base import Backend, Buffer, KernelBackend
from runner.devices.backends.cpu import host_array
from runner.harness.launches import THREADS, ceiling, in_turn
from runner.measure.sampling import Launch
from runner.spec.precisions import Precision

# Wrong launches that are described: the first ones, and the latest.
RECORDS = 64
# On a device, the tally is a header of 8 words and then the records, as in burn.j2.
_HEADER = [0, 0, 0, 2**32 - 1, 0, 0, 0, 0]
_RECORD = np.dtype("u4, u4, u4, u4, u8, u8")


class WrongLaunch(NamedTuple):
    launch: int  # from 0, modulo 2^32
    operand_set: int
    entries: int  # how many were wrong
    entry: int  # the index of one of them, counting the two parts of a complex number
    bits: int  # those of that entry that differ


@dataclass(frozen=True)
class Tally:
    launches: int  # modulo 2^32
    wrong_launches: int
    records: tuple[WrongLaunch, ...]


class Tolerance(NamedTuple):
    """An entry may be off by `relative` times its size, plus `absolute`. At zero its bits must be equal."""

    relative: float = 0
    absolute: float = 0


class Comparer(ABC):
    """Holds the results of a product with `entries` numbers of one real type against `reference`."""

    def __init__(self, reference: Buffer, real: Precision, entries: int, tolerance: Tolerance) -> None:
        self._reference, self._real, self._entries, self._tolerance = reference, real, entries, tolerance

    @abstractmethod
    def bind(self, result: Buffer, operand_set: int) -> Launch:
        """Returns a launch that checks a result, and then overwrites it with the reference's inverse."""

    @abstractmethod
    def tally(self) -> Tally:
        """Returns the tally once all queued work is done."""


def comparer_on(
    backend: Backend, reference: Buffer, real: Precision, entries: int, tolerance: Tolerance
) -> Comparer:
    if isinstance(backend, KernelBackend):
        return _DeviceComparer(backend, reference, real, entries, tolerance)
    return _HostComparer(reference, real, entries, tolerance)


class _DeviceComparer(Comparer):
    def __init__(
        self, backend: KernelBackend, reference: Buffer, real: Precision, entries: int, tolerance: Tolerance
    ) -> None:
        super().__init__(reference, real, entries, tolerance)
        self._backend = backend
        self._kernel = backend.program(
            "burn.j2", real="double" if backend.has_doubles else "float", records=RECORDS
        )
        self._tally = backend.upload(np.array(_HEADER + [0] * (RECORDS * _RECORD.itemsize // 4), np.uint32))

    def bind(self, result: Buffer, operand_set: int) -> Launch:
        vectors = ceiling(self._entries * self._real.size_bytes, 16)
        arguments: list[Buffer | np.generic] = [result, self._reference, self._tally]
        arguments += map(np.uint64, (vectors, self._entries))
        arguments += map(np.uint32, (self._real.exponent_bits, self._real.mantissa_bits))
        arguments += map(np.float32, self._tolerance)
        return in_turn(
            self._kernel("compare")(ceiling(vectors, THREADS), THREADS, arguments),
            self._kernel("end_launch")(1, 1, [self._tally, np.uint32(operand_set)]),
        )

    def tally(self) -> Tally:
        words = self._backend.download(self._tally, np.uint32)
        launches, wrong = map(int, words[:2])
        records = words[len(_HEADER) :].view(_RECORD)[:wrong].tolist()
        return Tally(launches, wrong, tuple(WrongLaunch(*record[:3], *record[4:]) for record in records))


class _HostComparer(Comparer):
    def __init__(self, reference: Buffer, real: Precision, entries: int, tolerance: Tolerance) -> None:
        super().__init__(reference, real, entries, tolerance)
        self._launches = self._wrong_launches = 0
        self._records: list[WrongLaunch] = []

    def bind(self, result: Buffer, operand_set: int) -> Launch:
        found, expected = (
            host_array(buffer, f"u{self._real.size_bytes}")[: self._entries]
            for buffer in (result, self._reference)
        )

        def check() -> None:
            wrong = found != expected
            if self._tolerance.relative:
                x, y = found.view(self._real.dtype), expected.view(self._real.dtype)
                with np.errstate(all="ignore"):
                    wrong = ~(abs(x - y) <= self._tolerance.relative * abs(y) + self._tolerance.absolute)
            if count := int(np.count_nonzero(wrong)):
                index = int(wrong.argmax())
                bits = int(found[index] ^ expected[index])
                self._records[RECORDS - 1 :] = [WrongLaunch(self._launches, operand_set, count, index, bits)]
                self._wrong_launches += 1
            self._launches += 1
            np.invert(expected, out=found)

        return check

    def tally(self) -> Tally:
        return Tally(self._launches % 2**32, self._wrong_launches, tuple(self._records))
