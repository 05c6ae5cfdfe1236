"""Declares parameters and settings as the fields of a subclass of `Declared`.

A field's annotation holds its JSON Schema and any marks, and its default is the default for users:

    streams: Annotated[int, integer("Streams of the concurrent mode.", maximum=128)] = 8

A default of None means that the value is optional. The schemas have three keywords of our own:
`x-aliases` maps other spellings to an enum's values, `x-unit: seconds` lets a number be typed as `90s`,
and `x-label` keeps a parameter out of the case's id.
"""

from collections.abc import Mapping
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from enum import Enum
from functools import cache
from typing import Any, ClassVar, NamedTuple, dataclass_transform

Schema = Mapping[str, Any]

# Marks a parameter whose default is written into every id. Other defaults stay out of ids, so that
# adding a parameter renames no case.
IN_EVERY_ID = "in every id"
# The list form of the type keeps a number from being taken for text, which could respell it.
WORD = {"type": ["string"], "not": {"pattern": "\\x00"}}
MAX_ENTRIES = 1000


class Effect(Enum):
    """What a change of a setting does. Every setting is marked with one."""

    MEASUREMENT = "Starts a series, and blocks a resume"
    FIXED_MEASUREMENT = "Starts a series under fixed timing, and blocks a resume"
    SETUP = "Blocks a resume"
    NONE = "Neither"


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Declared:
    """Makes each subclass a frozen dataclass with keyword fields.

    The subclasses share these methods. Generating a set for each would slow the start of every command.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _defaults: ClassVar[dict[str, Any]]
    _required: ClassVar[frozenset[str]]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(cls, init=False, repr=False, eq=False, kw_only=True)
        cls._defaults = {
            each.name: each.default if each.default_factory is MISSING else each.default_factory()
            for each in fields(cls)
        }
        cls._required = frozenset(name for name, default in cls._defaults.items() if default is MISSING)

    def __init__(self, **values: Any) -> None:
        object.__setattr__(self, "__dict__", self._defaults | values)
        if len(vars(self)) > len(self._defaults) or not self._required <= values.keys():
            raise TypeError(
                f"{type(self).__name__} takes {list(self._defaults)}, and was given {list(values)}"
            )

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({given(self)})"


class Declaration(NamedTuple):
    schema: Schema
    marks: tuple[object, ...]
    default: Any


def declarations(kind: type) -> Mapping[str, Declaration]:
    """Returns the declaration of each field of a dataclass, by name."""
    return _declarations(kind)


@cache
def _declarations(kind: type) -> Mapping[str, Declaration]:
    annotations = ((field, getattr(field.type, "__metadata__")) for field in fields(kind))  # noqa: B009
    return {
        field.name: Declaration(schema, tuple(marks), field.default)
        for field, (schema, *marks) in annotations
    }


def given(record: object) -> dict[str, Any]:
    """Returns the fields of a dataclass that have a value."""
    return {name: value for name, value in vars(record).items() if value is not None}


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


def byte_size(description: str, minimum: int, **more: Any) -> Schema:
    return integer(description, minimum, **{"maximum": 2**42, **more})


def listed(description: str, items: Schema, **more: Any) -> Schema:
    return {"description": description, "type": "array", "items": items, "maxItems": MAX_ENTRIES, **more}


def mapping(description: str, values: Schema, **more: Any) -> Schema:
    return {"description": description, "type": "object", "additionalProperties": values, **more}
