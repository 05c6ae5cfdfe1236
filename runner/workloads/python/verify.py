"""Checks that the timed calls write their output, and that it matches the reference."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from runner.errors import CaseFailed, first_few
from runner.work import NOT_VERIFIED, Work
from runner.workloads.python.arrays import Array, arrays_in, leaves_in
from runner.workloads.python.compare import Comparison, compare

# Two rounds catch a call that works only every other time, or that alternates between two old results.
_ROUNDS = 2
# Spoils an output that has no reference. An operation in place changes this value, but would keep a NaN.
_FILLER = -77.0
_OLD_RESULT = "so it returns an old result"
# A call that returns one of these has left its work for later.
_DEFERRED = (Iterator, Awaitable, Future, FunctionType, MethodType, partial)


class Call:
    """A launch that keeps its latest output."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.output: Any = None

    def __call__(self) -> None:
        self.output = None  # freed first, so that the call gets the same memory again
        self.output = self.work.call()


class Verifier:
    """Checks one call's output. `synchronize` waits for all the work that was started."""

    def __init__(self, call: Call, synchronize: Callable[[], object]) -> None:
        self._call, self._synchronize = call, synchronize
        self._expected: Mapping[str, Array] | None = None
        self._comparisons: list[Comparison] = []
        if (reference := call.work.reference) is not None:
            # This comes before any call and is copied, as a call could change the inputs or the reference.
            expected = reference() if callable(reference) else reference
            synchronize()
            self._expected = {name: array.copy() for name, array in arrays_in(expected).items()}
            if not any(math.prod(array.shape) for array in self._expected.values()):
                raise CaseFailed(f"the reference gave {_describe(expected)}, which holds no numbers")
            for name, leaf in leaves_in(expected).items():
                if not isinstance(leaf, Array | None):
                    raise CaseFailed(
                        f"the reference's {name} is {_describe(leaf)}, which cannot be compared; "
                        "return arrays or numbers, or None in its place"
                    )

    def check_first_call(self) -> None:
        """Makes the first call, which may compile and autotune, and fails early if its output is wrong."""
        self._run(self._call)
        for name, leaf in leaves_in(self._call.output).items():
            if isinstance(leaf, _DEFERRED):
                raise CaseFailed(
                    f"the call's {name} is {_describe(leaf)}, whose work would not be timed; "
                    "the call must do the work, and return its result"
                )
        if self._expected:
            self._compare(self._expected)

    def check_replay(self, replay: Callable[[], object]) -> None:
        """Spoils the latest output, and checks that `replay`, which is the timed path, puts it right."""
        self._synchronize()
        for _ in range(_ROUNDS):
            if self._expected:
                self._check_values(replay, self._expected)
            else:
                self._check_written(replay)

    @property
    def notes(self) -> list[str]:
        if not self._expected:
            return [NOT_VERIFIED]
        if any(each.accepts_zeros for each in self._comparisons):
            return [f"{NOT_VERIFIED}: the tolerance is so wide that an all-zero output would pass"]
        return []

    @property
    def details(self) -> Mapping[str, object]:
        if not self._comparisons:
            return {"entries": 0}
        return {
            "entries": sum(each.entries for each in self._comparisons),
            "rtol": max(each.rtol for each in self._comparisons),
            "worst_share_of_tolerance": round(max(each.worst_share for each in self._comparisons), 4),
        }

    def _outputs(self) -> dict[str, Array]:
        return arrays_in(self._call.output)

    def _run(self, launch: Callable[[], object]) -> None:
        self._synchronize()
        launch()
        self._synchronize()

    def _spoil(self, filler: float) -> list[Array]:
        """Overwrites the outputs. Returns those that cannot be overwritten."""
        outputs = self._outputs().values()
        return [
            array for array in outputs if not array.assign(array.inverted() if array.is_exact else filler)
        ]

    def _refuse_same_objects(self, read_only: Iterable[Array]) -> None:
        # Python shares small integers and truth values, so their identity means nothing.
        earlier = {id(array.raw) for array in read_only if not isinstance(array.raw, int | np.bool_)}
        for name, array in self._outputs().items():
            if id(array.raw) in earlier:
                raise CaseFailed(f"the call's {name} is the same read-only object each time, {_OLD_RESULT}")

    def _check_values(self, replay: Callable[[], object], expected: Mapping[str, Array]) -> None:
        read_only = self._spoil(math.nan)
        self._run(replay)
        self._refuse_same_objects(read_only)
        try:
            self._compare(expected)
        except CaseFailed as error:
            raise CaseFailed(
                f"{error}. The first call was right, but a later one did not write the whole output after "
                "it was spoilt: it returns an old result or its input, works in place, or has a race"
            ) from None

    def _check_written(self, replay: Callable[[], object]) -> None:
        before = {name: array.copy() for name, array in self._outputs().items()}
        read_only = self._spoil(_FILLER)
        spoilt = {name: array.copy() for name, array in self._outputs().items()}
        self._run(replay)
        self._refuse_same_objects(read_only)
        alike = {
            name: array
            for name, array in self._outputs().items()
            if name in before and array.shape == before[name].shape and not _equal(before[name], spoilt[name])
        }
        unwritten = [name for name, array in alike.items() if _equal(array, spoilt[name])]
        for name, array in alike.items():  # a call that works in place needs its data back
            array.assign(array.values_of(before[name]))
        if unwritten:
            raise CaseFailed(
                f"the call did not write its {unwritten[0]} after it was spoilt, {_OLD_RESULT}; "
                "a call that works in place may return None"
            )

    def _compare(self, expected: Mapping[str, Array]) -> None:
        outputs, work = self._outputs(), self._call.work
        if not outputs:
            raise CaseFailed(
                f"the call returned {_describe(self._call.output)}; it must return its output as arrays"
            )
        if outputs.keys() != expected.keys():
            raise CaseFailed(
                f"the call gave {first_few(outputs)}, and the reference has {first_few(expected)}"
            )
        self._comparisons = [
            compare(name, array, expected[name], work.rtol, work.atol) for name, array in outputs.items()
        ]


def _equal(first: Array, second: Array) -> bool:
    one, other = first.values, first.values_of(second)
    return bool(((one == other) | ((one != one) & (other != other))).all())


def _describe(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
