"""The config reference, in Markdown, from the settings' own descriptions."""

import json
from collections.abc import Iterator

from kimi_serving.stacks._config.schemas import Schema, model_schema
from kimi_serving.stacks._config.settings import Settings

_TYPE_NAMES = {"string": "text", "integer": "whole number", "object": "map", "array": "list"}


def config_reference() -> str:
    """A table of the top-level keys, then one for each kind of section."""
    root = model_schema(Settings)
    models: dict[str, Schema] = root["$defs"]
    places: dict[str, list[str]] = {}
    pending = [("", root)]
    for path, model in pending:
        for key, field in model["properties"].items():
            for suffix, name in _sections(field, models):
                here = f"{path}.{key}{suffix}".removeprefix(".")
                if name not in places:
                    pending.append((here, models[name]))
                places.setdefault(name, []).append(here)
    parts = ["### Top-level keys", _table(root, models)]
    for name, paths in places.items():
        if models[name]["properties"]:
            parts += [f"### {_heading(paths, models[name])}", _table(models[name], models)]
    return "\n\n".join(parts) + "\n"


def _members(field: Schema) -> list[Schema]:
    members = field.get("anyOf") or field.get("oneOf")
    if not members:
        return [] if field.get("type") == "null" else [field]
    return [inner for member in members for inner in _members(member)]


def _sections(field: Schema, models: dict[str, Schema]) -> Iterator[tuple[str, str]]:
    """The models below a field, each with what stands between the field and its keys."""
    for member in _members(field):
        name = member.get("$ref", "").rpartition("/")[2]
        if "properties" in models.get(name, {}):
            yield "", name
        for key, step in (("items", "[]"), ("additionalProperties", ".<name>")):
            if isinstance(member.get(key), dict):
                yield from ((step + rest, name) for rest, name in _sections(member[key], models))


def _heading(paths: list[str], model: Schema) -> str:
    tag = model["properties"].get("type", {}).get("const")
    return ", ".join(f"`{path}`" for path in paths) + (f" of type `{tag}`" if tag else "")


def _table(model: Schema, models: dict[str, Schema]) -> str:
    rows = [("Key", "Type", "Default", "Meaning"), ("---",) * 4]
    for key, field in model["properties"].items():
        default = "required" if key in model.get("required", ()) else _default(field)
        meaning = " ".join(field.get("description", "").split()).replace("|", "\\|")
        rows.append((f"`{key}`", _type(field, models), default, meaning))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _default(field: Schema) -> str:
    default = field.get("default")
    if default in (None, [], "") or isinstance(default, dict):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _type(field: Schema, models: dict[str, Schema]) -> str:
    names = []
    for member in _members(field):
        if words := member.get("enum") or ([member["const"]] if "const" in member else []):
            names += [f"`{word}`" for word in words]
        elif "$ref" in member:
            is_section = "properties" in models[member["$ref"].rpartition("/")[2]]
            names.append("section" if is_section else "anything")
        elif member.get("title") == "secret":
            names.append("secret")
        elif member.get("type") == "array" and (items := _members(member.get("items", {}))):
            inner = _type({"anyOf": items}, models)
            names.append(f"list of {'sections' if inner == 'section' else inner}")
        else:
            kind = member.get("type", "anything")
            names.append(_TYPE_NAMES.get(kind, kind))
    return ", ".join(dict.fromkeys(names))
