"""Declares `benchmark: memtest`."""

from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, Effect, byte_size, choice, number, seconds
from runner.model import Case
from runner.model.settings import MIN_TIME, SEED, Settings
from runner.spec.workload import KERNEL_BACKENDS, Workload

QUICK_PATTERNS = ("own_address", "walking_bits", "moving_inversions", "modulo", "random", "block_move")
FADE_SECONDS = 60
MIN_BYTES = 2**20


class MemtestParams(Declared):
    pattern: Annotated[
        str,
        choice(
            "The test; all is every one, with fade only if fade_seconds is set.",
            "all",
            *QUICK_PATTERNS,
            "fade",
        ),
        IN_EVERY_ID,
    ] = "all"
    free_fraction: Annotated[
        float | None,
        number(
            "The share of free memory to test: by default 0.95, and at most half of the host's.",
            exclusiveMinimum=0,
            maximum=0.99,
        ),
    ] = None
    size_bytes: Annotated[int | None, byte_size("In place of a share: how much to test.", MIN_BYTES)] = None
    fade_seconds: Annotated[
        float | None,
        seconds(
            f"How long the fade leaves zeros, and then ones, alone; by default {FADE_SECONDS}.",
            exclusiveMinimum=0,
        ),
    ] = None

    @property
    def patterns(self) -> tuple[str, ...]:
        if self.pattern != "all":
            return (self.pattern,)
        return (*QUICK_PATTERNS, "fade") if self.fade_seconds else QUICK_PATTERNS


class MemtestSettings(Settings):
    min_time: Annotated[float, MIN_TIME, Effect.MEASUREMENT] = 0
    seed: Annotated[int, SEED, Effect.SETUP] = 0

    @property
    def hold_seconds(self) -> float:
        return self.min_time


def _check(case: Case) -> None:
    params, timeout = case.params_as(MemtestParams), case.settings.timeout_seconds
    if params.free_fraction and params.size_bytes:
        raise ValueError("free_fraction and size_bytes each set how much is tested; keep one")
    if "fade" in params.patterns and (waits := 2 * (params.fade_seconds or FADE_SECONDS)) >= timeout:
        raise ValueError(
            f"the fade waits for {waits:g} s, but the timeout is {timeout:g} s; raise the timeout"
        )


WORKLOADS = [
    Workload(
        "memtest",
        "benchmark",
        MemtestParams,
        MemtestSettings,
        KERNEL_BACKENDS,
        check=_check,
        implementation="runner.workloads.memtest.run:run",
    )
]
