"""Turns values as people type them into canonical ones, then checks them against a schema."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from runner.config.document import Place
from runner.config.validity import clearly_fits
from runner.errors import suggest
from runner.fields import Schema
from runner.units import quantity

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPE_NAMES = {
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


def _errors(value: Any, schema: Schema) -> "Iterator[ValidationError]":
    if not clearly_fits(value, schema):
        from jsonschema import Draft202012Validator

        yield from Draft202012Validator(schema).iter_errors(value)


def canonical(value: Any, schema: Schema) -> Any:
    for option in schema.get("anyOf", ()):
        if next(_errors(candidate := canonical(value, option), option), None) is None:
            return candidate
    kind = schema.get("type")
    if value is None:
        return value
    if isinstance(value, dict) and kind != "array":
        other = schema.get("additionalProperties")
        known, other = schema.get("properties", {}), other if isinstance(other, Mapping) else {}
        return {key: canonical(item, known.get(key, other)) for key, item in value.items()}
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [canonical(item, schema.get("items", {})) for item in items]
    if "enum" in schema:
        return _spellings(schema).get(str(value).strip().lower(), value)
    if kind in ("integer", "number"):
        return quantity(value, schema.get("x-unit"))
    if kind == "boolean":
        with suppress(KeyError):
            return _TRUTHS[str(value).lower()]
    if kind == "string" and isinstance(value, int | float):
        return str(value).lower()
    return value


def _spellings(schema: Schema) -> dict[str, Any]:
    return {str(value).lower(): value for value in schema["enum"]} | dict(schema.get("x-aliases", {}))


class Reader:
    """Reads values of one schema, and reports what is wrong with them."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        rules = {key for key in schema if key not in ("description", "default") and not key.startswith("x-")}
        simple = schema.get("type") in ("integer", "number") and rules <= {"type", "minimum", "maximum"}
        self._bounds = (schema.get("minimum", -math.inf), schema.get("maximum", math.inf)) if simple else None

    def plainly_accepts(self, value: Any) -> bool:
        """Whether the value is a whole number within bounds: a quick test for most entries of long lists."""
        return type(value) is int and self._bounds is not None and self._bounds[0] <= value <= self._bounds[1]

    def __call__(self, value: Any, place: Place) -> Any:
        value = canonical(value, self._schema)
        for error in _errors(value, self._schema):
            for keys, message in _explain(error):
                place.at(*error.absolute_path, *keys).report(message)
        return value


def _explain(error: "ValidationError") -> Iterator[tuple[tuple[str, ...], str]]:
    schema: Any = error.schema
    rule: Any = error.validator_value
    value: Any = error.instance
    shown = "nothing" if value is None else f"{value!r:.60}"
    if error.validator == "additionalProperties":
        known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for key in value:
            if key not in known and not any(re.search(pattern, key) for pattern in patterns):
                yield (key,), f"unknown key; {suggest(key, known)}"
    elif error.validator == "enum":
        yield (), f"{shown} is not valid here; {suggest(value, [*rule, *schema.get('x-aliases', ())])}"
    elif error.validator == "type":
        wanted = " or ".join(_TYPE_NAMES[kind] for kind in ([rule] if isinstance(rule, str) else rule))
        hint = ""
        if isinstance(value, str) and (bare := re.fullmatch(r"([\d.]+) ?([kmgt])", value, re.IGNORECASE)):
            size = bare[1] + bare[2].upper()
            hint = f"; write {size}iB for powers of 1024 or {size}B for powers of 1000"
        yield (), f"expected {wanted}, found {shown}{hint}"
    elif error.validator == "not":
        if "pattern" not in rule:
            yield (), f"must not be {shown}"
        elif isinstance(value, str):
            yield (), f"{shown} must not contain '{rule['pattern']}'"
    else:
        yield (), error.message if len(error.message) < 200 else f"{shown} breaks the rule {error.validator}"
