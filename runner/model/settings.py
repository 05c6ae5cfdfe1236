"""A suite's settings: the keys that hold one value for all its cases.

A workload lists the classes whose keys it uses as the bases of its own. Each key is marked with its
`Effect`, from which series identity and the checks before a resume follow.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NotRequired, TypedDict

from runner.fields import (
    MAX_ENTRIES,
    WORD,
    Declared,
    Effect,
    choice,
    declarations,
    flag,
    integer,
    listed,
    mapping,
    number,
    seconds,
    text,
)
from runner.model.facts import Params

# What a case needs to itself: its device, the host link as well, or every device of the node.
Scope = Literal["device", "link", "node"]
# Enough for 2,000 launches of the slowest shipped GEMM on a small GPU.
DEFAULT_TIMEOUT_SECONDS = 600.0
FIXED_COUNT = 1000  # of warm-up and of timed launches, as is usual with rocblas-bench

ITERATIONS = integer("Timed launches under fixed timing.", maximum=10**9)
COLD_ITERATIONS = integer("Warm-up launches under fixed timing.", minimum=0, maximum=10**9)
MIN_TIME = seconds("Hold each case under load for at least this long, and report any decay.")
SEED = integer("The seed of the inputs.", minimum=0, maximum=2**32 - 1)
INITIALIZATION = choice("How inputs are filled.", "rand_int", "hpl", "trig_float", aliases={"uniform": "hpl"})
_VARIABLE_NAME = {"pattern": "^[^=\\x00]+$"}
_ENV = mapping(
    "Environment variables for the program, or for the worker of a built-in benchmark.",
    {**WORD, "type": ["string", "null"]},
    maxProperties=MAX_ENTRIES,
    propertyNames=_VARIABLE_NAME,
)
_SECRETS = listed(
    "Environment variables that must be set. They are passed on, and never stored or shown.",
    text("", **_VARIABLE_NAME),
)
_TOLERANCE = number(
    "A smaller loss is no regression, of a case or of the suite's mean. Above 15, it raises that ceiling.",
    minimum=0,
    exclusiveMaximum=100,
)
_LIMIT = {
    "type": "object",
    "properties": {
        "min": number("The least value that passes, in the metric's unit."),
        "min_peak_percent": number(
            "The least share of the device's own peak that passes.", exclusiveMinimum=0, maximum=100
        ),
        "max": number("The greatest value that passes, in the metric's unit."),
        "when": {"description": "Only cases with these parameters; a list means any of.", "type": "object"},
        "labels": mapping("Only metrics with these labels.", text("A label's value.")),
    },
    "additionalProperties": False,
}
_EXPECT = mapping(
    "Absolute limits, by the metric's name. A case that breaches one fails.",
    {"type": "array", "items": _LIMIT},
)
_RELATIVE_TO = mapping(
    "The parameters of one variant, such as {impl: torch}. Each other variant gets its speed-up over it.",
    {"type": ["string", "number", "boolean", "null"]},
    minProperties=1,
)
_PATTERN = text("", minLength=1)


class Limit(TypedDict):
    """One entry of `expect`."""

    min: NotRequired[float]
    min_peak_percent: NotRequired[float]
    max: NotRequired[float]
    when: NotRequired[Params]
    labels: NotRequired[Mapping[str, str]]


class Settings(Declared):
    """The keys that every suite has."""

    description: Annotated[str, text("A note for readers of the config."), Effect.NONE] = ""
    enabled: Annotated[bool, flag("false leaves the suite out of the plan."), Effect.NONE] = True
    skip: Annotated[
        str | None, text("Record every case as skipped, for this reason.", minLength=1), Effect.NONE
    ] = None
    required: Annotated[bool, flag("Fail a case that would be skipped."), Effect.NONE] = False
    timeout: Annotated[
        float | None,
        seconds(
            "The longest that one case may take: 600 s plus min_time, or more after a slow pilot run.",
            exclusiveMinimum=0,
        ),
        Effect.NONE,
    ] = None
    tolerance_percent: Annotated[float | None, _TOLERANCE, Effect.NONE] = None
    expect: Annotated[Mapping[str, Sequence[Limit]] | None, _EXPECT, Effect.NONE] = None
    relative_to: Annotated[Params | None, _RELATIVE_TO, Effect.NONE] = None
    env: Annotated[Mapping[str, str | None] | None, _ENV, Effect.SETUP] = None
    secrets: Annotated[Sequence[str], _SECRETS, Effect.NONE] = ()

    @property
    def hold_seconds(self) -> float:
        """How long each case is held under load, at least."""
        return 0

    @property
    def timeout_seconds(self) -> float:
        return self.timeout or DEFAULT_TIMEOUT_SECONDS + self.hold_seconds


class IterationSettings(Settings):
    """For a program that takes a count of timed launches. Without one, the program chooses."""

    iterations: Annotated[int | None, ITERATIONS, Effect.FIXED_MEASUREMENT] = None


class CountSettings(IterationSettings):
    """For a program that takes a count of warm-up launches too."""

    cold_iterations: Annotated[int | None, COLD_ITERATIONS, Effect.FIXED_MEASUREMENT] = None


class ProtocolSettings(Settings):
    """For work that can be timed either by a fixed count of launches or for as long as it needs."""

    timing: Annotated[
        str | None,
        choice("Sample until the rate is known, or time a fixed count.", "adaptive", "fixed"),
        Effect.MEASUREMENT,
    ] = None
    iterations: Annotated[int, ITERATIONS, Effect.FIXED_MEASUREMENT] = FIXED_COUNT
    cold_iterations: Annotated[int, COLD_ITERATIONS, Effect.FIXED_MEASUREMENT] = FIXED_COUNT
    min_warmup: Annotated[
        float, seconds("Lengthen a fixed warm-up to at least this."), Effect.FIXED_MEASUREMENT
    ] = 0
    min_time: Annotated[float, MIN_TIME, Effect.MEASUREMENT] = 0

    @property
    def hold_seconds(self) -> float:
        return self.min_time


class TimedSettings(ProtocolSettings):
    """For work that `Bench.time` samples."""

    max_time: Annotated[
        float | None,
        seconds(
            "Stop sampling a rate that will not settle after this: 1 s, or 8 s at the power limit.",
            exclusiveMinimum=0,
        ),
        Effect.SETUP,
    ] = None
    confidence_percent: Annotated[
        float | None,
        number(
            "Stop once the rate's noise and trend are within this share of the figure; by default 1.",
            exclusiveMinimum=0,
            maximum=100,
        ),
        Effect.SETUP,
    ] = None


class ProgramSettings(Settings):
    """For any native program."""

    launcher: Annotated[
        Sequence[str], listed("Goes before the program, as numactl or mpirun does.", WORD), Effect.SETUP
    ] = ()
    nodes: Annotated[
        int | None,
        integer("Run the program across this many nodes, under `runner fleet run`.", maximum=100_000),
        Effect.MEASUREMENT,
    ] = None
    cwd: Annotated[
        str | None,
        text("The program's working directory; by default the config's.", minLength=1),
        Effect.SETUP,
    ] = None
    repeats: Annotated[
        int, integer("Start the program this many times, and keep the medians.", maximum=10_000), Effect.SETUP
    ] = 1
    fail_on: Annotated[
        Sequence[str],
        listed("Regular expressions; a line that matches fails the case.", _PATTERN),
        Effect.SETUP,
    ] = ()
    require: Annotated[
        Sequence[str], listed("Regular expressions that some line must match.", _PATTERN), Effect.SETUP
    ] = ()
    scope: Annotated[
        Scope | None,
        choice("What the program needs to itself; node shows it every GPU.", "device", "link", "node"),
        Effect.MEASUREMENT,
    ] = None
    version_pattern: Annotated[
        str | None,
        text("A regular expression with one group, around the version that the program prints."),
        Effect.NONE,
    ] = None


class ToolSettings(ProgramSettings):
    """For a known program."""

    program: Annotated[
        str | None, text("A known tool's executable, if not under its usual name.", minLength=1), Effect.SETUP
    ] = None


def changed(kind: type[Settings], values: Params, *effects: Effect) -> dict[str, object]:
    """Returns the settings among `values` that have one of the effects, and are not at their defaults."""
    declared = declarations(kind)
    return {
        name: value
        for name, value in values.items()
        if name in declared
        and value not in (declared[name].default, [], (), {})
        and declared[name].marks[0] in effects
    }


def resume_settings(kind: type[Settings], values: Params) -> dict[str, object]:
    """Returns the settings that must be the same for a run or a fleet run to be resumed."""
    return changed(kind, values, Effect.MEASUREMENT, Effect.FIXED_MEASUREMENT, Effect.SETUP)


def series_settings(
    kind: type[Settings], values: Params, params: Params, method: Params
) -> dict[str, object]:
    """Returns the settings that set a result's series apart, and that its method does not hold yet."""
    fixed = [Effect.FIXED_MEASUREMENT] if method.get("timing", "fixed") == "fixed" else []
    found = changed(kind, values, Effect.MEASUREMENT, *fixed)
    return {name: params.get(name, value) for name, value in found.items() if name not in method}
