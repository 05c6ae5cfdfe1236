"""The parameters and settings of a transform."""

import math
from typing import Annotated

from runner.fields import Declared, choice, flag, integer, text
from runner.model.settings import TimedSettings, ToolSettings
from runner.programs.tool import Flags
from runner.spec.precisions import PRECISIONS, precision_choice

_TRANSFORMS = ("complex_forward", "complex_inverse", "real_forward", "real_inverse")
# What rocfft-bench's -t takes. The forward complex transform needs no flag.
TRANSFORM_NUMBERS = {name: number for number, name in enumerate(_TRANSFORMS) if number}


class FftParams(Declared):
    length: Annotated[
        str | None,
        text("One to three lengths, such as 4096 or 256x256x256.", pattern="^[1-9]\\d*(x[1-9]\\d*){0,2}$"),
    ] = None
    transform: Annotated[
        str,
        choice(
            "The kind of transform.",
            *_TRANSFORMS,
            aliases={str(index): name for index, name in enumerate(_TRANSFORMS)},
        ),
    ] = _TRANSFORMS[0]
    precision: Annotated[str, precision_choice("The data's type.", "f16", "f32", "f64")] = "f32"
    out_of_place: Annotated[bool, flag("Write to a second buffer.")] = False
    batch: Annotated[int, integer("Transforms in one call.")] = 10
    trials: Annotated[int, integer("rocfft-bench's timed calls, of which the median is kept.")] = 20
    flags: Flags = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of one signal. The last is contiguous in memory."""
        if not self.length:
            raise ValueError("needs a length, such as 4096 or 256x256x256")
        return tuple(map(int, self.length.split("x")))

    @property
    def spectrum_shape(self) -> tuple[int, ...]:
        """The lengths of one spectrum. That of a real signal is symmetric, and only half of it is stored."""
        *outer, last = self.shape
        return (*outer, last // 2 + 1 if self.is_real else last)

    @property
    def points(self) -> int:
        return math.prod(self.shape)

    @property
    def is_real(self) -> bool:
        return self.transform.startswith("real")

    @property
    def is_forward(self) -> bool:
        return self.transform.endswith("forward")

    @property
    def flops(self) -> float:
        """The nominal count that rocfft-bench and FFTW use: 5 N log2 N, and half that for real data."""
        return self.batch * (2.5 if self.is_real else 5) * self.points * math.log2(self.points)

    @property
    def signal_bytes(self) -> int:
        return self.batch * self.points * PRECISIONS[self.precision].size_bytes * (1 if self.is_real else 2)

    @property
    def spectrum_bytes(self) -> int:
        return self.batch * math.prod(self.spectrum_shape) * PRECISIONS[self.precision].size_bytes * 2

    @property
    def footprint_bytes(self) -> int:
        return self.spectrum_bytes + self.signal_bytes * self.out_of_place


class FftSettings(ToolSettings, TimedSettings):
    """The keys of a program apply where rocfft-bench runs the case, and those of timing elsewhere."""
