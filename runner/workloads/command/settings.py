"""The suite keys that say how to start and read a user's program."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Annotated, NotRequired, TypedDict

from runner.fields import MAX_ENTRIES, WORD, Effect, choice, flag, listed, mapping, number, text
from runner.model import Better
from runner.programs.setup import SetupSettings

_METRIC = {
    "type": ["object", "null"],
    "properties": {
        "unit": text("The unit, after any scale."),
        "unit_from": text("The column that holds each figure's unit; figures are converted.", minLength=1),
        "optional": flag("Whether the output may lack this figure."),
        "better": choice(
            "Which way is better; none records the metric without judging it.", "higher", "lower", "none"
        ),
        "name": text("The metric's name, if not the column's.", minLength=1),
        "scale": number("Multiplies what was printed.", exclusiveMinimum=0),
        "allow_zero": flag("Whether zero or less is a figure, and not a failure."),
        "pattern": text("A regular expression with one group, around the number."),
    },
    "additionalProperties": False,
}


class MetricSettings(TypedDict):
    """One entry of `metrics`."""

    better: Better
    unit: NotRequired[str]
    unit_from: NotRequired[str]
    optional: NotRequired[bool]
    name: NotRequired[str]
    scale: NotRequired[float]
    allow_zero: NotRequired[bool]
    pattern: NotRequired[str]


class CommandSettings(SetupSettings):
    command: Annotated[
        Sequence[str],
        listed("The program and its arguments, each a template.", WORD, minItems=1),
        Effect.SETUP,
    ] = ()
    results_file: Annotated[
        str | None,
        text("A file that the program writes, to read the figures from in place of its output.", minLength=1),
        Effect.SETUP,
    ] = None
    parse: Annotated[
        str | None, text("csv, json, regex, or the name of an installed parser."), Effect.SETUP
    ] = None
    pattern: Annotated[
        Sequence[str],
        listed("Regular expressions, whose named groups are the columns.", text("")),
        Effect.SETUP,
    ] = ()
    metrics: Annotated[
        Mapping[str, MetricSettings],
        mapping("The columns to keep, the headline first.", _METRIC, maxProperties=MAX_ENTRIES),
        Effect.SETUP,
    ] = field(default_factory=dict)
    labels: Annotated[
        Sequence[str] | None, listed("The columns that tell rows apart.", text("", minLength=1)), Effect.SETUP
    ] = None
    decimal: Annotated[
        str | None,
        choice("The decimal mark of the output, where it could be either.", ".", ","),
        Effect.SETUP,
    ] = None

    @property
    def unit_columns(self) -> list[str]:
        return [metric["unit_from"] for metric in self.metrics.values() if "unit_from" in metric]
