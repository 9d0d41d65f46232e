"""JSON Schemas of stack files and recipes, for editors.

They flag misspelt keys and wrong shapes. They know each key's canonical spelling only, and
leave the rules for values to `kimi-serving check`.
"""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from ...recipes._catalogue import Catalogue
from ...recipes._schema import TARGET_KEYS, TOPOLOGY_ALIASES, RecipeFile
from .settings import Settings
from .stack import PREFIX

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def model_schema(model: type[BaseModel]) -> Schema:
    """The types as the model declares them."""
    return model.model_json_schema(schema_generator=_Generator)


def recipe_schema() -> Schema:
    schema = _as_written(model_schema(RecipeFile))
    return {"$schema": _DIALECT, **schema, "title": "A kimi-serving recipe file"}


def stack_schema() -> Schema:
    settings = _as_written(model_schema(Settings))
    keys = settings["properties"]
    targets = Catalogue.load().targets
    for key in TARGET_KEYS:
        # Not an enum, since a user's own recipes add more.
        keys[key]["examples"] = sorted({word for target in targets if (word := target.keys[key])})
    prefixed = {PREFIX + key: schema for key, schema in keys.items()}
    bare = {key: {"$ref": f"#/properties/config/properties/{PREFIX}{key}"} for key in keys}
    config = {
        "type": "object",
        "properties": prefixed | bare,
        "patternProperties": {f"^(?!{PREFIX})[^:]+:": {"description": "Another package's key."}},
        "additionalProperties": False,
    }
    return {
        "$schema": _DIALECT,
        "title": "A kimi-serving stack file",
        "type": "object",
        "properties": {"config": config},
        "required": ["config"],
        "$defs": settings["$defs"],
    }


def _as_written(schema: Any) -> Any:
    """Widen it to what is read: a number for text and the reverse, one item for a list, null."""
    if not isinstance(schema, dict):
        return schema
    wide = {key: value for key, value in schema.items() if key != "discriminator"}
    for key in ("properties", "$defs", "patternProperties"):
        if key in wide:
            wide[key] = {name: _as_written(inner) for name, inner in wide[key].items()}
    for key in ("items", "additionalProperties"):
        if key in wide:
            wide[key] = _as_written(wide[key])
    # A union's tag may be left out, and then several of its members can match.
    if members := wide.pop("oneOf", None) or wide.get("anyOf"):
        wide["anyOf"] = [_as_written(member) for member in members]
    if wide.get("default", {}) in (None, {}, []) or "$ref" in wide:
        wide.pop("default", None)
    if "enum" in wide or "const" in wide:
        is_topology = "disaggregated" in wide.get("enum", ())
        return {**wide, "enum": [*wide["enum"], *TOPOLOGY_ALIASES]} if is_topology else wide
    kind = wide.get("type")
    if kind == "string":
        wide["type"] = ["string", "number", "boolean", "null"]
    elif kind in ("integer", "number"):
        wide |= {"type": [kind, "string", "null"], "pattern": "^[-+0-9.]*$"}
    elif kind == "boolean":
        wide |= {"type": [kind, "string", "null"], "pattern": "^(true|false|yes|no|on|off|)$"}
    elif kind == "array":
        of_text = "string" in wide.get("items", {}).get("type", ())
        wide["type"] = [kind, "string", "null"] if of_text else [kind, "null"]
    elif kind == "object":
        wide["type"] = [kind, "null"]
    return wide
