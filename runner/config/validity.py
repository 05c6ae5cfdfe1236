"""Recognises values that clearly fit a JSON Schema, so that a sound config needs no validator.

Importing jsonschema takes a sixth of a plan's time, and it is slow on long lists. It still judges, and
explains, every value that is not recognised here.
"""

import re
from collections.abc import Callable
from typing import Any

from runner.fields import Schema

_TYPES: dict[type, tuple[str, ...]] = {
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    bool: ("boolean",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
_NUMBERS = (int, float)
_ANNOTATIONS = ("description", "default", "x-")
_OF_ENTRIES = ("properties", "patternProperties", "additionalProperties")


def _clearly_differs(value: Any, schema: Schema) -> bool:
    if "pattern" in schema:
        return type(value) is str and not re.search(schema["pattern"], value)
    return value not in schema["enum"] if "enum" in schema else value != schema.get("const", value)


# By keyword: the types that it restricts, or None for all, and a test of a value and the keyword's rule.
_RULES: dict[str, tuple[tuple[type, ...] | None, Callable[[Any, Any], Any]]] = {
    "type": (None, lambda value, rule: any(name in rule for name in _TYPES[type(value)])),
    "enum": (None, lambda value, rule: type(value) in (int, str) and value in rule),
    "not": (None, _clearly_differs),
    "anyOf": (None, lambda value, rule: any(clearly_fits(value, option) for option in rule)),
    "minimum": (_NUMBERS, lambda value, rule: value >= rule),
    "maximum": (_NUMBERS, lambda value, rule: value <= rule),
    "exclusiveMinimum": (_NUMBERS, lambda value, rule: value > rule),
    "exclusiveMaximum": (_NUMBERS, lambda value, rule: value < rule),
    "multipleOf": (_NUMBERS, lambda value, rule: type(value) is type(rule) is int and not value % rule),
    "minLength": ((str,), lambda value, rule: len(value) >= rule),
    "maxLength": ((str,), lambda value, rule: len(value) <= rule),
    "pattern": ((str,), lambda value, rule: re.search(rule, value)),
    "minItems": ((list,), lambda value, rule: len(value) >= rule),
    "maxItems": ((list,), lambda value, rule: len(value) <= rule),
    "items": ((list,), lambda value, rule: all(clearly_fits(item, rule) for item in value)),
    "minProperties": ((dict,), lambda value, rule: len(value) >= rule),
    "maxProperties": ((dict,), lambda value, rule: len(value) <= rule),
    "required": ((dict,), lambda value, rule: all(key in value for key in rule)),
    "propertyNames": ((dict,), lambda value, rule: all(clearly_fits(key, rule) for key in value)),
}


def _entry_fits(key: str, value: Any, schema: Schema) -> bool:
    own = [rule for pattern, rule in schema.get("patternProperties", {}).items() if re.search(pattern, key)]
    own += [schema["properties"][key]] if key in schema.get("properties", ()) else []
    return all(clearly_fits(value, rule) for rule in own or [schema.get("additionalProperties", True)])


def clearly_fits(value: Any, schema: Schema | bool) -> bool:
    """Returns True only for a valid value. False means that it is invalid, or that a validator must say."""
    if isinstance(schema, bool):
        return schema
    if type(value) not in _TYPES:
        return False
    for keyword, rule in schema.items():
        if keyword in _RULES:
            types, holds = _RULES[keyword]
            if (types is None or type(value) in types) and not holds(value, rule):
                return False
        elif keyword not in _OF_ENTRIES and not keyword.startswith(_ANNOTATIONS):
            return False
    return type(value) is not dict or all(_entry_fits(*entry, schema) for entry in value.items())
