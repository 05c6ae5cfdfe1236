"""Reads the axes of a matrix: values, lists, ranges and groups."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from runner.config.document import Place
from runner.config.values import Reader
from runner.errors import suggest
from runner.fields import number
from runner.model import Params
from runner.spec.workload import Workload

RANGE = {
    "type": "object",
    "properties": {
        "from": number("The first value."),
        "to": number("The bound, included if it is reached."),
        "step": number("Add this each time (default 1).", exclusiveMinimum=0),
        "factor": number("Multiply by this each time.", minimum=1.01),
    },
    "required": ["from", "to"],
    "additionalProperties": False,
}
# Beyond this many values, a range is checked at its start and its end only.
_CHECKED_VALUES = 64


@dataclass(frozen=True)
class AxisValues:
    """Values that can be counted without being listed."""

    count: int
    values: Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class Axis:
    keys: frozenset[str]  # the parameters that it sets
    rows: AxisValues  # of mappings from those parameters to values
    place: Place


def _is_range(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(("from", "to"))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class AxisReader:
    """Reads matrices and the like for one workload."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._readers: dict[str, Reader] = {}
        self._accepted: dict[tuple[str, str], Any] = {}  # long lists of groups repeat most values

    def axis(self, name: str, value: Any, place: Place) -> Axis:
        items = _as_list(value)
        if not any(isinstance(item, dict) and not _is_range(item) for item in items):
            return self._zipped({name: self.series(name, value, place)}, place)
        if isinstance(value, dict):
            return self._zipped({key: self.series(key, value[key], place.at(key)) for key in value}, place)
        rows = [self.row(item, place.at(index)) for index, item in enumerate(items)]
        return Axis(frozenset(chain.from_iterable(rows)), AxisValues(len(rows), lambda: rows), place)

    def row(self, item: Any, place: Place) -> Params:
        if not isinstance(item, dict):
            place.report("expected a mapping of parameters, like the group's other entries")
            return {}
        readers = self._readers
        if all(key in readers and readers[key].plainly_accepts(value) for key, value in item.items()):
            return item
        return {
            key: self._value(key, item[key], place.at(key)) for key in item if self._knows(key, place.at(key))
        }

    def series(self, name: str, value: Any, place: Place) -> AxisValues:
        if not self._knows(name, place):
            return AxisValues(0, list)
        if value == []:
            place.report("the list is empty, so the suite would have no cases")
        listed = isinstance(value, list)
        if listed and all(map(self._readers[name].plainly_accepts, value)):
            return AxisValues(len(value), lambda: value)
        parts = [
            self._part(name, item, place.at(index) if listed else place)
            for index, item in enumerate(_as_list(value))
        ]
        return AxisValues(sum(p.count for p in parts), lambda: chain.from_iterable(p.values() for p in parts))

    def _zipped(self, columns: dict[str, AxisValues], place: Place) -> Axis:
        counts = {name: series.count for name, series in columns.items()}
        if len(set(counts.values()) - {0}) > 1:
            lengths = ", ".join(f"{name} has {count}" for name, count in counts.items())
            place.report(f"lists that move together must be equally long: {lengths}")

        def rows() -> Iterator[Params]:
            for values in zip(*(series.values() for series in columns.values()), strict=True):
                yield dict(zip(columns, values, strict=True))

        return Axis(frozenset(columns), AxisValues(max(counts.values(), default=0), rows), place)

    def _knows(self, name: str, place: Place) -> bool:
        workload = self._workload
        if name not in self._readers:
            schema = workload.params.get(name, workload.other_params)
            if schema is None:
                place.report(f"{workload.name} has no parameter '{name}'; {suggest(name, workload.params)}")
                return False
            self._readers[name] = Reader(schema)
        return True

    def _value(self, name: str, value: Any, place: Place) -> Any:
        if self._readers[name].plainly_accepts(value):
            return value
        key = name, repr(value)
        if key not in self._accepted:
            problems = len(place.problems)
            value = self._readers[name](value, place)
            if len(place.problems) > problems:
                return value
            self._accepted[key] = value
        return self._accepted[key]

    def _part(self, name: str, item: Any, place: Place) -> AxisValues:
        if not _is_range(item):
            value = self._value(name, item, place)
            return AxisValues(1, lambda: (value,))
        count, nth = _range(item, place)
        if count <= _CHECKED_VALUES:
            values = [self._value(name, nth(index), place) for index in range(count)]
            return AxisValues(count, lambda: values)
        for index in (*islice(range(count), 2), count - 1):
            self._value(name, nth(index), place)
        return AxisValues(count, lambda: map(nth, range(count)))


def _range(item: dict[str, Any], place: Place) -> tuple[int, Callable[[int], Any]]:
    """A range as its length and its n-th value. Decimal arithmetic keeps 0.1 + 0.2 at 0.3."""
    problems = len(place.problems)
    given = Reader(RANGE)(item, place)
    if len(place.problems) > problems:
        return 0, int
    first, last, step, factor = (Decimal(str(given.get(key, 1))) for key in ("from", "to", "step", "factor"))

    def nth(index: int) -> int | float:
        value = (first + index * step) if factor == 1 else first * factor**index
        return int(value) if value == int(value) else float(value)

    if last < first:
        place.report(f"the range is empty: 'to' ({last}) is less than 'from' ({first})")
    elif "factor" not in given:
        count = int((last - first) / step) + 1
        if first == int(first) and step == int(step):  # spares the Decimal arithmetic
            return count, range(int(first), int(first) + count * int(step), int(step)).__getitem__
        return count, nth
    elif "step" in given or first <= 0:
        place.report("a range with a factor starts above 0 and has no step")
    else:
        count = round((last / first).ln() / factor.ln())
        return count + (first * factor**count <= last), nth
    return 0, nth
