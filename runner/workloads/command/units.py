"""Converts a figure whose unit the program prints beside it."""

import re
from unicodedata import normalize

_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}
_TIME_WORDS = {"pico": "p", "nano": "n", "micro": "u", "milli": "m"}
_TIME = re.compile(r"(pico|nano|micro|milli|[pnuμm]?)sec(?:ond)?s?")
# B is a byte and b is a bit, so this one minds the letters' case.
_AMOUNT = re.compile(
    r"([kKMGTP]?|[mgtp](?=[fo]|byte|hz))(i?)(B|b|(?i:bytes?|bits?|flops?|ops?|hz))((?i:ps|/s(?:ec)?))?"
)
# The unit that figures of each kind are stored in, where the metric names none.
_STANDARD = {"s": "us", "B/s": "GB/s", "flop/s": "GFLOP/s", "op/s": "GOP/s", "B": "B", "hz": "MHz"}


def _size(unit: str) -> tuple[str, float]:
    """Returns what a unit measures, and its size in that base unit. An unknown unit is its own base."""
    unit = normalize("NFKC", unit).strip()
    time = _TIME.sub(lambda word: f"{_TIME_WORDS.get(word[1], word[1])}s", unit.lower())
    if time in _SECONDS:
        return "s", _SECONDS[time]
    if not (found := _AMOUNT.fullmatch(unit)):
        return unit, 1
    prefix, binary, name, per_second = found.groups()
    size = float((1024 if binary else 1000) ** " KMGTP".index(prefix.upper() or " "))
    kind = name.lower().rstrip("s")
    if name == "b" or kind == "bit":
        kind, size = "B", size / 8
    elif kind in ("b", "byte"):
        kind = "B"
    return kind + ("/s" if per_second or name.lower() in ("flops", "ops") else ""), size


def conversion(printed: str, wanted: str | None) -> tuple[str, float]:
    """Returns the unit to store a figure in, and the factor that leads there. May raise ValueError."""
    kind, size = _size(printed)
    unit = wanted or _STANDARD.get(kind, kind)
    wanted_kind, wanted_size = _size(unit)
    if kind != wanted_kind or not kind:
        raise ValueError(
            f"in '{printed:.40}', which cannot be converted to {unit}" if kind else "without a unit"
        )
    return unit, size / wanted_size
