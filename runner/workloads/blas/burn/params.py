"""The parameters and settings of `benchmark: burn`."""

from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, Effect, choice, integer, number, seconds
from runner.model import Case
from runner.model.settings import MIN_TIME, SEED, TimedSettings
from runner.spec.precisions import GEMM_TYPES, precision_choice
from runner.workloads.blas.params import TRANSPOSE_PAIRS


class BurnParams(Declared):
    precision: Annotated[str, precision_choice("The type of A and B.", *GEMM_TYPES), IN_EVERY_ID] = "f32"
    size: Annotated[int, integer("The rows and columns of each matrix.", 16, maximum=46340), IN_EVERY_ID] = (
        8192
    )
    # Matrix units are fastest in this layout, and it is the only one that they have for f8.
    transpose: Annotated[str, choice("Whether A, then B, is transposed.", *TRANSPOSE_PAIRS)] = "TN"
    free_fraction: Annotated[
        float | None,
        number(
            "The share of free memory to spread operands over; by default 0.9 of a GPU's own.",
            exclusiveMinimum=0,
            maximum=0.95,
        ),
    ] = None
    pulse_seconds: Annotated[
        float | None,
        seconds("Load the device for this long and idle for as long, in turn.", minimum=0.05, maximum=60),
    ] = None


class BurnSettings(TimedSettings):
    min_time: Annotated[float, MIN_TIME, Effect.MEASUREMENT] = 10
    seed: Annotated[int, SEED, Effect.SETUP] = 0


def check_burn(case: Case) -> None:
    if case.params_as(BurnParams).pulse_seconds and case.settings_as(BurnSettings).timing == "fixed":
        raise ValueError("a fixed count of launches cannot be pulsed; remove pulse_seconds or timing: fixed")
