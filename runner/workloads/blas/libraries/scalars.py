"""BLAS scalars as C takes them."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from runner.spec.precisions import Precision

SCALARS = ("alpha", "beta")
# ctypes has no f16, so its bits are passed as an integer.
_PARTS: dict[int, Any] = {2: ctypes.c_uint16, 4: ctypes.c_float, 8: ctypes.c_double}


def scalar(precision: Precision, value: float) -> Any:
    """Returns a buffer that holds the value, to be passed by pointer."""
    return ctypes.create_string_buffer(np.array(value, precision.dtype).tobytes())


@cache
def by_value(precision: Precision) -> Any:
    """Returns a C struct that is passed like a real or complex number, as ctypes has no complex types."""
    fields = [("parts", _PARTS[precision.part_bytes] * precision.parts)]
    return type(precision.name, (ctypes.Structure,), {"_fields_": fields})
