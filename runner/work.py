"""What a user's function returns or raises. docs/kernels.md describes both."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Starts the note of a result whose output was not compared with a reference.
NOT_VERIFIED = "not verified"


@dataclass(frozen=True)
class Work:
    """A call to time, with its reference and its counts."""

    call: Callable[[], Any]  # does the work once, and returns its output
    reference: Any = None  # the right output, or a function that returns it
    flops: float | None = None  # of one call
    bytes: float | None = None  # that one call must read and write
    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.call):
            raise TypeError(
                f"Work needs a function to call, such as `lambda: f(x)`, and got {type(self.call).__name__}"
            )
        for name in ("flops", "bytes", "rtol", "atol"):
            if (given := getattr(self, name)) is None:
                continue
            if not (hasattr(given, "__float__") and 0 <= float(given) < math.inf):
                raise ValueError(f"{name} must be a finite number that is not negative, and is {given!r}")
            object.__setattr__(self, name, float(given))  # it may be a NumPy or PyTorch scalar


class Skip(Exception):
    """Raised by a user's function to skip its case. The message is the reason."""
