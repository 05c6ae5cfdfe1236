"""The published JSON Schemas, built from the declarations that the reader itself checks against."""

from collections.abc import Mapping
from typing import Any

from runner.config.axes import RANGE
from runner.config.source import NAMED_KINDS, TOP_LEVEL
from runner.config.suites import STRUCTURE
from runner.fields import Schema
from runner.spec import registry
from runner.spec.workload import Workload

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _as_typed(schema: Schema) -> dict[str, Any]:
    """Widens a schema of canonical values to the usual ways of typing them."""
    wide = {key: value for key, value in schema.items() if not key.startswith("x-")}
    for key in ("items", "additionalProperties"):
        if isinstance(wide.get(key), Mapping):
            wide[key] = _as_typed(wide[key])
    if "properties" in wide:
        wide["properties"] = {key: _as_typed(value) for key, value in wide["properties"].items()}
    if "anyOf" in wide:
        wide["anyOf"] = [_as_typed(option) for option in wide["anyOf"]]
    if "enum" in wide:
        wide["enum"] = [*wide["enum"], *schema.get("x-aliases", ())]
    if wide.get("type") in ("integer", "number"):
        wide |= {"type": [wide["type"], "string"], "pattern": r"^\s*[-+.0-9]"}
    elif wide.get("type") == "string":
        wide["type"] = ["string", "number"]
    elif wide.get("type") == "array" and "items" in wide:
        return {"description": wide.pop("description", ""), "anyOf": [wide, wide["items"]]}
    return wide


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _axis(schema: Schema) -> Schema:
    value = _as_typed(schema)
    description = value.pop("description", "")
    # `items` constrains only lists, so one branch serves lists of values, ranges and groups.
    entry = {"anyOf": [value, {"type": "object"}]}
    options = [value, _ref("range"), {"type": "array", "items": entry}, {"type": "null"}]
    return {"description": description, "anyOf": options}


def _matrix(workload: Workload, definitions: dict[str, Any]) -> Schema:
    properties = {}
    for name, schema in workload.params.items():
        axis = _axis(schema)
        key = name if definitions.get(name, axis) == axis else f"{workload.name}.{name}"
        definitions[key] = axis
        properties[name] = _ref(key)
    return {"properties": properties, "additionalProperties": bool(workload.other_params) or _ref("group")}


def _layer(**more: Any) -> Schema:
    keys = {key: _ref(f"suite.{key}") for key in (*STRUCTURE, *registry.settings())}
    return {"type": ["object", "null"], "properties": keys | more, "additionalProperties": False}


def _definitions() -> dict[str, Any]:
    keys = {**STRUCTURE, **registry.settings()}
    return {
        f"suite.{key}": {
            "description": schema.get("description", ""),
            "anyOf": [_as_typed(schema), {"type": "null"}],
        }
        for key, schema in keys.items()
    } | {"override": _layer()}


def config_schema() -> Schema:
    workloads = registry.workloads().values()
    definitions = _definitions() | {
        "range": _as_typed(RANGE),
        "group": {"type": ["array", "object", "null"], "items": {"type": "object"}},
    }
    selectors = {
        kind: {"anyOf": [{"enum": names}, {"type": "string", "pattern": r"[./]"}]}
        for kind in NAMED_KINDS
        if (names := [workload.name for workload in workloads if workload.kind == kind])
    }
    matrices = [
        {
            "if": {"properties": {workload.kind: {"const": workload.name}}, "required": [workload.kind]},
            "then": {"properties": {"matrix": _matrix(workload, definitions)}},
        }
        for workload in workloads
        if workload.kind in selectors
    ]
    overrides = {
        "description": "Changes by GPU family.",
        "type": "object",
        "additionalProperties": _ref("override"),
    }
    definitions["suite"] = {**_layer(**selectors, overrides=overrides), "allOf": matrices}
    top = _as_typed(TOP_LEVEL)
    top["properties"]["defaults"] |= _ref("suite")
    top["properties"]["suites"]["additionalProperties"] = _ref("suite")
    return {**_DIALECT, "title": "runner config", **top, "$defs": definitions}


def override_schema() -> Schema:
    return {
        **_DIALECT,
        "title": "runner override or family file: config name, then suite name",
        "type": ["object", "null"],
        "patternProperties": {r"^(x-|\$schema$)": True},
        "additionalProperties": {"type": ["object", "null"], "additionalProperties": _ref("override")},
        "$defs": _definitions(),
    }
