"""Sizes and durations, as people and Slurm write them."""

import re
from fractions import Fraction
from typing import Any

_SIZES: dict[str, int | Fraction] = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("i", 1024), ("ib", 1024))
}
_SECONDS: dict[str, int | Fraction] = {"": 1, "ms": Fraction(1, 1000), "s": 1, "m": 60, "min": 60, "h": 3600}
_QUANTITY = re.compile(r"([-+]?(?:\d(?:_?\d){0,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?)\s*([a-z]*)")
_CLOCK = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d{1,9})")


def _scaled(text: str, units: dict[str, int | Fraction]) -> float | None:
    if not (match := _QUANTITY.fullmatch(text.strip().lower())) or match[2] not in units:
        return None
    exact = Fraction(match[1].replace("_", "")) * units[match[2]]
    return int(exact) if exact.denominator == 1 else float(exact)


def seconds_in(text: str) -> float | None:
    """Reads `90`, `250ms`, `20m`, `4h` or `[days-][hours:]minutes:seconds`. Other text gives None."""
    if clock := _CLOCK.fullmatch(text.strip()):
        parts = zip(clock.groups(), (86400, 3600, 60, 1), strict=True)
        return sum(int(part or 0) * seconds for part, seconds in parts)
    return _scaled(text, _SECONDS)


def quantity(value: Any, unit: str | None = None) -> Any:
    """Turns `"4096"`, `1e6`, `512 MiB` or, with unit "seconds", `90s` into a number. Others stay as is."""
    if isinstance(value, str):
        number = seconds_in(value) if unit == "seconds" else _scaled(value, _SIZES)
        return value if number is None else number
    return int(value) if isinstance(value, float) and value.is_integer() else value
