"""Derives the JSON Schema of a pod spec from the official client's OpenAPI models."""

import json
import re

from kubernetes.client import models

_SCALARS = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "bool": {"type": "boolean"},
    "datetime": {"type": "string"},
}
# The client types quantities as text, and ports as anything.
_QUANTITY = {"quantity": "any"}
_QUANTITIES = {
    "type": "object",
    "patternProperties": {"/": {"quantity": "devices"}, "^[^/]*$": _QUANTITY},
}
_BY_FIELD = {
    **dict.fromkeys(("limits", "requests", "overhead"), _QUANTITIES),
    **dict.fromkeys(("sizeLimit", "divisor"), _QUANTITY),
}


def _schema(kind, found):
    if inner := re.fullmatch(r"[Ll]ist\[(.*)\]", kind):
        return {"type": "array", "items": _schema(inner[1], found)}
    if inner := re.fullmatch(r"[Dd]ict[\[(]str, (.*)[\])]", kind):
        return {"type": "object", "additionalProperties": _schema(inner[1], found)}
    if kind in _SCALARS:
        return _SCALARS[kind]
    name = kind.removeprefix("V1")
    if name not in found:
        model = getattr(models, kind)
        keys = model.attribute_map
        found[name] = {
            "type": "object",
            "additionalProperties": False,
            "required": [
                keys[f] for f in keys if model.model_fields[_field(model, f)].is_required()
            ],
            "properties": {
                keys[field]: _property(keys[field], of, found)
                for field, of in model.openapi_types.items()
            },
        }
    return {"$ref": f"#/$defs/{name}"}


def _field(model, name):
    return name if name in model.model_fields else f"var_{name.lstrip('_')}"


def _property(key, kind, found):
    if kind == "object":
        return {"type": ["integer", "string"]} if key == "port" else {}
    is_text = kind in ("str", "Dict[str, str]")
    return _BY_FIELD[key] if key in _BY_FIELD and is_text else _schema(kind, found)


def pod_schema_text():
    """One type on each line."""
    found = {}
    root = _schema("V1PodSpec", found)
    types = ",\n".join(f'"{name}": {json.dumps(found[name])}' for name in sorted(found))
    return f'{{"$ref": "{root["$ref"]}", "$defs": {{\n{types}\n}}}}\n'
