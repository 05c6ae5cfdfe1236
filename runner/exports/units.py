"""Larger units for large figures, where people read them. Stored and exported figures keep their units."""

STEP = 1000
# Bandwidths stay in GB/s, as data sheets and other benchmarks give them.
LARGER = {"GFLOP/s": "TFLOP/s", "GOP/s": "TOP/s", "ns": "us", "us": "ms", "ms": "s"}


def fitting_unit(unit: str, largest: float) -> tuple[str, int]:
    """Returns the unit that suits figures up to `largest`, and what to divide them by."""
    divisor = 1
    while unit in LARGER and abs(largest) >= divisor * STEP:
        unit, divisor = LARGER[unit], divisor * STEP
    return unit, divisor
