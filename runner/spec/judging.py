"""Suite keys that govern how figures are judged."""

from runner.spec.declare import number, text

_LIMIT = {
    "type": "object",
    "properties": {
        "min": number("The least value that passes, in the metric's unit."),
        "max": number("The greatest value that passes, in the metric's unit."),
        "when": {"description": "Only cases with these parameters; a list means any of.", "type": "object"},
        "labels": {
            "description": "Only metrics with these labels.",
            "type": "object",
            "additionalProperties": text("A label's value."),
        },
    },
    "additionalProperties": False,
}

SETTINGS = {
    "tolerance_percent": number(
        "A smaller change is no regression. Default: 2, and 5 until a series has five runs.",
        minimum=0,
        exclusiveMaximum=100,
    ),
    "expect": {
        "description": "Absolute limits, by the metric's name. A case that breaches one fails.",
        "type": "object",
        "additionalProperties": {"type": "array", "items": _LIMIT},
    },
}
