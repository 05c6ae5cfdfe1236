"""How a workload declares itself. Values are described in JSON Schema, with keywords of our own:

`x-aliases` maps other spellings to an enum's values; `x-unit: seconds` lets a number be typed as `90s`;
`x-label` keeps a parameter out of the id.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.model import Case, Params

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Workload:
    """A built-in benchmark or a native program."""

    name: str
    kind: Literal["benchmark", "tool", "command"]  # the suite key that selects it
    # A parameter equal to its schema's `default` stays out of the id, so adding one renames no case.
    params: Mapping[str, Schema]
    backends: tuple[str, ...]  # those that can run it, best first
    # Values that every case carries, in its id too.
    defaults: Params = field(default_factory=dict)
    # What undeclared parameters may hold; None refuses them.
    other_params: Schema | None = None
    # Raises ValueError, with a message for users, for a case that makes no sense.
    check: Callable[[Case], object] | None = None
    # For a built-in, "module:function" of a function (Case, Bench) -> Findings that runs in the worker.
    implementation: str = ""
    # "module:class" of an `exports.analysis.Analysis`.
    analysis: str = ""
    # What a case needs to itself: its device, the host link as well, or every device of the node.
    scope: Literal["device", "link", "node"] = "device"

    @property
    def implied(self) -> dict[str, Any]:
        """The schemas' defaults, which hold where a case does not spell a parameter out."""
        return {key: schema["default"] for key, schema in self.params.items() if "default" in schema}


def integer(description: str, minimum: int = 1, **more: Any) -> Schema:
    return {"description": description, "type": "integer", "minimum": minimum, **more}


def number(description: str, **more: Any) -> Schema:
    return {"description": description, "type": "number", **more}


def seconds(description: str, **more: Any) -> Schema:
    return number(description, **{"x-unit": "seconds", "minimum": 0, "maximum": 30 * 86400, **more})


def text(description: str, **more: Any) -> Schema:
    return {"description": description, "type": "string", **more}


def flag(description: str, **more: Any) -> Schema:
    return {"description": description, "type": "boolean", **more}


def choice(description: str, *values: Any, aliases: Mapping[str, Any] | None = None, **more: Any) -> Schema:
    spellings = {"x-aliases": dict(aliases)} if aliases else {}
    return {"description": description, "enum": list(values), **spellings, **more}
